import math

import numpy as np
import pytest
import tiny
import torch
from scipy.special import erf

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec

SITES = {"1.query": (5, 5), "1.ffn_out": (7, 5)}
X = torch.randn(2, 3, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
Y = torch.randn(2, 3, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(1))


def neutral(kind):
    spec = AdapterSpec(kind=kind, rank=3, bottleneck=4)
    return Adapter.neutral(spec, SITES, torch.Generator().manual_seed(0)).to(torch.float64)


def matrix(adapter, part):
    u, e, v = (adapter.tensors[f"1.ffn_out.{part}.{factor}"].numpy() for factor in "uev")
    return u @ np.diag(e) @ v.T


def test_low_rank_is_plain_matrix_algebra():
    adapter = tiny.randomised(neutral("low_rank"))
    expected = Y.numpy() + X.numpy() @ matrix(adapter, "delta").T
    np.testing.assert_allclose(adapter.apply("1.ffn_out", X, Y), expected)


def test_bottleneck_is_plain_matrix_algebra():
    adapter = tiny.randomised(neutral("bottleneck"))
    down = Y.numpy() @ matrix(adapter, "down").T
    expected = Y.numpy() + (down * (1 + erf(down / math.sqrt(2))) / 2) @ matrix(adapter, "up").T
    np.testing.assert_allclose(adapter.apply("1.ffn_out", X, Y), expected)
    assert adapter.apply("1.query", X, Y) is Y


def test_bias_is_plain_matrix_algebra():
    adapter = tiny.randomised(neutral("bias"))
    expected = Y.numpy() + matrix(adapter, "bias")[:, 0]
    np.testing.assert_allclose(adapter.apply("1.ffn_out", X, Y), expected)


@pytest.mark.parametrize("kind", tiny.FACTORED_KINDS)
def test_a_neutral_adapter_changes_nothing_but_gets_a_gradient(kind):
    adapter = neutral(kind)
    leaves = [value.requires_grad_() for value in adapter.kernels.values()]
    output = adapter.apply("1.ffn_out", X, Y)
    assert torch.equal(output, Y)
    gradients = torch.autograd.grad(output.square().sum(), leaves, materialize_grads=True)
    assert max(gradient.abs().max() for gradient in gradients) > 0


def test_gates_keep_their_places_in_any_order_of_tensors():
    adapter = neutral("low_rank")
    reordered = Adapter(adapter.spec, dict(reversed(adapter.tensors.items())))
    for one in (adapter, reordered):
        gated = one.with_gates(torch.arange(6.0))
        assert gated.tensors["1.query.delta.e"].tolist() == [3, 4, 5]
        assert one.gates.tolist() == [1] * 6


def test_an_adapter_cannot_be_changed():
    with pytest.raises(TypeError):
        neutral("bias").tensors["1.query.bias.e"] = torch.zeros(3)
