import importlib.metadata
import json
import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny
import tiny_text
import torch
from packaging.requirements import Requirement
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

from taskfit import Classifier, Extractor, TaskfitError, load
from taskfit.export import onnx
from taskfit.export.standalone import Model
from taskfit.model.free_text.head import pack_adapters

TEXTS = [*tiny.sentences(3, seed=5)[0], "  Cat " * 100]


@pytest.fixture
def export(cli, tmp_path):
    def export(kind, *tasks, flags=()):
        for n, task in enumerate(tasks):
            task.save(tmp_path / f"task{n}")
        folders = [tmp_path / f"task{n}" for n in range(len(tasks))]
        return cli("export", *folders, "--format", kind, "-o", tmp_path / "out", *flags)

    return export


@pytest.fixture(scope="module")
def shallow(tmp_path_factory):
    """A backbone of one layer, since each layer adds seconds to an ONNX export."""
    return str(tiny.build_backbone(tmp_path_factory.mktemp("shallow"), num_hidden_layers=1))


def random_fields(backbone):
    task = Extractor({"a/b": "the fruit", "A b": "a tool"}, backbone=str(backbone)).fit().task_
    adapters = [tiny.randomised(task.head.adapters[0], scale) for scale in (0.2, 0.3)]
    return tiny.with_head(task, weights=pack_adapters(adapters))


