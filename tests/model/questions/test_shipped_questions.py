"""The shipped generator `questions` on its real backbone, which is downloaded on first use."""

import json
from functools import partial
from pathlib import Path

import pytest

from taskfit import Classifier, load
from taskfit.generators.loading import find_generator
from taskfit.training.methods import read_recipe

ROOT = Path(__file__).parents[3]
OPINIONS = ["positive", "negative", "not mentioned"]
TYRES = "How does the writer feel about the tyres?"
SADDLE = "How does the writer feel about the saddle?"
# Bicycles are in none of the training sets. Each row has its answers to TYRES and SADDLE.
REVIEWS = {
    "The tyres are excellent, but the saddle is awful.": ("positive", "negative"),
    "The tyres are awful, but the saddle is excellent.": ("negative", "positive"),
    "I love the saddle. The tyres were useless in the rain.": ("negative", "positive"),
    "Great tyres. Sadly the saddle hurts after ten minutes.": ("positive", "negative"),
    "A really comfortable saddle.": ("not mentioned", "positive"),
    "The tyres wore out within a month.": ("negative", "not mentioned"),
    "The bell is lovely.": ("not mentioned", "not mentioned"),
}
BY_URGENCY = [
    "Just an idea for some day: a dark theme might be nice.",
    "The export is slow, so please look at it this week.",
    "Our whole shop is offline and we need help immediately!",
]
fast = partial(Classifier, generator="fast")


def count_right(control):
    right = 0
    for number, question in enumerate([TYRES, SADDLE]):
        classifier = fast(OPINIONS, question=question, control=control).fit()
        wanted = [answers[number] for answers in REVIEWS.values()]
        right += sum(classifier.predict(list(REVIEWS)) == wanted)
    return right


def test_the_generated_adapter_answers_conflicting_questions_and_the_controls_do_not():
    generated = count_right(control=None)
    assert generated >= 12
    assert generated >= count_right("shared") + 2
    assert generated >= count_right("shuffled") + 2


@pytest.mark.parametrize(
    ("question", "answers"),
    [
        ("Does the customer ask for a refund?", ["yes", "no", "no"]),
        ("Does the message mention a city?", ["no", "yes", "no"]),
        ("Is this about a password?", ["no", "no", "yes"]),
        ("Is the message not about a password?", ["yes", "yes", "no"]),
    ],
)
def test_yes_or_no_from_the_question_alone(question, answers):
    texts = [
        "The kettle leaks, so give me my money back.",
        "Do you have a branch in Madrid?",
        "I forgot my password and cannot log in.",
    ]
    assert fast(question=question).fit().predict(texts).tolist() == answers


def test_the_order_of_the_labels_does_not_change_the_answers():
    forward, backward = (
        fast(labels, question=TYRES).fit().predict(list(REVIEWS))
        for labels in (OPINIONS, OPINIONS[::-1])
    )
    assert forward.tolist() == backward.tolist()


def test_one_sentence_of_a_long_text_decides():
    filler = "The order was placed on a Monday and paid for by card. " * 40
    texts = [f"{filler}The saddle is {opinion}." for opinion in ("wonderful", "terrible")]
    predicted = fast(OPINIONS, question=SADDLE).fit().predict([*texts, filler])
    assert predicted.tolist() == OPINIONS


def test_a_scale_from_the_question_to_its_evaluation(cli, tmp_path):
    levels = ["low", "medium", "high"]
    flags = [part for level in levels for part in ("--label", level)]
    flags += ["--question", "How urgent is it?", "--ordered", "--generator", "fast"]
    assert cli("fit", *flags, "-o", tmp_path / "task").status == 0
    low, medium, high = load(tmp_path / "task").predict_expected(BY_URGENCY)
    assert 1 <= low < medium < high <= 3

    # The first and the last text, each once with its label and once with the opposite one.
    rows = [{"text": BY_URGENCY[n], "label": label} for n in (0, -1) for label in ("low", "high")]
    labelled = tmp_path / "labelled.jsonl"
    labelled.write_text("\n".join(map(json.dumps, rows)))
    scores = json.loads(cli("evaluate", tmp_path / "task", labelled, "--json").out)
    assert (scores["mean_absolute_error"], scores["weighted_kappa"]) == (1, 0)


def test_other_takes_the_texts_that_no_answer_fits():
    classifier = fast(["train", "bicycle"], question="How do they travel?", other="other")
    texts = [
        "I took the train to work.",
        "She rides her bike to school.",
        "The soup needs more salt.",
    ]
    assert classifier.fit().predict(texts).tolist() == ["train", "bicycle", "other"]


def test_several_answers_to_one_question():
    labels = ["delivery", "password", "price"]
    classifier = fast(labels, question="What does it mention?", multi_label=True).fit()
    texts = ["The price is too high and the delivery was late.", "The soup needs more salt."]
    assert classifier.predict(texts) == [["delivery", "price"], []]


def test_the_card_names_every_set_of_the_recipe_and_the_weights():
    folder = find_generator("questions")
    record = json.loads((folder / "generator.json").read_bytes())
    recipe = read_recipe(ROOT / "recipes/questions-written.toml")
    assert record["trained_on"].keys() == recipe.sets.keys()
    card = (folder / "README.md").read_text()
    for name in [*record["trained_on"], *record["validated_on"]]:
        assert name in card or name.startswith("written_")
    assert sum(path.stat().st_size for path in folder.iterdir()) < 5e6
