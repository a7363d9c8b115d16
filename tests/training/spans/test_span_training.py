"""Training a span generator on toy sets, where only a description tells the fields apart."""

import json
import random

import pytest
import tiny

from taskfit import Extractor, TaskfitError
from taskfit.generators.span_schema import SpanSettings
from taskfit.training.spans.batches import BatchSampler
from taskfit.training.spans.datasets import read_span_set

RECIPE = """
method = "spans"
backbone = {backbone}
spans = {{ adapter = {{ layers = 2, rank = 4 }}, tagger = {{ width = 16, probes = 2 }} }}
optimisation = {{ steps = 120, batches = 1, tokens = 100, rate = 0.01, warm_up = 5 }}
validation = {{ sets = ["held_out"], tokens = 100 }}
sources = {{ toys = 1 }}
"""
FIELDS = {topic: f"a {topic}" for topic in tiny.TOPICS}


def write_toy_set(folder, name, seed):
    rng = random.Random(seed)
    lines = []
    for _ in range(100):
        values = {topic: rng.choice(words) for topic, words in tiny.TOPICS.items()}
        words = [*values.values(), rng.choice(["old", "new", "big"])]
        text = " ".join(rng.sample(words, len(words)))
        spans = []
        for topic, word in values.items():
            spans.append([text.index(word), text.index(word) + len(word), topic])
        lines.append(json.dumps({"text": text, "spans": spans}))
    (folder / f"{name}.jsonl").write_text("\n".join(lines))
    described = {name: {"description": description} for name, description in FIELDS.items()}
    (folder / f"{name}.fields.json").write_text(json.dumps(described))


def test_a_trained_generator_extracts_by_description_and_its_controls_do_not(
    backbone, cli, tmp_path
):
    write_toy_set(tmp_path, "toys", seed=0)
    write_toy_set(tmp_path, "held_out", seed=1)
    recipe, generator = tmp_path / "recipe.toml", tmp_path / "generator"
    recipe.write_text(RECIPE.format(backbone=json.dumps(backbone)))
    outcome = cli("train", recipe, "--data", tmp_path, "-o", generator)
    assert outcome.status == 0, outcome.err

    texts = ["saw old pear dog", "cat lemon big drill", "plum horse chisel new"]
    truth = [
        {"fruit": "pear", "tool": "saw", "animal": "dog"},
        {"fruit": "lemon", "tool": "drill", "animal": "cat"},
        {"fruit": "plum", "tool": "chisel", "animal": "horse"},
    ]
    assert Extractor(FIELDS, generator=generator).fit().score(texts, truth) > 0.8
    flags = ["--set", f"start_from={generator}", "--set", "optimisation.steps=1"]
    flags += ["--set", "spans.tagger.sees_page=true", "-o", tmp_path / "later"]
    assert cli("train", recipe, "--data", tmp_path, *flags).status == 0
    assert Extractor(FIELDS, generator=tmp_path / "later").fit().score(texts, truth) > 0.8
    for control in ("shuffled", "shared"):
        extractor = Extractor(FIELDS, generator=generator, control=control).fit()
        assert extractor.score(texts, truth) < 0.6


def test_a_question_that_a_row_lacks_is_taught_only_where_another_has_its_answer(encoder, tmp_path):
    rows = [
        {"text": "my saw", "questions": {"tool": [[3, 6]]}},
        {"text": "a pear", "questions": {"fruit": [[2, 6]]}},
    ]
    (tmp_path / "asked.jsonl").write_text("\n".join(map(json.dumps, rows)))
    asked = read_span_set(tmp_path, "asked")
    sampler = BatchSampler(asked, encoder, SpanSettings(window=8), tokens=1, fields=4)
    near_misses = 0
    for seed in range(10):
        answered, *others = sampler.draw(random.Random(seed)).marks[0]
        for marks in others:
            near_misses += 1
            assert marks.spans == []
            assert marks.known == answered.spans
    assert near_misses


def test_a_span_of_an_undescribed_field_is_refused(tmp_path):
    (tmp_path / "set.fields.json").write_text('{"tool": {"description": "a tool"}}')
    (tmp_path / "set.jsonl").write_text('{"text": "pear", "spans": [[0, 4, "fruit"]]}')
    with pytest.raises(TaskfitError, match="spans of 'fruit'"):
        read_span_set(tmp_path, "set")
