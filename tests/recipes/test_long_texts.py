"""The joined texts that teach `accurate` to read long ones."""

import importlib
import random
from pathlib import Path

from taskfit.generators.cloze_schema import YES_NO
from taskfit.generators.question_schema import Question
from taskfit.training.questions.datasets import Batch

ANIMALS = ["cat", "dog", "fox", "hen", "owl", "pig", "ram", "yak"]


def test_a_joined_text_gets_the_answer_that_follows_from_its_parts(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes" / "question_sets")
    join = importlib.import_module("make_long").join
    texts = [f"I saw a {a}. " + "It rained. " * (30 if a in "cat dog" else 1) for a in ANIMALS]
    wordings = {"Is there a {}?": True, "There is no {}.": False, "Is it only a {}?": True}
    asked = {
        Question(w.format(a), YES_NO): (a, yes) for w, yes in wordings.items() for a in ANIMALS
    }
    targets = [[int((animal in text) == yes) for text in texts] for animal, yes in asked.values()]
    joined = join(Batch(texts, list(asked), targets), random.Random(0))

    assert {question.text[:5] for question in joined.questions} == {"Is th", "There"}
    assert any(len(set(row)) == 2 for row in joined.targets)
    for question, row in zip(joined.questions, joined.targets, strict=True):
        animal, yes = asked[question]
        assert row == [int((f"a {animal}." in text) == yes) for text in joined.texts]
