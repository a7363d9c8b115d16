import json
import random
from pathlib import Path

import batches
import pytest
import tiny
import torch

from taskfit import Classifier
from taskfit.backbones.branches import Branch
from taskfit.generators.question_schema import Question
from taskfit.training.cloze.recipe import Rows
from taskfit.training.cloze.rows import Asked, Lesson, choose_lessons, fill_rows
from taskfit.training.compiled import _AdaptedLinear
from taskfit.training.methods import read_recipe

RECIPES = Path(__file__).parents[3] / "recipes"
RECIPE = """
method = "cloze"
backbone = {backbone}
cloze = {{ adapter = {{ layers = 4, rank = 8 }} }}
rows = {{ per_step = 8, per_pass = 8, length = 48, texts = 4, max_length = 20 }}
optimisation = {{ steps = 200, warm_up = 2, cool_down = 80, rate = 0.01 }}
validation = {{ sets = ["unseen"], every = 200, groups = 1 }}
sets = {{ seen = 1 }}
"""
WORDS = ["red", "old"]


def write_set(folder, name, seed):
    texts = tiny.sentences(30, seed)[0]
    questions = [{"text": word, "answers": ["no", "yes"]} for word in WORDS]
    targets = [[int(word in text.split()) for text in texts] for word in WORDS]
    batch = {"texts": texts, "questions": questions, "targets": targets}
    (folder / f"{name}.jsonl").write_text(json.dumps(batch))


def test_a_trained_generator_answers_conflicting_questions(cli, masked_backbone, tmp_path):
    write_set(tmp_path, "seen", seed=0)
    write_set(tmp_path, "unseen", seed=1)
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(RECIPE.format(backbone=json.dumps(masked_backbone)))
    outcome = cli("train", recipe, "--data", tmp_path, "-o", tmp_path / "first")
    assert outcome.status == 0, outcome.err
    # One more step, from those weights.
    flags = ["--set", f"start_from={tmp_path / 'first'}", "--set", "optimisation.steps=1"]
    assert cli("train", recipe, "--data", tmp_path, "-o", tmp_path / "out", *flags).status == 0
    texts, _ = tiny.sentences(20, seed=2)
    for word in WORDS:
        classifier = Classifier(question=word, generator=tmp_path / "out").fit()
        truth = ["yes" if word in text.split() else "no" for text in texts]
        assert classifier.score(texts, truth) >= 0.9


def lesson(length, targets):
    questions = [Question(str(number), ("no", "yes")) for number in range(len(targets))]
    branch = Branch([1] * 5, [])
    return Lesson(
        [0] * length, [Asked(q, branch, t) for q, t in zip(questions, targets, strict=True)]
    )


def test_questions_on_which_the_texts_differ_are_preferred():
    lessons = [lesson(4, [0, 0, 1, 0]), lesson(5, [0, 0, 0, 0])]
    settings = Rows(questions=1, agreeing=1e-6)
    chosen = choose_lessons(lessons, settings, random.Random(0))
    assert [[asked.question.text for asked in one.asked] for one in chosen] == [["2"], ["2"]]


def test_rows_are_filled_but_not_overfilled():
    lessons = (lesson(length, [0, 1, 0]) for length in [9, 20, 14] * 99)
    rows = fill_rows(lessons, Rows(per_step=3, length=50))
    assert all(35 < sum(len(one.tree) for one in row) <= 50 for row in rows)


def test_the_shipped_recipe_is_valid():
    assert read_recipe(RECIPES / "accurate.toml").backbone == "answerdotai/ModernBERT-base"


def test_every_written_batch_keeps_to_the_format_and_to_its_side():
    titles = {}
    for side in ("train", "validation"):
        read = [batches.read_batches(path) for path in (RECIPES / "written" / side).glob("*.txt")]
        assert [problem for _, problems in read for problem in problems] == []
        titles[side] = {batch.title for found, _ in read for batch in found}
    assert titles["validation"]
    assert titles["train"].isdisjoint(titles["validation"])


@pytest.mark.parametrize(
    "line", ["Y Late? | 3", "C - | a: 1 | b: 1", "Y Late? | 1 | @1=early", "C - | a: 1 | 2"]
)
def test_a_written_line_with_a_mistake_is_named(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"## Shop\n1 It is late\n2 Fine\n{line}\nY Fine? | 2")
    (batch,), (problem,) = batches.read_batches(tmp_path / "a.txt")
    assert "a.txt:4" in problem
    assert [kept.question for kept in batch.lines] == ["Fine?"]


@pytest.mark.parametrize("in_integers", [True, False])
def test_a_rounded_product_has_nearly_the_exact_values_and_gradients(in_integers):
    seeded = torch.Generator().manual_seed(0)
    shapes = [(2, 16, 64), (32, 4), (64, 4), (32, 64), (2, 16, 32)]
    x, u, v, weight, slope = (torch.randn(shape, generator=seeded) for shape in shapes)
    trained = [each.requires_grad_() for each in (x, u, v)]
    with torch.autocast("cpu", torch.bfloat16):
        rounded = _AdaptedLinear(weight, u, v, in_integers=in_integers)(x).float()
    exact = x @ weight.T + x @ v @ u.T
    results = ([y, *torch.autograd.grad(y, trained, slope)] for y in (rounded, exact))
    for given, true in zip(*results, strict=True):
        assert (given - true).norm() < 0.02 * true.norm()
