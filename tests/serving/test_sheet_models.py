"""Which model the page fits with, on a server that was given none."""

import json

import pytest
import tiny
from sheet_client import Tab, labels_question, to_csv

from taskfit import load
from taskfit.backbones.loading import load_encoder
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.schema import GENERATORS, GeneratorRecord
from taskfit.generators.settings import GeneratorSettings
from taskfit.model import language
from taskfit.model.fit import TaskFitter
from taskfit.model.kinds import MODELS

GERMAN = ["Mein Paket wurde gestern beschädigt geliefert", "Bitte erstatten Sie mein Geld"]


@pytest.fixture
def multilingual(tmp_path, monkeypatch):
    """Makes the tiny backbone count as English, and a tiny generator as the multilingual one."""
    other_backbone = tiny.build_backbone(tmp_path / "other", seed=1)
    settings = GeneratorSettings()
    encoder = load_encoder(str(other_backbone), "cpu")
    record = GeneratorRecord(
        backbone=encoder.identity, settings=settings, trained_on={}, validated_on={}, step=0
    )
    tensors = ExampleGenerator(settings, encoder, seed=0).state_dict()
    GENERATORS.save(tmp_path / "generator", record, tensors)
    monkeypatch.setattr(language, "MULTILINGUAL_GENERATOR", str(tmp_path / "generator"))
    monkeypatch.setattr(
        language, "_reads_only_english", lambda outline: outline.identity != encoder.identity
    )
    return encoder.identity


def served_head(tab, tmp_path):
    tab.settle()
    return load(tmp_path / "workspace/tasks/s/task").task_.head


def test_other_languages_get_their_generator(serve, multilingual, tmp_path, monkeypatch):
    tab = Tab(serve(real=True)).start(content=to_csv([["text"], *zip(GERMAN)]))
    assert served_head(tab, tmp_path).spec.backbone == multilingual
    assert tab.state()["misread"] == []

    opened = []
    monkeypatch.setattr(
        "taskfit.serving.service.find_categories",
        lambda texts, generator, **options: opened.append(generator) or [],
    )
    assert tab.http.post(f"{tab.path}/categories", json={"text_columns": [0]}).json() == []
    assert opened == [language.MULTILINGUAL_GENERATOR]


def test_a_plan_that_asked_for_that_generator_opens_without_a_fit(
    serve, multilingual, tmp_path, monkeypatch
):
    tab = Tab(serve(real=True)).start(content=to_csv([["text"], *zip(GERMAN)]))
    tab.answer([0], ["l1"])
    tab.settle()
    serve.stop()
    journal = tmp_path / "workspace/tasks/s/changes.jsonl"
    changes = [json.loads(line) for line in journal.read_text().splitlines()]
    changes[0]["plan"]["multilingual"] = True
    journal.write_text("".join(json.dumps(change) + "\n" for change in changes))
    monkeypatch.delattr(TaskFitter, "fit")

    tab = Tab(serve(real=True))
    assert tab.settle()["answered"] == 1
    assert served_head(tab, tmp_path).spec.backbone == multilingual


def test_a_question_is_fitted_with_the_fast_model(serve, tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "question", MODELS["question"]._replace(default="accurate"))
    tab = Tab(serve(real=True)).start(labels_question() | {"description": "What is it about?"})
    assert served_head(tab, tmp_path).spec.kind == "attending"