def test_onnx_needs_onnxruntime_and_tokenizers_alone(export, tmp_path):
    backbone = tiny.build_backbone(tmp_path / "backbone")
    prompts = {"prompts": {"classification": "query: "}}
    (backbone / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    task, out = tiny.adapted_task(backbone), tmp_path / "out"
    assert export("onnx", task).status == 0
    texts = [*TEXTS, " "]
    expected = task.head.probabilities(texts)
    np.testing.assert_allclose(Model(out).probabilities(texts), expected, atol=1e-4)
    assert str(Path(torch.__file__).parent).encode() not in (out / "model.onnx").read_bytes()
    program = (
        "import runpy, sys; sys.modules.update(torch=None, transformers=None, taskfit=None);"
        "sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    command = [sys.executable, "-c", program, out / "predict.py", TEXTS[0]]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    ((prediction,),) = task.predict(TEXTS[:1])
    assert answer["prediction"] == prediction.value
    assert answer["confidence"] == pytest.approx(prediction.confidence, abs=1e-4)


@pytest.mark.parametrize("kind", [{"other": "none", "clean": True}, {"multi_label": True}], ids=str)
def test_onnx_reads_and_answers_as_the_task_does(export, shallow, tmp_path, kind):
    model = Classifier(backbone=shallow, steps=1, **kind).fit(*tiny.sentences(3))
    assert export("onnx", model).status == 0
    exported = runpy.run_path(str(tmp_path / "out/predict.py"))["Model"]()
    texts = [*TEXTS, "", "<p>cat</p>\n> saw", "old " * 70 + "saw " * 70]
    found = exported.probabilities(texts)
    np.testing.assert_allclose(found, model.predict_proba(texts), atol=1e-4)
    assert [answer["prediction"] for answer in exported.predict(texts)] == list(
        model.predict(texts)
    )


def test_onnx_runs_on_the_newest_tokenizers_that_it_allows(export, shallow, tmp_path):
    newest = Path(sys.prefix, "next-tokenizers")
    if not newest.exists():
        pytest.skip("`make test` installs that version")
    task, out = tiny.adapted_task(shallow, layers=1), tmp_path / "out"
    assert export("onnx", task).status == 0
    (installed,) = importlib.metadata.distributions(path=[str(newest)])
    allowed = map(Requirement, (out / "requirements.txt").read_text().splitlines())
    versions = {requirement.name: requirement.specifier for requirement in allowed}
    assert set(versions) == {"numpy", "onnxruntime", "tokenizers"}
    assert installed.version in versions["tokenizers"]
    command = [sys.executable, out / "predict.py", *TEXTS]
    environment = os.environ | {"PYTHONPATH": str(newest)}
    lines = subprocess.check_output(command, env=environment).splitlines()
    confidences = [json.loads(line)["confidence"] for line in lines]
    np.testing.assert_allclose(confidences, task.head.probabilities(TEXTS).max(1), atol=1e-4)


def test_onnx_in_int8(export, tmp_path):
    backbone = tiny.build_backbone(tmp_path / "backbone", "roberta", num_hidden_layers=2)
    task = tiny.adapted_task(backbone, "bias", layers=2)
    assert export("onnx", task, flags=["--int8"]).status == 0
    gap = np.abs(Model(tmp_path / "out").probabilities(TEXTS) - task.head.probabilities(TEXTS))
    assert 1e-5 < gap.mean() < 0.03


def test_a_graph_that_fails_its_check_is_not_written(export, shallow, tmp_path, monkeypatch):
    build_graph = onnx.build_graph

    def lose_the_adapter(task, **options):
        return build_graph(replace(task, adapter=None), **options)

    monkeypatch.setattr(onnx, "build_graph", lose_the_adapter)
    outcome = export("onnx", tiny.adapted_task(shallow, layers=1))
    assert outcome.status == 2
    assert "probabilities are off" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["task0"]


@pytest.mark.parametrize("family", sorted(tiny.CONFIGS.keys() - {"albert"}))
def test_stock_peft_gives_our_probabilities(export, tmp_path, family):
    backbone, out = tiny.build_backbone(tmp_path / "backbone", family), tmp_path / "out"
    task = tiny.adapted_task(backbone)
    assert export("peft", task).status == 0
    about = json.loads((out / "taskfit.json").read_bytes())
    model = PeftModel.from_pretrained(AutoModel.from_pretrained(backbone), out)
    texts = [*TEXTS[:-1], "  Cat " * (about["max_length"] - 2)]  # It fills one window.
    batch = AutoTokenizer.from_pretrained(backbone)(texts, padding=True, return_tensors="pt")
    sums = (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
    logits = torch.nn.functional.normalize(sums) @ load_file(out / "head.safetensors")["weight"].T
    np.testing.assert_allclose(logits.softmax(1), task.head.probabilities(texts), atol=1e-4)
    assert about["labels"] == sorted(tiny.TOPICS)


def test_stock_peft_writes_what_we_write_for_each_field(export, writer, tmp_path):
    task, name, out = random_fields(writer.identity.name), writer.identity.name, tmp_path / "out"
    assert export("peft", task).status == 0
    written = []
    fields = json.loads((out / "taskfit.json").read_bytes())["fields"]
    for field, adapter in zip(fields, task.head.adapters, strict=True):
        base = AutoModelForSeq2SeqLM.from_pretrained(name)
        base.generation_config = writer.model.generation_config
        model = PeftModel.from_pretrained(base, out / field["folder"])
        (ids,) = writer.tokenize([field["prompt"].replace("{input}", TEXTS[0])], 64)
        opening = writer.tokenizer("")["input_ids"][:-1]  # BART's targets open with <s>.
        start = torch.tensor([[base.config.decoder_start_token_id, *opening]])
        (row,) = model.generate(input_ids=ids[None], decoder_input_ids=start, max_new_tokens=6)
        written.append(writer.tokenizer.decode(row, skip_special_tokens=True).strip())
        assert written[-1:] == writer.generate([ids], adapter, 6) != writer.generate([ids], None, 6)
    assert written[0] != written[1]


def test_what_a_format_cannot_hold_is_refused_with_the_reason(export, backbone, t5, tmp_path):
    albert = tiny.build_backbone(tmp_path / "albert", "albert")
    frozen = Classifier(["cat", "saw"], backbone=backbone, control="frozen").fit()
    for kind, task, flags, reason in [
        ("peft", tiny.adapted_task(backbone, "bottleneck"), (), "is not linear"),
        ("peft", tiny.adapted_task(backbone, "bias"), (), "adds biases"),
        ("peft", tiny.adapted_task(albert), (), "one shared layer"),
        ("peft", frozen, (), "frozen control"),
        ("peft", frozen, ["--int8"], "is for --format onnx"),
        ("onnx", random_fields(t5), (), "runs only in torch"),
    ]:
        outcome = export(kind, task, flags=flags)
        assert outcome.status == 2
        assert reason in outcome.err
        assert not (tmp_path / "out").exists()


def test_an_export_replaces_only_an_untouched_export(export, cli, backbone, task, tmp_path):
    own, out = tiny.adapted_task(backbone), tmp_path / "out"
    assert export("peft", own, own).status == export("bundle", own).status == 0
    assert {path.name for path in out.iterdir()} == {"_backbones", "task0", "taskfit-export.json"}
    (out / "notes.txt").write_text("mine")
    assert "holds your own 'notes.txt'" in export("bundle", own).err
    assert "not a taskfit export" in cli("export", task, "--format", "peft", "-o", task).err
    assert "used twice" in cli("export", task, task, "--format", "peft", "-o", tmp_path / "b").err
    assert (out / "notes.txt").read_text() == "mine"


def test_what_finder_or_python_leaves_in_a_folder_is_not_the_users(export, backbone, tmp_path):
    task, out = tiny.adapted_task(backbone), tmp_path / "out"
    out.mkdir()
    (out / ".DS_Store").write_bytes(b"Bud1")
    assert export("peft", task).status == 0
    (out / ".DS_Store").write_bytes(b"Bud1")
    (out / "__pycache__").mkdir()
    (out / "__pycache__/predict.cpython-311.pyc").write_bytes(b"code")
    assert export("peft", task).status == 0


def test_a_bundle_works_moved_read_only_offline_and_with_an_empty_cache(
    export, cli, examples, tmp_path
):
    (tmp_path / "models").mkdir()
    bert = tiny.build_backbone(tmp_path / "models/bert", seed=7)
    t5 = tiny_text.build_text_to_text(tmp_path / "models/t5", "t5")
    tasks = [tiny.adapted_task(bert), tiny.adapted_task(bert, seed=1), random_fields(t5)]
    assert export("bundle", *tasks).status == 0
    expected = cli("predict", *sorted(tmp_path.glob("task*")), examples).out
    shutil.rmtree(tmp_path / "models")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert len(list(moved.rglob("model.safetensors"))) == 2
    before = {path: path.stat().st_mtime_ns for path in [moved, *moved.rglob("*")]}
    for path in before:
        path.chmod(0o555)
    empty = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    empty |= {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "taskfit", "predict", moved, examples]
    assert subprocess.run(command, env=empty, capture_output=True).stdout.decode() == expected
    assert {path: path.stat().st_mtime_ns for path in [moved, *moved.rglob("*")]} == before
    with pytest.raises(TaskfitError, match="bundle of 'task0', 'task1', 'task2'"):
        load(moved)
    assert cli("export", moved, "--format", "bundle", "-o", tmp_path / "again").status == 0
    for path in (tmp_path / "again").rglob("model.safetensors"):
        path.write_bytes(b"cut")
    with pytest.raises(TaskfitError, match="damaged"):
        load(tmp_path / "again/task0")
