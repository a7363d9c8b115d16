"""A task as AMAL's paper solves it (algorithm 1), on the parts that every generator has."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.generator import Generator
from taskfit.generators.inner_loop import TaskClassifier, descend
from taskfit.generators.settings import InnerLoop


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
    generator: Generator, cache: TrunkCache, evidence: Evidence, settings: InnerLoop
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
