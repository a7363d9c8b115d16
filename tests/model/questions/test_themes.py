"""Several labels a text on `fast`, where each is a question of its own."""

import numpy as np
import pytest

from taskfit import Classifier, load
from taskfit.generators.from_question import QuestionGenerator

THEMES = ["comfort", "delivery", "price"]
TEXTS = [
    "The saddle hurts after ten minutes, and it cost far too much.",
    "The parcel came a week late.",
    "We went to see my aunt on Sunday. " * 30 + "The courier left the box in the rain.",
]


def fit(*examples, **options):
    return Classifier(THEMES, multi_label=True, generator="fast", **options).fit(*examples)


@pytest.mark.parametrize("control", [None, "shared", "shuffled"])
def test_a_theme_gets_the_answer_of_its_own_question(control, tmp_path):
    fit(control=control).save(tmp_path)
    given = load(tmp_path).predict_proba(TEXTS)
    shift = QuestionGenerator.open().settings.theme_shift
    for theme, own in zip(THEMES, given.T, strict=True):
        alone = Classifier(question=f"Is it about {theme}?", generator="fast", control=control)
        no, yes = alone.fit().predict_proba(TEXTS).T
        np.testing.assert_allclose(np.log(own / (1 - own)), np.log(yes / no) + shift, atol=1e-3)


def test_a_text_has_every_theme_that_it_raises():
    assert fit().predict(TEXTS[:2]) == [["comfort", "price"], ["delivery"]]


def test_examples_teach_one_theme_what_its_name_does_not_say():
    bells = [f"The bell {what}." for what in ("rings", "is loud", "is red", "is new", "shines")]
    others = [f"The lamp {what}." for what in ("glows", "is bright", "is red", "is new", "shines")]
    taught = fit([*bells, *others], [["comfort"]] * 5 + [[]] * 5)
    before, after = (
        model.predict_proba(["What a bell.", "What a lamp."]) for model in (fit(), taught)
    )
    assert after[0, 0] > max(before[0, 0], after[1, 0]) + 0.1
    assert taught.predict(TEXTS[1:2]) == [["delivery"]]


def test_themes_in_another_language_take_the_multilingual_model():
    names = ["die Lieferung ist zu spät", "das Rad ist kaputt"]
    fitted = Classifier(names, multi_label=True, generator="fast").fit()
    assert fitted.task_.spec.fitted_with.generator == "multilingual"
