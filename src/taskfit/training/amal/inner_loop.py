"""A task as AMAL's paper solves it (algorithm 1), on the parts that every generator has."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.settings import InnerLoop
from taskfit.generators.task_classifier import TaskClassifier

_BETAS, _EPSILON = (0.9, 0.999), 1e-8


@dataclass(frozen=True)
class Adapted:
    """`divergence` is eq. 4's Omega, a scalar."""

    adapter: Adapter
    classifier: Sequence[Tensor]
    divergence: Tensor

    def logits(self, cache: TrunkCache, texts: Sequence[str]) -> Tensor:
        """[texts, ways]."""
        return TaskClassifier.logits(cache.embed(texts, self.adapter), self.classifier)


def adapt(
    generator: ExampleGenerator, cache: TrunkCache, evidence: Evidence, settings: InnerLoop
) -> Adapted:
    """z is encoded once, before the steps. It is sampled in training mode only."""
    task = evidence.embedded(generator.read(cache, evidence))
    shared, start = generator.shared(), list(generator.classifier.values)
    rates = [settings.classifier_rate or settings.rate] * len(start)
    if not generator.settings.gated:
        vectors = cache.embed(evidence.texts, shared)
        theta = descend(
            lambda values: cross_entropy(TaskClassifier.logits(vectors, values), task.targets),
            start,
            settings,
            rates,
        )
        return Adapted(shared, theta, vectors.new_zeros(()))

    def adapted(values: Sequence[Tensor], divergence: Tensor) -> Adapted:
        return Adapted(shared.with_gates(generator.gates.decode(values[0])), values[1:], divergence)

    z, divergence = generator.gates.latent(task, sample=generator.training)
    steps = descend(
        lambda values: cross_entropy(
            adapted(values, divergence).logits(cache, evidence.texts), task.targets
        ),
        [z, *start],
        settings,
        [settings.rate, *rates],
    )
    return adapted(steps, divergence)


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
