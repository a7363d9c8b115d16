"""The default for questions, scales and themes, on its real backbone. Bicycles are new to it."""

import json
import os
import re
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from taskfit import Classifier, load
from taskfit.generators.loading import find_generator
from taskfit.model.heads.cloze import reader
from taskfit.model.heads.cloze.head import ClozeHead
from taskfit.runtimes import modernbert_shipped, onnx_cache
from taskfit.runtimes.onnx import open_onnx_outline

ROOT = Path(__file__).parents[3]
REMARK = "I have had enough, so please close my account."
FILLER = "We talked about the weather, and then about the route to the coast. "


def kind_of(classifier):
    return classifier.fit().task_.head.spec.kind


def test_a_complaint_comes_with_the_passage_that_decided_it(cli, tmp_path):
    assert (
        cli("fit", "--question", "Is this a complaint?", "-o", tmp_path / "complaint").status == 0
    )
    grievance = "The chain snapped on the first ride and your staff were rude about it."
    texts = [
        f"I bought a bicycle in May. {grievance}",
        "Do you open on Sundays?",
        "Lovely, thanks!",
    ]
    (tmp_path / "tickets.txt").write_text("\n".join(texts))
    header, *rows = cli(
        "predict", tmp_path / "complaint", tmp_path / "tickets.txt", "--evidence"
    ).rows
    assert header[-1] == "complaint_evidence"
    assert [(row[-3], row[-1]) for row in rows] == [("yes", grievance), ("no", ""), ("no", "")]


def test_neutral_does_not_take_the_bad_reviews():
    texts = ["Worst bike ever. It fell apart.", "It is a bike. It is okay.", "I love this bike!"]
    scale = ["negative", "neutral", "positive"]
    classifier = Classifier(scale, question="What is the sentiment?", ordered=True).fit()
    assert classifier.predict(texts).tolist() == scale


def test_a_second_theme_is_not_lost():
    themes = Classifier(["comfort", "price", "delivery"], multi_label=True).fit()
    texts = ["Very comfortable, but far too expensive.", "Too expensive."]
    assert themes.predict(texts) == [["comfort", "price"], ["price"]]


def test_one_remark_decides_a_long_text_and_length_alone_does_not():
    classifier = Classifier(question="Does the customer want to leave?").fit()
    texts = [REMARK, FILLER * 20 + REMARK + " " + FILLER * 20, FILLER * 40]
    assert classifier.predict(texts).tolist() == ["yes", "yes", "no"]
    (found,) = classifier.predict_details(texts[1:2])
    assert texts[1][found["start"] : found["end"]] == REMARK


def test_an_answer_does_not_depend_on_its_batch():
    classifier = Classifier(question="Is anything broken?").fit()
    texts = [f"The {part} is broken." for part in ("bell", "seat", "chain", "lamp")] + [REMARK]
    alone = np.vstack([classifier.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(classifier.predict_proba(texts), alone, atol=1e-5)


def test_an_answer_does_not_depend_on_the_other_questions():
    declared = [
        {"question": "Is anything broken?"},
        {"labels": ["price", "comfort"], "multi_label": True},
    ]
    heads = [Classifier(**options).fit().task_.head for options in declared]
    texts = ["Broken.", REMARK, FILLER * 3 + "The seat is hard.", FILLER * 9]
    for head, together in zip(heads, ClozeHead.score_together(heads, texts), strict=True):
        alone = np.vstack([head.probabilities([text]) for text in texts])
        np.testing.assert_allclose(together.probabilities, alone, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"question": "Is it late?", "generator": "fast"}, "attending"),
        ({"labels": ["late", "broken"]}, "pooled"),
        ({"labels": [0, 1], "multi_label": True}, "pooled"),
        (
            {"labels": ["die Lieferung ist zu spät", "das Rad ist kaputt"], "multi_label": True},
            "pooled",
        ),
    ],
)
def test_what_stays_with_a_small_model(options, kind):
    assert kind_of(Classifier(**options)) == kind


def test_the_card_names_every_set():
    folder = find_generator("accurate")
    record = json.loads((folder / "generator.json").read_bytes())
    recipe = tomllib.loads((ROOT / "recipes/accurate.toml").read_text())
    assert record["trained_on"].keys() == recipe["sets"].keys()
    card = (folder / "README.md").read_text()
    assert [
        name for name in [*recipe["sets"], *recipe["validation"]["sets"]] if name not in card
    ] == []


def test_a_first_predict_needs_no_torch_and_answers_alike_in_any_batch(tmp_path):
    texts = ["I want my money back.", "Lovely, thank you.", "Please send a refund.", "Open today?"]
    classifier = Classifier(question="Is a refund asked for?").fit()
    classifier.save(tmp_path / "task")
    given = classifier.predict_proba(texts * 5)
    assert (np.vstack([classifier.predict_proba([text]) for text in texts]) == given[:4]).all()
    in_torch = load(tmp_path / "task", runtime="torch").predict_proba(texts)
    assert given[:4] == pytest.approx(in_torch, abs=0.05)

    (tmp_path / "new.txt").write_text("\n".join(texts))
    command = [sys.executable, "-X", "importtime", "-m", "taskfit", "predict", "task", "new.txt"]
    cache = os.environ | {"HF_ASSETS_CACHE": str(tmp_path / "no graphs yet")}
    done = subprocess.run(
        command, cwd=tmp_path, env=cache, capture_output=True, text=True, check=True
    )
    assert re.findall(r",(yes|no),", done.stdout) == ["yes", "no", "yes", "no"]
    assert re.search(r" onnxruntime$", done.stderr, re.MULTILINE)
    assert not re.search(r" torch$", done.stderr, re.MULTILINE)


def test_what_is_written_without_torch_is_what_torch_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_cache, "_cache_folder", lambda: tmp_path)
    classifier = Classifier(question="Do they want to leave?", runtime="onnx").fit()
    head = classifier.task_.head
    assert modernbert_shipped.is_shipped(head.spec.backbone)
    outline = open_onnx_outline(head.placement)
    assert outline.facts == head.encoder.facts
    # Longer than a sliding window, and with all that a tokenizer's other files might change.
    texts = [FILLER * 9 + REMARK, "  Café\u0301 [MASK] [unused0] |||IP_ADDRESS||| 你好\n\n🙂", ""]
    assert outline.token_ids(texts, 200) == head.encoder.token_ids(texts, 200)
    assert outline.tokenize_with_offsets(texts) == head.encoder.tokenize_with_offsets(texts)
    monkeypatch.setattr(reader, "gains_from_bfloat16", lambda *_: False)
    monkeypatch.setattr(reader, "_folded", {})
    in_torch = replace(head, runtime="torch")
    assert head.features(texts) == pytest.approx(in_torch.features(texts), abs=2e-3)
