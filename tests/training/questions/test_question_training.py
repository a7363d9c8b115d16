import json
import random
from pathlib import Path

import pytest
import tiny

from taskfit import Classifier
from taskfit.training.methods import read_recipe
from taskfit.training.questions.datasets import UNKNOWN, AnswerKey, QuestionSet, Row
from taskfit.training.questions.recipe import Batches

RECIPE = """
method = "questions"
backbone = {backbone}
questions = {{ hidden = 16, code = 8, dropout = 0.0, adapter = {{ layers = 2, rank = 4 }} }}
batches = {{ per_step = 1, questions = 3, texts_per_answer = 6 }}
optimisation = {{ steps = 60, warm_up = 2, rate = 0.01, adapter_rate = 0.002 }}
validation = {{ sets = ["unseen"], every = 60 }}
sets = {{ seen = 1 }}
"""


WORDS = ["red", "old", "new"]


def answer(word, text):
    return "big" if word in text.split() else "small"


def write_set(folder, name, seed):
    rows = []
    for text in tiny.sentences(30, seed)[0]:
        rows.append(json.dumps({"text": text, "answers": {w: answer(w, text) for w in WORDS}}))
    (folder / f"{name}.jsonl").write_text("\n".join(rows))
    questions = {word: {"question": word, "labels": ["big", "small"]} for word in WORDS}
    (folder / f"{name}.questions.json").write_text(json.dumps(questions))


@pytest.fixture
def train(cli, backbone, tmp_path):
    write_set(tmp_path, "seen", seed=0)
    write_set(tmp_path, "unseen", seed=1)
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(RECIPE.format(backbone=json.dumps(backbone)))
    return lambda *flags: cli("train", recipe, "--data", tmp_path, "-o", tmp_path / "out", *flags)


def test_a_trained_generator_answers_conflicting_questions(train, tmp_path):
    outcome = train()
    assert outcome.status == 0, outcome.err
    texts, _ = tiny.sentences(20, seed=2)
    for word in WORDS:
        classifier = Classifier(["big", "small"], question=word, generator=tmp_path / "out").fit()
        assert classifier.score(texts, [answer(word, text) for text in texts]) >= 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [("sets.unseen=1", "both trains and validates"), ("sets.gone=1", "Cannot read the set gone")],
)
def test_mistakes_in_the_sets_are_named(train, change, message):
    outcome = train("--set", change)
    assert outcome.status == 2
    assert message in " ".join(outcome.err.split())


def test_a_wording_merges_labels_and_leaves_unknown_ones_out():
    labels = {"a": "positive", "b": "negative", "c": "absent", "d": None}
    rows = [Row(text=text, answers={"food": label}) for text, label in labels.items()]
    rows += [Row(text="e", answers={})]
    wordings = [
        {"question": "Good?", "answers": {"positive": "yes"}, "rest": "no"},
        {"question": "How?", "answers": {"positive": "good", "negative": "bad"}},
    ]
    question_set = QuestionSet(rows, {"food": AnswerKey(default="absent", wordings=wordings)})
    batch = question_set.draw_batch(Batches(texts_per_answer=5, questions=20), random.Random(0))
    answers = {}
    for question, targets in zip(batch.questions, batch.targets, strict=True):
        answers[question.text] = dict(zip(batch.texts, targets, strict=True))
    assert answers["Good?"] == {"a": 0, "b": 1, "c": 1, "e": 1}
    assert answers["How?"] == {"a": 0, "b": 1, "c": UNKNOWN, "e": UNKNOWN}


def test_the_shipped_recipe_holds_its_validation_sets_out():
    recipe = read_recipe(Path(__file__).parents[3] / "recipes/questions.toml")
    assert not recipe.sets.keys() & set(recipe.validation.sets)
