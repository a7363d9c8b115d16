import pickle

import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from taskfit import Extractor, TaskfitError, load
from taskfit.model.free_text.decoding import Decoded
from taskfit.model.free_text.head import WritingHead
from taskfit.model.locate import read_task
from taskfit.model.spec import TASKS
from taskfit.model.validation import as_labelled_rows
from taskfit.text.fields import FieldDefinition

FIELDS = {"fruit": "the fruit", "tool": "the tool"}
TEXTS = ["my apple is red", "a saw is here", "the old apple", "a big apple"]
VALUES = [{"fruit": "apple"}, {"fruit": None}, {"fruit": "apple"}, {"fruit": "apple"}]


@pytest.fixture(scope="module")
def taught(t5):
    return Extractor(FIELDS, backbone=t5, steps=3).fit(TEXTS, VALUES)


def test_refinement_changes_the_labelled_field_and_leaves_the_other(taught, t5):
    untaught = Extractor(FIELDS, backbone=t5).fit()
    before, after = (model.predict_details(TEXTS)[0] for model in (untaught, taught))
    assert after["tool"] == before["tool"]
    assert after["fruit"] != before["fruit"]


def test_the_order_of_rows_and_the_callers_mode_do_not_matter(t5):
    state, extractor = torch.get_rng_state(), Extractor(FIELDS, backbone=t5, steps=2)
    expected = extractor.fit(TEXTS, VALUES).predict_details(TEXTS)
    with torch.inference_mode():
        assert clone(extractor).fit(TEXTS[::-1], VALUES[::-1]).predict_details(TEXTS) == expected
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("option", [{"control": "frozen"}, {"max_length": 8}])
def test_options_take_effect_and_survive_a_reload(bart, tmp_path, option):
    texts = [*TEXTS, " ".join(TEXTS)]
    usual = Extractor(FIELDS, backbone=bart, steps=2).fit(TEXTS, VALUES)
    changed = clone(usual).set_params(**option).fit(TEXTS, VALUES)
    changed.save(tmp_path)
    assert load(tmp_path).get_params() == changed.get_params()
    expected = changed.predict_details(texts)
    assert load(tmp_path).predict_details(texts) == expected != usual.predict_details(texts)


def test_a_saved_task_holds_no_example_and_no_tensor_twice(taught, tmp_path):
    taught.save(tmp_path)
    saved = read_task(tmp_path)
    record, tensors = saved.spec, dict(saved.tensors)
    assert b"apple" not in b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert {name[-2:] for name in tensors if not name.startswith("all.")} == {".u"}
    assert pickle.loads(pickle.dumps(taught)).predict(TEXTS) == load(tmp_path).predict(TEXTS)
    del tensors["all.0.query.delta.v"]
    TASKS.save_arrays(tmp_path, record, tensors)
    with pytest.raises(TaskfitError, match="damaged"):
        load(tmp_path)


def test_the_most_confident_window_wins_and_offsets_are_the_whole_texts(t5, monkeypatch):
    def decode_one(text):
        for word, confidence in (("pear", 0.6), ("apple", 0.4)):
            if word in text:
                start = text.index(word)  # In the window: the task adds the window's own start.
                return Decoded(word, confidence, span=(start, start + len(word)))
        return Decoded(None, 0.7 if "dog" in text else 0.99)

    def decode(self, field, passages):
        return [decode_one(passage.text) for passage in passages]

    monkeypatch.setattr(WritingHead, "_decode", decode)
    filler = " my old red saw" * 20
    texts = [f"apple{filler} pear{filler}", f"{filler} dog{filler}"]
    extractor = Extractor(FIELDS, backbone=t5, max_length=12).fit()
    first, second = (row["fruit"] for row in extractor.predict_details(texts))
    assert (first["value"], first["start"]) == ("pear", texts[0].index("pear"))
    assert (second["value"], second["confidence"]) == (None, 0.7)


def test_a_value_that_is_not_a_span_of_its_text_is_reported(t5, caplog):
    values = {"my apple": "APPLE", "an ac\u0327ai": "açai", "a saw": "fig", "a pearl": "pear"}
    Extractor(FIELDS, backbone=t5, steps=1).fit(
        list(values), [{"fruit": v} for v in values.values()]
    )
    assert "learned from: 'pear', 'fig'." in caplog.text


@pytest.mark.parametrize(
    "values",
    [
        [{"n": 4}, {"n": None}, {}],
        [{"n": 4.0}, {"n": "N/A"}, {"n": float("nan")}],
        pd.DataFrame({"n": ["4", "n/a", None]}),
        pl.DataFrame({"n": ["4", "n/a", None]}),
    ],
)
def test_values_in_any_container(values):
    rows = as_labelled_rows(["a", "b", "c"], values, {"n": FieldDefinition(description="A number")})
    assert rows == [("a", {"n": "4"}), ("b", {"n": None}), ("c", {})]


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"fields": {"day": " "}}, (), "'day' has no description"),
        ({"fields": {"day": "a", "Day": "b"}}, (), "'Day' clashes with 'day'"),
        ({"fields": {"a": "a", "a_confidence": "b"}}, (), "clashes with 'a'"),
        ({"fields": ["day"]}, (), "with a description"),
        ({"fields": {}}, (), "no field"),
        ({"fields": {"day": "x" * 600}}, (), "'day' leaves no room"),
        ({"max_length": 600}, (), "max_length is 600"),
        ({"free_text": "no"}, (), "free_text is 'no'"),
        ({}, (TEXTS,), "both X and y"),
        ({}, (TEXTS, VALUES[:1]), "4 texts and 1 rows"),
        ({}, (["a"], [{"friut": "a"}]), "Did you mean 'fruit'"),
        ({}, (["a"], ["apple"]), "Position 0"),
        ({}, (["a"], [{"fruit": ["a", "b"]}]), "'fruit' at position 0"),
        ({}, ([3], [{}]), "position 0 is 3"),
    ],
)
def test_mistakes_are_named(t5, options, arguments, message):
    with pytest.raises(TaskfitError, match=message):
        Extractor(FIELDS, backbone=t5).set_params(**options).fit(*arguments)


def test_predicting_needs_a_fit():
    with pytest.raises(NotFittedError):
        Extractor(FIELDS).predict(TEXTS)
