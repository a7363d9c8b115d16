import ast
import json
import shutil
from pathlib import Path

import pytest
import tiny
import torch
from safetensors.torch import load_file, save_file

import taskfit
from taskfit import Classifier, TaskfitError, load
from taskfit.backbones.loading import load_encoder


@pytest.fixture
def copy(backbone, tmp_path):
    return Path(shutil.copytree(backbone, tmp_path / "copy"))


def test_a_backbone_is_loaded_once(backbone, encoder):
    assert load_encoder(backbone, "cpu") is encoder is load_encoder(encoder.identity, "cpu")


def test_an_unsupported_model_lists_the_supported_ones(copy):
    (copy / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(TaskfitError, match=r"'gpt2'.*BERT, RoBERTa, XLM-R, MPNet.*BART"):
        load_encoder(str(copy))


def test_pickled_weights_are_never_loaded(copy):
    torch.save(load_file(copy / "model.safetensors"), copy / "pytorch_model.bin")
    (copy / "model.safetensors").unlink()
    with pytest.raises(TaskfitError, match="no safetensors weights"):
        load_encoder(str(copy))


def test_a_models_own_code_is_never_run(copy):
    config = json.loads((copy / "config.json").read_text())
    config["auto_map"] = {"AutoModel": "custom.Model", "AutoConfig": "custom.Config"}
    (copy / "config.json").write_text(json.dumps(config))
    (copy / "custom.py").write_text("raise SystemExit('imported')")
    assert type(load_encoder(str(copy)).model).__name__ == "BertModel"


def test_a_missing_weight_is_an_error_not_a_random_one(copy):
    weights = {name: value.clone() for name, value in load_file(copy / "model.safetensors").items()}
    del weights["encoder.layer.0.output.dense.weight"]
    save_file(weights, copy / "model.safetensors")
    with pytest.raises(TaskfitError, match="lacks the weights"):
        load_encoder(str(copy))


def test_cut_weights(copy):
    (copy / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(TaskfitError, match="could not be loaded"):
        load_encoder(str(copy))


def test_a_changed_backbone_is_noticed(copy):
    identity = load_encoder(str(copy)).identity
    tiny.build_backbone(copy, seed=1)
    with pytest.raises(TaskfitError, match="has changed"):
        load_encoder(identity)


def test_a_changed_tokenizer_setting_is_noticed(copy, tmp_path):
    Classifier(["fruit", "tool"], backbone=copy).fit().save(tmp_path / "task")
    path = copy / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"do_lower_case": False}))
    with pytest.raises(TaskfitError, match="has changed"):
        load(tmp_path / "task")


def test_an_identity_without_a_tokenizer_digest_still_finds_its_backbone(encoder):
    earlier = encoder.identity.model_copy(update={"tokenizer_digest": None})
    assert set(earlier.model_dump()) == {"name", "revision", "fingerprint"}
    assert load_encoder(earlier, "cpu") is encoder


def test_other_line_ends_and_macos_shadow_files_are_no_change(copy):
    identity = load_encoder(str(copy)).identity
    for path in copy.glob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (copy / "._spiece.model").write_bytes(b"resource fork")
    assert load_encoder(identity).identity == identity


def test_an_unknown_device(backbone):
    with pytest.raises(TaskfitError, match="device 'abacus'"):
        load_encoder(backbone, "abacus")


def test_only_public_names_are_imported_from_other_libraries():
    imported = []
    for path in Path(taskfit.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and not node.module.startswith("taskfit"):
                imported += [f"{node.module}.{alias.name}" for alias in node.names]
    assert "transformers.AutoModel" in imported
    private = [name for name in imported if "._" in name or "transformers.models" in name]
    # The one exception is openpyxl's row parser, for which pyproject.toml caps its version.
    assert {name.rpartition(".")[0] for name in private} == {"openpyxl.worksheet._reader"}
