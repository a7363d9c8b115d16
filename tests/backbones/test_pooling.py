"""Against sentence-transformers itself."""

import json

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


def assert_same_vectors(model, folder):
    encoder = load_encoder(str(folder), "cpu")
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
