"""What episodic training and benchmarks need of a method, and our generators in that form."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, final

from torch import Tensor, nn

from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.settings import InnerLoop
from taskfit.training.amal.inner_loop import adapt
from taskfit.training.amal.recipe import Optimisation

_HEAD_RATE = 0.01
"""The head's few settings are logarithms, which must be able to move by whole units."""


@dataclass(frozen=True)
class Prediction:
    """What a learner returns for an episode.

    Attributes:
        logits: [queries, classes].
        penalty: A scalar that training adds to the logits' cross-entropy.

    Examples:
        >>> Prediction(torch.tensor([[0.0, 2.0]])).logits.argmax(1).tolist()
        [1]
    """

    logits: Tensor
    penalty: Tensor | float = 0.0


class Learner(nn.Module, ABC):
    """A few-shot method: subclass it and write `forward`.

    It is in training mode for training episodes only.

    Examples:
        >>> class NearestExample(Learner):
        ...     def forward(self, evidence, queries):
        ...         similarity = backbone.embed(queries) @ backbone.embed(evidence.texts).T
        ...         best = [similarity[:, members].amax(1) for members in evidence.by_class()]
        ...         return Prediction(torch.stack(best, dim=1))
        >>> evidence = Evidence([None, None], ["a pear", "a saw"], [0, 1])
        >>> NearestExample()(evidence, ["a saw"]).logits.argmax(1).tolist()
        [1]
    """

    @abstractmethod
    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        """Learn the task from `evidence`, and return the logits of the `queries`."""

    def groups(self, settings: Optimisation) -> list[dict[str, Any]]:
        """Return AdamW's parameter groups, each with its `peak` rate and its `weight_decay`.

        Args:
            settings: The recipe's `optimisation` table.
        """
        trainable = [value for value in self.parameters() if value.requires_grad]
        return [{"params": trainable, "peak": settings.rate, "weight_decay": settings.weight_decay}]


class GeneratorLearner(Learner):
    """What the two ways to train an `ExampleGenerator` share."""

    def __init__(
        self, generator: ExampleGenerator, cache: TrunkCache, settings: Optimisation
    ) -> None:
        super().__init__()
        self.generator = generator
        self._cache = cache
        self._settings = settings

    def groups(self, settings: Optimisation) -> list[dict[str, Any]]:
        return [
            _make_group(self.generator.kernels, settings.rate, settings.weight_decay),
            _make_group(self.generator.gates, settings.gate_rate, settings.weight_decay),
        ]

    def _add_orthogonality(self, penalty: Tensor) -> Tensor:
        if not self._settings.orthogonality:
            return penalty
        return penalty + self._settings.orthogonality * self.generator.kernels.penalty()


@final
class ClosedFormLearner(GeneratorLearner):
    """The shipped generators' method: a generated adapter under the closed-form head.

    Its penalty is the mean of 1 - cosine between the evidence's adapted and frozen vectors.
    """

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        generator, cache = self.generator, self._cache
        frozen = generator.read(cache, evidence)
        vectors = cache.embed([*evidence.all_texts, *queries], generator(evidence, frozen))
        evidence_vectors, query_vectors = vectors[: len(frozen)], vectors[len(frozen) :]
        if generator.settings.reads != "pooled":
            frozen = cache.embed(evidence.all_texts)
        logits = query_vectors @ generator.head(evidence.embedded(evidence_vectors)).T
        drift = 1 - (evidence_vectors * frozen).sum(1).mean()
        return Prediction(logits, self._add_orthogonality(self._settings.anchor * drift))

    def groups(self, settings: Optimisation) -> list[dict[str, Any]]:
        head = _make_group(self.generator.head, _HEAD_RATE, weight_decay=0.0)
        return [*super().groups(settings), head]


@final
class InnerLoopLearner(GeneratorLearner):
    """AMAL as published: algorithm 1, with the penalties of eq. 4."""

    def __init__(
        self,
        generator: ExampleGenerator,
        cache: TrunkCache,
        settings: Optimisation,
        *,
        inner: InnerLoop,
    ) -> None:
        super().__init__(generator, cache, settings)
        self._inner = inner

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        task = adapt(self.generator, self._cache, evidence, self._inner)
        logits = task.logits(self._cache, queries)
        penalty = self._settings.divergence * task.divergence
        return Prediction(logits, self._add_orthogonality(penalty))

    def groups(self, settings: Optimisation) -> list[dict[str, Any]]:
        rate = settings.rate if settings.classifier_rate is None else settings.classifier_rate
        classifier = _make_group(self.generator.classifier, rate, settings.weight_decay)
        return [*super().groups(settings), classifier]


def make_learner(
    generator: ExampleGenerator, cache: TrunkCache, settings: Optimisation
) -> GeneratorLearner:
    """Return the learner that the generator's settings call for."""
    inner = generator.settings.inner
    if inner is None:
        return ClosedFormLearner(generator, cache, settings)
    return InnerLoopLearner(generator, cache, settings, inner=inner)


def _make_group(module: nn.Module, peak: float, weight_decay: float) -> dict[str, Any]:
    return {"params": module.parameters(), "peak": peak, "weight_decay": weight_decay}
