"""A private copy of a ModernBERT that trains its low-rank adapter quickly.

Much of a step is arithmetic between the frozen products, which the compiler fuses. On a CPU the
products are half of it, and 8-bit integers halve them (SwitchBack, Wortsman et al. 2023).
"""

import copy
from functools import partial
from typing import Any, final

import torch
from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.hooks import run_layer
from taskfit.errors import TaskfitError


def compile_for_training(encoder: Encoder, adapter: Adapter, *, one_shape: bool) -> Encoder:
    """Return the encoder in bfloat16 with the adapter built in, sharing the adapter's parameters.

    Args:
        one_shape: Whether all batches have one shape, to which the layers are then fitted.
    """
    if encoder.model.config.model_type != "modernbert":
        raise TaskfitError("Only a ModernBERT can be compiled. Set optimisation.compile=false.")
    is_cpu = encoder.device.type == "cpu"
    built_in: dict[int, Any] = {}
    for site, linear in encoder.linears(encoder.depth).items():
        u, v = (adapter.tensors.get(f"{site}.delta.{name}") for name in "uv")
        built_in[id(linear)] = _AdaptedLinear(linear.weight, u, v, in_integers=is_cpu)
    words = encoder.model.get_input_embeddings()
    private = copy.copy(encoder)
    private.model = copy.deepcopy(encoder.model, built_in | {id(words): words})
    # On a CPU the fused attention has a slow backward pass, and the compiler would put it back.
    private.model.set_attn_implementation("eager" if is_cpu else "sdpa")
    options: Any = {"pattern_matcher": not is_cpu}
    for layer in private.model.layers:
        compiled = torch.compile(type(layer).forward, dynamic=not one_shape, options=options)
        layer.forward = partial(run_layer, partial(_run_compiled, compiled), layer)
    return private


def _run_compiled(compiled: Any, layer: nn.Module, hidden: Tensor, **inputs: Any) -> Any:
    """Leave out the rare calls, each kind of which would take its own compilation."""
    is_usual = hidden.requires_grad and len(hidden) > 1 and inputs["attention_mask"] is not None
    return (compiled if is_usual else type(layer).forward)(layer, hidden, **inputs)


def _quantise(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return integers [rows, columns], and the scale [rows, 1] that restores each row."""
    scale = rows.abs().amax(1, keepdim=True).float().clamp_min(1e-30) / 127
    return (rows * (1 / scale)).round().to(torch.int8), scale


def _multiply(x: Tensor, integers: Tensor, scale: Tensor) -> Tensor:
    """Return x [tokens, inputs] times a matrix [inputs, outputs] with its scale [outputs]."""
    own, own_scale = _quantise(x)
    return (torch._int_mm(own, integers) * own_scale * scale).to(x.dtype)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, *matrices: Tensor) -> Tensor:
        ctx.save_for_backward(*matrices[2:])
        return _multiply(x, *matrices[:2])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return _multiply(gradient, *ctx.saved_tensors), None, None, None, None


@final
class _AdaptedLinear(nn.Module):
    """A frozen map without a bias, plus U V^T. `weight` is [outputs, inputs]."""

    def __init__(
        self, weight: Tensor, u: Tensor | None, v: Tensor | None, *, in_integers: bool
    ) -> None:
        super().__init__()
        self.u, self.v = u, v
        self.weight = None if in_integers else nn.Parameter(weight.bfloat16(), requires_grad=False)
        self.matrices = []
        for matrix in (weight, weight.T) if in_integers else ():
            integers, scale = _quantise(matrix)
            self.matrices += [integers.T.contiguous(), scale[:, 0]]

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2).bfloat16()
        if self.weight is None:
            y = _FrozenProduct.apply(rows, *self.matrices)  # type: ignore[no-untyped-call]
        else:
            y = rows @ self.weight.T
        if self.u is not None and self.v is not None:
            y = y + rows @ self.v @ self.u.T
        return torch.unflatten(y, 0, x.shape[:-1])
