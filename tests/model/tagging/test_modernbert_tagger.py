"""A tagger on a tiny ModernBERT, which runs through a graph that is written for it."""

import numpy as np
import pytest
import tiny
import torch

from taskfit import Extractor, load
from taskfit.backbones.loading import load_encoder
from taskfit.generators.schema import GENERATORS
from taskfit.generators.span_schema import SpanGeneratorRecord, SpanSettings
from taskfit.model.heads.tagging.generator import SpanGenerator
from taskfit.runtimes.base import read_states_under
from taskfit.runtimes.torch import TorchRuntime

FIELDS = {"fruit": "a fruit", "tool": "a tool"}
TEXTS = [*tiny.sentences(4)[0], "my cat is here. " * 6]
SETTINGS = SpanSettings(
    adapter={"layers": 2, "rank": 2},
    adapts_descriptions=True,
    tagger={"width": 8, "probes": 2},
    window=40,
)


def randomised(encoder, settings):
    generator = SpanGenerator(settings, encoder, 0).eval()
    seeded = torch.Generator().manual_seed(0)
    for kernel in generator.kernels.parameters():
        kernel.data += 0.1 * torch.randn(kernel.shape, generator=seeded)
    return generator


@pytest.fixture(scope="module")
def generator(masked_backbone, tmp_path_factory):
    encoder = load_encoder(masked_backbone, "cpu")
    origins = {"trained_on": {}, "validated_on": {}, "step": 1, "backbone": encoder.identity}
    folder = tmp_path_factory.mktemp("spans")
    record = SpanGeneratorRecord(settings=SETTINGS, **origins)
    GENERATORS.save(folder, record, randomised(encoder, SETTINGS).state_dict())
    return folder


def states_of(head, runtime, texts):
    def shift(batch):
        return np.sin(batch.ids[..., None] * np.arange(head.outline.width), dtype=np.float32) / 10

    rows = head.outline.token_ids(texts, 40)
    found = {}
    for _, positions, states in read_states_under(
        runtime, rows, [head.adapter], lambda _, __, states: states, shift=shift
    ):
        found |= {at: own[: len(rows[at])] for at, own in zip(positions, states, strict=True)}
    return np.vstack([found[at] for at in range(len(rows))])


@pytest.mark.parametrize(("runtime", "error"), [("onnx", 1e-4), ("onnx-int8", 0.1)])
@pytest.mark.parametrize("control", [None, "frozen"])
def test_the_graph_gives_torchs_states_and_the_same_in_any_batch(
    generator, tmp_path, control, runtime, error
):
    Extractor(FIELDS, generator=generator, control=control).fit().save(tmp_path)
    head = load(tmp_path, runtime=runtime).task_.head
    written = head._open_runtime(0)
    together = states_of(head, written, TEXTS)
    true = states_of(head, TorchRuntime(head.encoder, head.spec.layers), TEXTS)
    assert 0 < np.linalg.norm(together - true) < error * np.linalg.norm(true)
    alone = np.vstack([states_of(head, written, [text]) for text in TEXTS])
    np.testing.assert_allclose(alone, together, atol=1e-5)


@pytest.mark.parametrize("adapts", [True, False])
def test_descriptions_train_the_adapter_only_where_they_are_read_under_it(masked_backbone, adapts):
    settings = SETTINGS.model_copy(update={"adapts_descriptions": adapts})
    generator = randomised(load_encoder(masked_backbone, "cpu"), settings)
    generator.make_model(list(FIELDS.values()), [False, True]).fields.values.sum().backward()
    assert {kernel.grad is not None for kernel in generator.kernels.parameters()} == {adapts}
