"""Toy data, and tiny generators that stand in for the shipped ones."""

import json
import logging
import random
import sys

import make_suite
import pytest
import tiny

from taskfit.cli.app import app
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.model import kinds

RECIPES = {
    "categories": """
sources = [{ set = "topics" }]
generator = { adapter = { layers = 1, rank = 2 }, refinement = { steps = 1 } }
episodes = { shots = [1], queries = 3 }
optimisation.steps = 1
validation = { sources = [{ set = "others" }], episodes = 1, shots = [1], queries = 3 }
""",
    "question": """
method = "questions"
sets = { asked = 1 }
questions = { adapter = { layers = 1, rank = 2 }, hidden = 4 }
optimisation.steps = 1
validation.sets = ["asked_again"]
""",
    "field": """
method = "spans"
sources = { marked = 1 }
spans.adapter = { layers = 1, rank = 2 }
spans.tagger = { width = 16, probes = 2 }
spans.refinement = { fewest_steps = 1, most_steps = 1 }
optimisation = { steps = 20, batches = 1, tokens = 60, rate = 0.01, warm_up = 1 }
validation = { sets = ["marked_again"], tokens = 100 }
""",
}


def write_lines(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))


def write_sets_of_fields(folder):
    rng = random.Random(0)
    fields = {topic: {"description": f"a {topic}", "many": False} for topic in tiny.TOPICS}
    rows, marked = [], []
    for _ in range(30):
        words = {topic: rng.choice(choices) for topic, choices in tiny.TOPICS.items()}
        text = " ".join(rng.sample(list(words.values()), len(words)))
        rows.append({"text": text, "values": {topic: [word] for topic, word in words.items()}})
        spans = [[text.index(w), text.index(w) + len(w), topic] for topic, w in words.items()]
        marked.append({"text": text, "spans": spans})
    for name in ("marked", "marked_again"):
        write_lines(folder / f"{name}.jsonl", marked)
        (folder / f"{name}.fields.json").write_text(json.dumps(fields))
    (folder / "fields").mkdir()
    task = {"fields": fields, "shots": rows[:2], "test": rows[2:8]}
    (folder / "fields/toys.json").write_text(json.dumps(task))
    lines = []
    for topic in tiny.TOPICS:
        examples = [{"input": row["text"], "outputs": row["values"][topic]} for row in rows[:4]]
        examples.append({"input": "the old", "outputs": ["n/a"]})
        lines.append(fields[topic] | {"name": topic, "shots": examples[:2], "examples": examples})
    write_lines(folder / "extraction.jsonl", lines)


def write_sets_of_questions(folder):
    texts, topics = tiny.sentences(20)
    targets = [int(topic == "fruit") for topic in topics]
    question = {"text": "is a fruit here", "answers": ["no", "yes"]}
    for name in ("asked", "asked_again"):
        batch = {"texts": texts, "questions": [question], "targets": [targets]}
        write_lines(folder / f"{name}.jsonl", [batch])
    rows = [{"text": t, "label": ("no", "yes")[n]} for t, n in zip(texts, targets, strict=True)]
    task = {"question": question["text"], "labels": ["no", "yes"]}
    (folder / "questions").mkdir()
    (folder / "questions/toys.json").write_text(
        json.dumps([task | {"shots": rows[::15], "test": rows[1::5]}])
    )


@pytest.fixture(scope="session")
def toys(backbone, tmp_path_factory):
    """A folder that serves as `DATA` and as `SUITE`, with each role's recipe and generator."""
    folder = tmp_path_factory.mktemp("toys")
    texts, labels = tiny.sentences(80)
    tiny.write_set(folder / "topics", texts, labels)
    tiny.write_set(folder / "others", [f"a {t}" for t in texts], [f"my {c}" for c in labels])
    rows = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    write_lines(folder / "topics/test.jsonl", rows[::10])
    write_lines(folder / "topics/oos_test.jsonl", [{"text": "the big old", "label": "stray"}])
    for name, tested in (("topics", 120), ("others", 60)):
        task = folder / "classification" / name
        make_suite.make_task(folder, name, task, most_classes=3, tested=tested)
    write_sets_of_fields(folder)
    write_sets_of_questions(folder)
    for role, keys in RECIPES.items():
        recipe = folder / f"{role}.toml"
        recipe.write_text(f"backbone = {json.dumps(backbone)}\n{keys}")
        arguments = ["train", recipe, "--data", folder, "-o", folder / role]
        app(list(map(str, arguments)), standalone_mode=False)
    return folder


@pytest.fixture
def run(toys, monkeypatch, capsys, caplog):
    """Runs a script in this process, on the tiny generators, and gives the lines that it prints."""
    caplog.set_level(logging.ERROR, "taskfit")  # The scripts set it, and this puts it back.
    for role, models in kinds.MODELS.items():
        name = str(toys / ("categories" if role == "themes" else role))
        monkeypatch.setitem(kinds.MODELS, role, models._replace(fast=name, accurate=name))
    monkeypatch.setattr(ExampleGenerator, "shipped", str(toys / "categories"))

    def run(script, *arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", [script.__name__, *map(str, arguments)])
        script.main()
        return capsys.readouterr().out.splitlines()

    return run
