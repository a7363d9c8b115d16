"""AMAL's inner update (algorithm 1, lines 7 to 16): gradient steps on z and on a classifier."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear

from taskfit.generators.settings import InnerLoop

_BETAS, _EPSILON = (0.9, 0.999), 1e-8


@final
class TaskClassifier(nn.Module):
    """Where the classifier of table 2 starts: theta_tau. Each task adapts a copy of it."""

    def __init__(self, features: int, settings: InnerLoop, random: torch.Generator) -> None:
        super().__init__()
        self.values = nn.ParameterList()
        for inputs, outputs in ((features, settings.hidden), (settings.hidden, settings.ways)):
            weight = torch.randn(outputs, inputs, generator=random) / inputs**0.5
            self.values.extend([weight, torch.zeros(outputs)])

    @staticmethod
    def logits(vectors: Tensor, values: Sequence[Tensor]) -> Tensor:
        """[texts, features] -> [texts, ways], under the task's own `values`."""
        return linear(linear(vectors, *values[:2]).relu(), *values[2:])


def descend(
    loss: Callable[[Sequence[Tensor]], Tensor],
    start: Sequence[Tensor],
    settings: InnerLoop,
    rates: Sequence[float] | None = None,
) -> list[Tensor]:
    """`start` after the inner steps, as a function of `start` that can be differentiated.

    In first order the steps count as a constant, so that d result / d start is the identity.
    Adam is written out, because torch's changes its tensors in place and has no derivative.
    `rates` gives each tensor its own, in place of `settings.rate`.
    """
    rates = rates or [settings.rate] * len(start)
    second = settings.order == 2 and torch.is_grad_enabled()
    values = [v if second and v.requires_grad else v.detach().requires_grad_() for v in start]
    means = [torch.zeros_like(value) for value in values]
    squares = [torch.zeros_like(value) for value in values]
    # The fused attention kernels have no second derivative.
    with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH) if second else nullcontext():
        for step in range(1, settings.steps + 1):
            gradients = torch.autograd.grad(loss(values), values, create_graph=second)
            for n, direction in enumerate(gradients):
                if settings.optimiser == "adam":
                    means[n] = means[n].lerp(direction, 1 - _BETAS[0])
                    squares[n] = squares[n].lerp(direction**2, 1 - _BETAS[1])
                    # Epsilon is under the root, whose slope at zero is infinite.
                    spread = (squares[n] / (1 - _BETAS[1] ** step) + _EPSILON**2).sqrt()
                    direction = means[n] / (1 - _BETAS[0] ** step) / spread
                values[n] = values[n] - rates[n] * direction
            if not second:
                values = [value.detach().requires_grad_() for value in values]
    if second:
        return values
    return [first + (last - first).detach() for first, last in zip(start, values, strict=True)]
