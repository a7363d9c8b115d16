"""What episodic training and benchmarks need of a method, and our generators in that form."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, final

from torch import Tensor, nn

from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.training.amal.inner_loop import adapt
from taskfit.training.amal.recipe import Optimisation

_HEAD_RATE = 0.01
"""The head's few settings are logarithms, which must be able to move by whole units."""


@dataclass(frozen=True)
class Prediction:
    """logits: [queries, classes]. `penalty`, a scalar, is added to their cross-entropy."""

    logits: Tensor
    penalty: Tensor | float = 0.0


class Learner(nn.Module, ABC):
    """A few-shot method. It is in training mode for training episodes only."""

    @abstractmethod
    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        """Learns the task from `evidence`, and classifies the queries."""

    def groups(self, settings: Optimisation) -> list[dict[str, Any]]:
        """AdamW's parameter groups, each with its `peak` rate and its `weight_decay`."""
        values = [value for value in self.parameters() if value.requires_grad]
        return [{"params": values, "peak": settings.rate, "weight_decay": settings.weight_decay}]


@final
class GeneratorLearner(Learner):
    """With `settings.inner`, algorithm 1 and eq. 4 of AMAL; else the closed-form head."""

    def __init__(
        self, generator: ExampleGenerator, cache: TrunkCache, settings: Optimisation
    ) -> None:
        super().__init__()
        self.generator, self._cache, self._weights = generator, cache, settings

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        generator, weights = self.generator, self._weights
        if generator.settings.inner is None:
            logits, drift = self._closed_form(evidence, queries)
            penalty = weights.anchor * drift
        else:
            task = adapt(generator, self._cache, evidence, generator.settings.inner)
            logits, penalty = (
                task.logits(self._cache, queries),
                weights.divergence * task.divergence,
            )
        if weights.orthogonality:
            penalty = penalty + weights.orthogonality * generator.kernels.penalty()
        return Prediction(logits, penalty)

    def groups(self, settings: Optimisation) -> list[dict[str, Any]]:
        generator, decayed = self.generator, {"weight_decay": settings.weight_decay}
        groups = [
            {"params": generator.kernels.parameters(), "peak": settings.rate} | decayed,
            {"params": generator.gates.parameters(), "peak": settings.gate_rate} | decayed,
        ]
        if generator.settings.inner is None:
            head = {"params": generator.head.parameters(), "peak": _HEAD_RATE, "weight_decay": 0.0}
            return [*groups, head]
        return [
            *groups,
            {"params": generator.classifier.parameters(), "peak": settings.rate} | decayed,
        ]

    def _closed_form(self, evidence: Evidence, queries: Sequence[str]) -> tuple[Tensor, Tensor]:
        """The logits, and the mean of 1 - cosine between adapted and frozen evidence vectors."""
        generator, cache = self.generator, self._cache
        frozen = generator.read(cache, evidence)
        vectors = cache.embed([*evidence.all_texts, *queries], generator(evidence, frozen))
        shown, asked = vectors[: len(frozen)], vectors[len(frozen) :]
        if generator.settings.reads != "pooled":
            frozen = cache.embed(evidence.all_texts)
        logits = asked @ generator.head(evidence.embedded(shown)).T
        return logits, 1 - (shown * frozen).sum(1).mean()
