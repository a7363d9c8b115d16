"""The shipped generator for extraction, on its real backbone, which is downloaded on first use."""

from functools import partial
from pathlib import Path

import pytest
import tiny

import taskfit
from taskfit import Extractor, load
from taskfit.generators.loading import read_generator
from taskfit.generators.schema import HypernetworkRecord
from taskfit.training.methods import read_recipe

SHIPPED = Path(taskfit.__file__).parent / "pretrained/flan-t5-small"
FIELDS = {"destination": "City the trip goes to", "day": "Date of travel"}

flan = partial(Extractor, generator="flan-t5-small")


@pytest.fixture(scope="module")
def trips():
    return flan(FIELDS).fit()


def test_values_keep_their_spelling_and_absent_ones_are_none(trips):
    texts = ["I want to fly to Łódź on 3 March.", "Is there wifi on board?", "", "\ud83d </s>"]
    first, *rest = trips.predict(texts)
    assert first == {"destination": "Łódź", "day": "3 March"}
    assert rest[:2] == [{"destination": None, "day": None}] * 2
    found = trips.predict_details(texts)[0]["day"]
    assert (found["start"], found["end"], found["confidence"] > 0.5) == (25, 32, True)


def test_a_value_far_into_a_long_text_is_found(trips):
    text = "Thank you so much for all your help. " * 25 + "I would like to travel to Lisbon."
    found = trips.predict_details([text])[0]["destination"]
    assert text[found["start"] : found["end"]] == found["value"] == "Lisbon"


def test_free_text_can_answer_with_a_word_that_is_not_there(tmp_path):
    fields, text = {"pets": "Whether pets are allowed (one of: True, False)"}, ["Pets are welcome."]
    flan(fields, free_text=True).fit().save(tmp_path)
    found = load(tmp_path).predict_details(text)[0]["pets"]
    assert (found["value"], found["start"]) == ("True", None)
    assert flan(fields).fit().predict(text)[0]["pets"] != "True"


def test_labelled_rows_teach_a_convention():
    def rows(days):
        return [f"I leave on {day} March." for day in days], [{"day": "March"} for _ in days]

    extractor = flan({"day": "Date of travel"}, steps=12)
    assert extractor.fit().score(*rows([4, 17])) == 0
    assert extractor.fit(*rows([2, 9, 12, 21, 23, 25, 28, 30])).score(*rows([4, 17])) == 1


def test_the_generator_is_small_and_matches_its_recipe():
    recipe = read_recipe(Path(__file__).parents[3] / "recipes/flan-t5-small.toml")
    _, record, _ = read_generator(str(SHIPPED), HypernetworkRecord)
    assert (record.settings, record.prompt) == (recipe.hypernetwork, recipe.prompt)
    assert (record.backbone.name, len(record.backbone.revision)) == (recipe.backbone, 40)
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 15e6


def test_a_value_that_is_cut_at_the_limit_gets_a_warning(trips, caplog):
    spec = trips.task_.head.spec
    short = spec.model_copy(update={"prompt": spec.prompt.model_copy(update={"max_answer": 2})})
    text = "I want to fly to Rio de Janeiro on Monday."
    assert trips.predict([text])[0]["destination"] == "Rio de Janeiro"
    assert not caplog.text
    (row,) = Extractor.from_task(tiny.with_head(trips.task_, spec=short)).predict([text])
    assert row["destination"] in ("Rio", "Rio de")
    assert "the most that this task writes, in 1 of the texts" in caplog.text


def test_a_script_that_the_model_lacks_gets_a_warning(trips, caplog):
    trips.predict(["I will fly to Łódź"])
    assert not caplog.text
    trips.predict(["请把自行车寄到北京的门店", "我下周去上海取车"])
    assert "cannot read the script of 2 of the texts" in caplog.text
