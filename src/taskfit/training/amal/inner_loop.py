"""AMAL's inner update (algorithm 1, lines 7 to 16): gradient steps on z and on a classifier."""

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
from taskfit.generators.from_examples import ExampleGenerator, TaskClassifier
from taskfit.generators.settings import InnerLoop

_BETA_1 = 0.9
_BETA_2 = 0.999
_EPSILON = 1e-8


@dataclass(frozen=True)
class AdaptedTask:
    """A task's adapter and classifier. `divergence` is the scalar Omega of eq. 4."""

    adapter: Adapter
    classifier: Sequence[Tensor]
    divergence: Tensor

    def logits(self, cache: TrunkCache, texts: Sequence[str]) -> Tensor:
        """Return the logits: [texts, ways]."""
        return TaskClassifier.logits(cache.embed(texts, self.adapter), self.classifier)


def adapt(
    generator: ExampleGenerator, cache: TrunkCache, evidence: Evidence, settings: InnerLoop
) -> AdaptedTask:
    """Return the task after the inner steps on its examples.

    z is encoded once, before the steps. It is sampled in training mode only.
    """
    task = evidence.embedded(generator.read(cache, evidence))
    shared = generator.shared()
    classifier = list(generator.classifier.values)
    classifier_rates = [settings.classifier_rate or settings.rate] * len(classifier)

    if not generator.settings.gated:
        # The adapter is fixed, so the examples pass through the backbone only once.
        vectors = cache.embed(evidence.texts, shared)

        def classifier_loss(values: Sequence[Tensor]) -> Tensor:
            return cross_entropy(TaskClassifier.logits(vectors, values), task.targets)

        stepped = descend(classifier_loss, classifier, settings, rates=classifier_rates)
        return AdaptedTask(shared, stepped, vectors.new_zeros(()))

    z, divergence = generator.gates.encode_gaussian(task, sample=generator.training)

    def build_task(values: Sequence[Tensor]) -> AdaptedTask:
        latent, *weights = values
        return AdaptedTask(shared.with_gates(generator.gates.decode(latent)), weights, divergence)

    def task_loss(values: Sequence[Tensor]) -> Tensor:
        return cross_entropy(build_task(values).logits(cache, evidence.texts), task.targets)

    rates = [settings.rate, *classifier_rates]
    return build_task(descend(task_loss, [z, *classifier], settings, rates=rates))


def descend(
    loss: Callable[[Sequence[Tensor]], Tensor],
    start: Sequence[Tensor],
    settings: InnerLoop,
    rates: Sequence[float] | None = None,
) -> list[Tensor]:
    """Return tensors after some gradient steps, as a differentiable function of their start.

    In first order the steps count as a constant, so that d result / d start is the identity.

    Args:
        loss: Gives the scalar to minimise, for any values of the tensors.
        start: The tensors' values before the steps.
        settings: The number of steps, their rate, the optimiser and the order.
        rates: A rate for each tensor, in place of `settings.rate`.

    Examples:
        >>> settings = InnerLoop(steps=2, rate=0.25, optimiser="sgd")
        >>> descend(lambda values: values[0].square().sum(), [torch.tensor([8.0])], settings)
        [tensor([2.])]
    """
    rates = rates or [settings.rate] * len(start)
    second_order = settings.order == 2 and torch.is_grad_enabled()
    values = []
    for value in start:
        stays_in_graph = second_order and value.requires_grad
        values.append(value if stays_in_graph else value.detach().requires_grad_())
    adams = [_Adam(value) for value in values]
    # The fused attention kernels have no second derivative.
    attention = sdpa_kernel(SDPBackend.MATH) if second_order else nullcontext()
    with torch.enable_grad(), attention:
        for _ in range(settings.steps):
            gradients = torch.autograd.grad(loss(values), values, create_graph=second_order)
            for n, gradient in enumerate(gradients):
                direction = adams[n].step(gradient) if settings.optimiser == "adam" else gradient
                values[n] = values[n] - rates[n] * direction
            if not second_order:
                values = [value.detach().requires_grad_() for value in values]
    if second_order:
        return values
    return [first + (last - first).detach() for first, last in zip(start, values, strict=True)]


class _Adam:
    """Adam for one tensor. torch's changes its tensors in place, and so has no derivative."""

    def __init__(self, value: Tensor) -> None:
        self._steps = 0
        self._mean = torch.zeros_like(value)
        self._mean_square = torch.zeros_like(value)

    def step(self, gradient: Tensor) -> Tensor:
        """Update the moments, and return the direction to step against."""
        self._steps += 1
        self._mean = self._mean.lerp(gradient, 1 - _BETA_1)
        self._mean_square = self._mean_square.lerp(gradient**2, 1 - _BETA_2)
        # Epsilon is under the root, whose slope at zero is infinite.
        spread = (self._mean_square / (1 - _BETA_2**self._steps) + _EPSILON**2).sqrt()
        return self._mean / (1 - _BETA_1**self._steps) / spread
