"""Each runtime's token states, against the encoder run on one text at a time."""

import pytest
import tiny
import torch
from torch.testing import assert_close

from taskfit.adapters.spec import AdapterSpec
from taskfit.runtimes.base import embed_under, states_under
from taskfit.runtimes.select import open_runtime

LAYERS = 3
TEXTS = [*tiny.sentences(10)[0], "cat " * 60]


@pytest.fixture(params=["torch", "onnx"])
def runtime(request, encoder):
    return open_runtime(request.param, encoder, LAYERS)


@pytest.fixture
def adapters(encoder):
    return [tiny.randomised(encoder.neutral_adapter(AdapterSpec(layers=LAYERS), 0)), None]


def states_alone(encoder, row, adapter, addition=0):
    ids, mask = encoder.pad([row])
    trunk = encoder.run_trunk(ids, mask, LAYERS) + addition
    return encoder.run_top(ids, mask, trunk, top=LAYERS, adapter=adapter)


def test_each_row_comes_once_under_each_adapter(runtime, encoder, adapters):
    rows = encoder.tokenize(TEXTS, 64)
    seen = []
    for number, positions, batch in states_under(runtime, rows, adapters):
        for position, states in zip(positions, batch, strict=True):
            expected = states_alone(encoder, rows[position], adapters[number])[0]
            assert_close(states[: len(expected)], expected, atol=1e-4, rtol=0)
            seen.append((number, position))
    assert len(seen) == len(set(seen)) == len(adapters) * len(rows)


def test_a_shift_is_added_for_its_own_adapter_and_rows(runtime, encoder, adapters):
    rows = encoder.tokenize(TEXTS, 64)
    random = torch.Generator().manual_seed(0)
    additions = torch.randn(len(adapters), len(rows), 1, encoder.width, generator=random)

    def shift(number, positions, ids):
        return additions[number, positions]

    def expected(number, position):
        return states_alone(encoder, rows[position], adapters[number], additions[number, position])

    for number, positions, batch in states_under(runtime, rows, adapters, shift=shift):
        assert_close(batch[:1], expected(number, positions[0]), atol=1e-4, rtol=0)
    for number, positions, vectors in embed_under(runtime, rows, adapters, shift=shift):
        states = expected(number, positions[-1])
        pooled = encoder.pool(states, torch.ones(states.shape[:2]))
        assert_close(vectors[-1:], pooled, atol=1e-4, rtol=0)


def test_a_shift_without_a_trunk_is_an_error_not_ignored(encoder):
    runtime = open_runtime("torch", encoder, encoder.depth)
    rows = encoder.tokenize(["cat"], 8)
    with pytest.raises(ValueError, match="no trunk"):
        next(states_under(runtime, rows, [None], shift=lambda *_: torch.ones(1, encoder.width)))
