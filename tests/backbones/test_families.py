"""Every family against the unmodified transformers model."""

import copy
import warnings

import pytest
import tiny
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close
from transformers import AutoModel

from taskfit import Classifier
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.families import FAMILIES
from taskfit.backbones.loading import load_encoder

TEXTS = ["apple", "the old dog is here", "my big red hammer is a new saw", "cat"]


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def folder(family, tmp_path_factory):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*torch.jit.script")  # In transformers' DeBERTa.
        return tiny.build_backbone(tmp_path_factory.mktemp(family), family)


@pytest.fixture(scope="module")
def encoder(folder):
    return load_encoder(str(folder), "cpu")


@pytest.fixture
def plain(folder):
    return AutoModel.from_pretrained(folder).eval().requires_grad_(False)


def states(model, tokens):
    return [model(input_ids=row[None]).last_hidden_state[0] for row in tokens]


def mean_pooled(model, tokens):
    return normalize(torch.stack([state.mean(0) for state in states(model, tokens)]))


@pytest.mark.parametrize("top", [1, 2, 3, 4, 9])
def test_trunk_then_top_is_the_unmodified_model(encoder, plain, top):
    tokens = encoder.tokenize(TEXTS, 32)
    expected = mean_pooled(plain, tokens)
    assert_close(encoder.embed(tokens), expected)
    assert_close(encoder.embed(tokens, trunk=(encoder.trunk(tokens, top), top)), expected)


def test_the_top_really_starts_from_the_trunk(encoder):
    tokens = encoder.tokenize(["apple", "cat"], 32)
    swapped = encoder.embed(tokens, trunk=(encoder.trunk(tokens, 1)[::-1], 1))
    assert_close(swapped, encoder.embed(tokens).flip(0))


def test_the_summary_token(family, encoder, plain):
    tokens = encoder.tokenize(TEXTS, 32)
    position = -1 if family == "bart" else 0
    expected = normalize(torch.stack([state[position] for state in states(plain, tokens)]))
    assert_close(encoder.embed(tokens, summary=True), expected)


@pytest.mark.parametrize("top", [1, 3])
def test_low_rank_equals_a_model_with_changed_weights(family, encoder, plain, top):
    adapter = tiny.randomised(encoder.neutral_adapter(AdapterSpec(layers=top, rank=2), 0))
    if family == "albert":  # The same model with a copy of the shared layer at each depth.
        groups = plain.encoder.albert_layer_groups
        groups.extend(copy.deepcopy(groups[0]) for _ in range(3))
        plain.config.num_hidden_groups = 4
    layers = [layer for stack in FAMILIES[family].layers(plain) for layer in stack]
    for number in range(4 - top, 4):
        for role, path in FAMILIES[family].roles.items():
            u, e, v = (adapter.tensors[f"{number}.{role}.delta.{factor}"] for factor in "uev")
            layers[number].get_submodule(path).weight += u @ torch.diag(e) @ v.T
    tokens = encoder.tokenize(TEXTS, 32)
    expected = mean_pooled(plain, tokens)
    assert (expected - encoder.embed(tokens)).abs().max() > 0.01
    assert_close(encoder.embed(tokens, adapter), expected)
    assert_close(encoder.embed(tokens, adapter, trunk=(encoder.trunk(tokens, top), top)), expected)


@pytest.mark.parametrize("kind", tiny.FACTORED_KINDS)
def test_gradients_agree_with_finite_differences(family, encoder, kind):
    adapter = tiny.randomised(encoder.neutral_adapter(AdapterSpec(kind=kind, layers=3, rank=2), 0))
    tokens = encoder.tokenize(TEXTS, 32)
    trunk = (encoder.trunk(tokens, 3), 3)

    def loss(tensors):
        return encoder.embed(tokens, adapter.replace(tensors), trunk=trunk)[:, :5].sum()

    for factor in "uev":
        start = {
            n: v.clone().requires_grad_() for n, v in adapter.tensors.items() if n[-1] == factor
        }
        slopes = dict(
            zip(start, torch.autograd.grad(loss(start), list(start.values())), strict=True)
        )
        size = torch.cat([slope.flatten() for slope in slopes.values()]).norm()
        with torch.no_grad():
            ahead, behind = (
                loss({n: v + step * slopes[n] / size for n, v in start.items()})
                for step in (0.005, -0.005)
            )
        assert ((ahead - behind) / 0.01).item() == pytest.approx(size.item(), rel=0.02)


def test_a_classifier_fits_and_reads_the_longest_text(folder):
    texts, labels = tiny.sentences(2)
    classifier = Classifier(backbone=folder, steps=1).fit(texts, labels)
    assert classifier.predict_proba(["apple " * 200]).sum() == pytest.approx(1)
