"""AMAL's inner update (algorithm 1, lines 7 to 16): gradient steps on z and on a classifier."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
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
    """A task's adapter and classifier.

    Attributes:
        divergence: The scalar Omega of eq. 4.
        standard: The vectors [examples, features] by which the classifier's inputs are
            standardised, if they are.
    """

    adapter: Adapter
    classifier: Sequence[Tensor]
    divergence: Tensor
    standard: Tensor | None = None

    def logits(self, cache: TrunkCache, texts: Sequence[str]) -> Tensor:
        """Return the logits: [texts, ways]."""
        vectors = cache.embed(texts, self.adapter)
        return TaskClassifier.logits(_standardise(vectors, self.standard), self.classifier)


def adapt(
    generator: ExampleGenerator, cache: TrunkCache, evidence: Evidence, settings: InnerLoop
) -> AdaptedTask:
    """Return the task after the inner steps on its examples.

    z is encoded once, before the steps. It is sampled in training mode only. The examples pass
    through the backbone again only after z has moved, which is where nearly all the time goes.
    """
    shared = generator.shared()
    start = list(generator.classifier.values)
    targets = torch.tensor(evidence.targets, device=start[0].device)

    def read_examples(adapter: Adapter) -> tuple[Tensor, Tensor | None]:
        """Return the classifier's inputs, and the vectors by which they were standardised."""
        vectors = cache.embed(evidence.texts, adapter)
        standard = vectors if settings.standardise else None
        return _standardise(vectors, standard), standard

    def compute_loss(inputs: Tensor, values: Sequence[Tensor]) -> Tensor:
        return cross_entropy(TaskClassifier.logits(inputs, values), targets)

    if not generator.settings.gated:
        fixed, standard = read_examples(shared)
        stepped = descend(
            lambda values: compute_loss(fixed, values), start, settings.for_classifier()
        )
        return AdaptedTask(shared, stepped, fixed.new_zeros(()), standard)

    task = evidence.embedded(generator.read(cache, evidence))
    z, divergence = generator.gates.encode_gaussian(task, sample=generator.training)
    latent = _start_descent([z], settings)
    classifier = _start_descent(start, settings.for_classifier())
    gate_steps = _schedule_gate_steps(settings, training=generator.training)

    def decode(values: Sequence[Tensor]) -> Adapter:
        return shared.with_gates(generator.gates.decode(values[0]))

    inputs = None
    standard = None
    with _taking_gradients(settings) as second_order:
        for step in range(settings.steps):
            if inputs is None:
                inputs, standard = read_examples(decode(latent.values))
            loss = compute_loss(inputs, classifier.values)
            if step in gate_steps:
                both = [*latent.values, *classifier.values]
                z_gradient, *gradients = torch.autograd.grad(loss, both, create_graph=second_order)
                latent.step([z_gradient])
                classifier.step(gradients)
                inputs = None
            else:
                classifier.step(
                    torch.autograd.grad(loss, classifier.values, create_graph=second_order)
                )
    return AdaptedTask(decode(latent.finish()), classifier.finish(), divergence, standard)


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
    descent = _start_descent(start, settings, rates)
    with _taking_gradients(settings) as second_order:
        for _ in range(settings.steps):
            values = descent.values
            descent.step(torch.autograd.grad(loss(values), values, create_graph=second_order))
    return descent.finish()


def _standardise(vectors: Tensor, standard: Tensor | None) -> Tensor:
    """Shift and scale vectors as would give `standard` a mean of 0 and a mean square length of 1.

    >>> examples = torch.tensor([[1.0, 5.0], [5.0, 5.0]])
    >>> _standardise(torch.tensor([[7.0, 3.0]]), examples).tolist()
    [[2.0, -1.0]]
    """
    if standard is None:
        return vectors
    variance = standard.var(0, correction=0).sum()
    return (vectors - standard.mean(0)) / (variance + _EPSILON).sqrt()


def _schedule_gate_steps(settings: InnerLoop, *, training: bool) -> set[int]:
    """Return the steps that move z, evenly spaced so that the classifier can follow each.

    >>> sorted(_schedule_gate_steps(InnerLoop(steps=40, gate_steps=3), training=False))
    [10, 20, 30]
    >>> sorted(_schedule_gate_steps(InnerLoop(steps=3), training=False))
    [0, 1, 2]
    """
    count = settings.steps if settings.gate_steps is None else settings.gate_steps
    if training and settings.training_gate_steps is not None:
        count = settings.training_gate_steps
    return {number * settings.steps // (count + 1) for number in range(1, count + 1)}


def _is_second_order(settings: InnerLoop) -> bool:
    """Return whether an outer gradient is being recorded, and must pass through the steps."""
    return settings.order == 2 and torch.is_grad_enabled()


@contextmanager
def _taking_gradients(settings: InnerLoop) -> Iterator[bool]:
    """Enable gradients for the inner steps, and yield whether those need a graph of their own."""
    second_order = _is_second_order(settings)
    # The fused attention kernels have no second derivative.
    attention = sdpa_kernel(SDPBackend.MATH) if second_order else nullcontext()
    with torch.enable_grad(), attention:
        yield second_order


class _FirstOrderDescent:
    """Steps in place on copies of the tensors, which is several times quicker than with a graph."""

    def __init__(
        self, start: Sequence[Tensor], settings: InnerLoop, rates: Sequence[float]
    ) -> None:
        self._start = start
        self.values = [value.detach().clone().requires_grad_() for value in start]
        groups = []
        for value, rate in zip(self.values, rates, strict=True):
            groups.append({"params": [value], "lr": rate})
        optimiser = torch.optim.Adam if settings.optimiser == "adam" else torch.optim.SGD
        self._optimiser = optimiser(groups, fused=True)

    def step(self, gradients: Sequence[Tensor]) -> None:
        """Move `values` against their gradients."""
        for value, gradient in zip(self.values, gradients, strict=True):
            # The fused step reads memory in order, and autograd may return any layout.
            value.grad = torch.empty_like(value).copy_(gradient)
        self._optimiser.step()

    def finish(self) -> list[Tensor]:
        """Return the values as their start plus a constant."""
        pairs = zip(self._start, self.values, strict=True)
        return [first + (last - first).detach() for first, last in pairs]


class _SecondOrderDescent:
    """Steps that stay in the graph, so that the outer gradient passes through them."""

    def __init__(
        self, start: Sequence[Tensor], settings: InnerLoop, rates: Sequence[float]
    ) -> None:
        self.values = []
        for value in start:
            self.values.append(value if value.requires_grad else value.detach().requires_grad_())
        self._rates = rates
        self._adams = [_Adam(value) for value in start] if settings.optimiser == "adam" else None

    def step(self, gradients: Sequence[Tensor]) -> None:
        """Replace `values` by new tensors, moved against their gradients."""
        for n, gradient in enumerate(gradients):
            direction = self._adams[n].step(gradient) if self._adams else gradient
            self.values[n] = self.values[n] - self._rates[n] * direction

    def finish(self) -> list[Tensor]:
        """Return the values."""
        return self.values


def _start_descent(
    start: Sequence[Tensor], settings: InnerLoop, rates: Sequence[float] | None = None
) -> _FirstOrderDescent | _SecondOrderDescent:
    rates = rates or [settings.rate] * len(start)
    if _is_second_order(settings):
        return _SecondOrderDescent(start, settings, rates)
    return _FirstOrderDescent(start, settings, rates)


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
