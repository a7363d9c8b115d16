"""Against sentence-transformers itself."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
from torch.testing import assert_close

from taskfit import TaskfitError
from taskfit.backbones.loading import load_encoder
from taskfit.backbones.pooling import POOLERS

TEXTS = ["apple", "the old dog is here", "my big red hammer is a new saw " * 3]


def saved(backbone, folder, pooling, *after, **options):
    modules = [Transformer(backbone, max_seq_length=12), pooling, *after]
    model = SentenceTransformer(modules=modules, device="cpu", **options)
    model.save(str(folder), create_model_card=False)
    return model


def assert_same_vectors(model, backbone):
    encoder = load_encoder(str(backbone) if isinstance(backbone, Path) else backbone, "cpu")
    expected = torch.tensor(model.encode(TEXTS, normalize_embeddings=True))
    assert_close(encoder.embed(encoder.tokenize(TEXTS, encoder.max_length(None))), expected)


@pytest.mark.parametrize("mode", [*POOLERS, ("cls", "mean_sqrt_len_tokens", "max")], ids=str)
def test_pooling_modes(backbone, tmp_path, mode):
    assert_same_vectors(saved(backbone, tmp_path, Pooling(24, pooling_mode=mode)), tmp_path)


@pytest.mark.parametrize("include", [True, False])
def test_the_default_prompt(backbone, tmp_path, include):
    pooling = Pooling(24, include_prompt=include)
    prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    assert_same_vectors(saved(backbone, tmp_path, pooling, **prompts), tmp_path)


def test_a_dense_layer(backbone, tmp_path):
    assert_same_vectors(saved(backbone, tmp_path, Pooling(24), Dense(24, 10)), tmp_path)


@pytest.mark.parametrize("outputs", [24, 10])
def test_a_dense_layer_with_a_residual_connection(backbone, tmp_path, outputs):
    dense = Dense(24, outputs, use_residual=True)
    assert_same_vectors(saved(backbone, tmp_path, Pooling(24), dense), tmp_path)


def test_a_task_from_before_residual_connections_keeps_its_vectors(backbone, tmp_path):
    dense = Dense(24, 24, use_residual=True)
    model = saved(backbone, tmp_path, Pooling(24), dense)
    identity = load_encoder(str(tmp_path), "cpu").identity
    dense.use_residual = False
    assert_same_vectors(model, identity.model_copy(update={"dense_options": False}))


def test_a_dense_layer_on_tokens_is_refused(backbone, tmp_path):
    saved(backbone, tmp_path, Dense(24, 24, module_input_name="token_embeddings"), Pooling(24))
    with pytest.raises(TaskfitError, match="a Dense layer on token_embeddings"):
        load_encoder(str(tmp_path))


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("e5-small-v2", "query: "),
        ("multilingual-e5-large", "query: "),
        ("multilingual-e5-large-instruct", ""),
        ("base5-small", ""),
    ],
)
def test_e5_gets_the_prefix_that_its_card_asks_for(backbone, encoder, tmp_path, name, prompt):
    named = load_encoder(str(shutil.copytree(backbone, tmp_path / name)), "cpu")
    assert_close(named.tokenize(["cat"], 16), encoder.tokenize([prompt + "cat"], 16))


def test_a_task_from_before_the_e5_prefix_is_read_without_it(backbone, encoder, tmp_path):
    identity = load_encoder(str(shutil.copytree(backbone, tmp_path / "e5-base")), "cpu").identity
    earlier = load_encoder(identity.model_copy(update={"prefix": ""}), "cpu")
    assert_close(earlier.tokenize(["cat"], 16), encoder.tokenize(["cat"], 16))


def test_the_older_pooling_file(backbone, tmp_path):
    model = saved(backbone, tmp_path, Pooling(24, pooling_mode="cls"))
    older = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(older))
    assert_same_vectors(model, tmp_path)


def test_an_unknown_module_is_refused_not_imported(backbone, tmp_path):
    saved(backbone, tmp_path, Pooling(24))
    (tmp_path / "modules.json").write_text(json.dumps([{"type": "mine.Custom", "path": ""}]))
    with pytest.raises(TaskfitError, match="the module Custom"):
        load_encoder(str(tmp_path))
