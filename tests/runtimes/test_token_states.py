"""Each runtime's token states, against the encoder run on one text at a time."""

import numpy as np
import pytest
import tiny
import torch
from numpy.testing import assert_allclose

from taskfit.adapters.spec import AdapterSpec
from taskfit.runtimes.base import read_states_under
from taskfit.runtimes.needs import Placement
from taskfit.runtimes.onnx import open_onnx_runtime
from taskfit.runtimes.torch import TorchRuntime

LAYERS = 3
TEXTS = [*tiny.sentences(10)[0], "cat " * 60]


@pytest.fixture(params=["torch", "onnx"])
def runtime(request, encoder):
    if request.param == "torch":
        return TorchRuntime(encoder, LAYERS)
    return open_onnx_runtime(Placement(encoder.identity), LAYERS, int8=False)


def keep_states(number, batch, states):
    return states


def test_each_row_comes_once_under_each_adapter_with_its_own_shift(runtime, encoder):
    adapter = tiny.randomised(encoder.neutral_adapter(AdapterSpec(layers=LAYERS), 0))
    rows = runtime.encoder.token_ids(TEXTS, 64)
    additions = torch.randn(len(rows), 1, encoder.width, generator=torch.Generator().manual_seed(0))

    def shift(batch):
        return additions[batch.positions].numpy()

    seen = []
    batches = read_states_under(
        runtime, rows, [adapter.to_arrays(), None], keep_states, shift=shift
    )
    for number, positions, batch in batches:
        for position, states in zip(positions, batch, strict=True):
            ids, mask = encoder.pad([rows[position]])
            trunk = encoder.run_trunk(ids, mask, LAYERS) + additions[position]
            alone = encoder.run_top(ids, mask, trunk, top=LAYERS, adapter=(adapter, None)[number])
            assert_allclose(states[: ids.shape[1]], alone[0], atol=1e-4, rtol=0)
            seen.append((number, position))
    assert len(seen) == len(set(seen)) == 2 * len(rows)


def test_a_shift_without_a_trunk_is_an_error_not_ignored(encoder):
    runtime = TorchRuntime(encoder, encoder.depth)
    with pytest.raises(ValueError, match="no trunk"):
        list(read_states_under(runtime, [[0, 2]], [None], keep_states, shift=lambda _: np.ones(1)))
