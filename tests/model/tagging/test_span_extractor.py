"""The span extractor on a tiny random encoder, which learns toy fields from labelled rows."""

import json
import pickle
import random

import pytest
import tiny
import torch

from taskfit import Extractor, TaskfitError, load
from taskfit.generators.span_schema import TaggerShape
from taskfit.model.heads.tagging.tokens import plan_windows, tokenize

FIELDS = {"fruit": {"description": "a fruit", "many": True}, "tool": "a tool"}


def toy_rows(count, seed):
    rng = random.Random(seed)
    texts = []
    values = []
    for _ in range(count):
        fruits = rng.sample(tiny.TOPICS["fruit"], rng.randrange(3))
        tools = rng.sample(tiny.TOPICS["tool"], rng.randrange(2))
        words = [*fruits, *tools, *rng.choices(tiny.FILLERS, k=rng.randrange(2, 24))]
        rng.shuffle(words)
        texts.append(" ".join(words))
        in_order = sorted(fruits, key=words.index)
        values.append({"fruit": in_order, "tool": tools[0] if tools else None})
    return texts, values


@pytest.fixture(scope="module")
def extractor(backbone):
    return Extractor(FIELDS, backbone=backbone, steps=120, max_length=16).fit(*toy_rows(60, seed=0))


def confidences(extractor, texts):
    return [row["tool"]["confidence"] for row in extractor.predict_details(texts)]


def test_labelled_rows_teach_lists_and_single_values(extractor):
    assert extractor.score(*toy_rows(30, seed=1)) > 0.85


def test_offsets_are_those_of_the_whole_text_however_many_windows_it_has(extractor):
    text = "the old new red " * 20 + "hammer " + "is here my big " * 10
    details = extractor.predict_details([text])[0]["tool"]
    assert details["value"] == "hammer"
    assert details["start"] == text.index("hammer")


def test_an_empty_text_has_no_values(extractor):
    assert extractor.predict(["", " \n"]) == [{"fruit": [], "tool": None}] * 2
    assert extractor.predict([]) == []


def test_a_text_gets_the_same_answer_alone_and_among_longer_ones(extractor):
    alone = confidences(extractor, ["my saw"])
    among = confidences(extractor, ["my saw", "the big red drill is here"])
    assert among[0] == pytest.approx(alone[0], abs=1e-5)


def test_a_saved_and_a_pickled_extractor_answer_as_before(extractor, tmp_path):
    texts, _ = toy_rows(5, seed=2)
    extractor.save(tmp_path)
    reopened = load(tmp_path)
    assert json.loads((tmp_path / "task.json").read_bytes())["format_version"] == 5
    assert reopened.fields == FIELDS
    assert reopened.predict_details(texts) == extractor.predict_details(texts)
    assert pickle.loads(pickle.dumps(extractor)).predict(texts) == extractor.predict(texts)


def test_a_fit_depends_on_its_seed_alone(backbone):
    texts, values = toy_rows(6, seed=0)
    state = torch.get_rng_state()
    first = Extractor(FIELDS, backbone=backbone, steps=2).fit(texts, values)
    with torch.inference_mode():
        again = Extractor(FIELDS, backbone=backbone, steps=2).fit(texts[::-1], values[::-1])
    other = Extractor(FIELDS, backbone=backbone, steps=2, seed=1).fit(texts, values)
    assert torch.equal(torch.get_rng_state(), state)
    assert confidences(again, texts) == confidences(first, texts)
    assert confidences(other, texts) != confidences(first, texts)


def test_a_value_that_is_not_in_its_text_gets_a_warning(backbone, caplog):
    Extractor(FIELDS, backbone=backbone, steps=1).fit(["my saw"], [{"tool": "hammer"}])
    assert "Some values of 'tool' are not in their texts" in caplog.text


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"type": "date"}, "has no description"),
        ({"description": "d", "type": "dat"}, "Did you mean 'date'"),
        ({"description": "d", "list": True}, "list: unknown key"),
        ({"description": "d", "many": "yes"}, "many: "),
        ({"description": "d", "choices": ["a", "A"]}, "two or more, each once"),
        ({"description": "d", "choices": "a, b"}, "give a list"),
        ({"description": "d", "choices": ["a", "b"], "type": "date"}, "not both"),
    ],
)
def test_a_wrong_definition_is_refused_with_its_cause(definition, message):
    with pytest.raises(TaskfitError, match=message):
        Extractor({"a": definition}).fit()


def test_a_list_for_a_single_field_is_refused(backbone):
    with pytest.raises(TaskfitError, match="give the field many"):
        Extractor(FIELDS, backbone=backbone).fit(["saw drill"], [{"tool": ["saw", "drill"]}])


def test_a_text_to_text_model_refuses_a_list_field(t5):
    with pytest.raises(TaskfitError, match="'fruit' has many"):
        Extractor(FIELDS, backbone=t5).fit()


@pytest.mark.parametrize("length", [1, 16, 17, 28, 29, 100])
def test_windows_cover_a_text_and_overlap_by_a_quarter(length):
    windows = plan_windows(length, 16)
    assert windows[0][0] == 0
    assert windows[-1][1] == length
    for number in range(1, len(windows)):
        assert windows[number - 1][1] - windows[number][0] >= 4


def test_letter_case_and_line_breaks_reach_the_model(encoder):
    plain, *others = tokenize(
        encoder, ["red saw", "red\nsaw", "red\tsaw", "red SAW"], TaggerShape()
    )
    for other in others:
        assert other.ids == plain.ids
        assert other.layout != plain.layout
