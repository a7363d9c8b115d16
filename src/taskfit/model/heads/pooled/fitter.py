"""The method: evidence -> generator -> adapter -> refinement -> head."""

import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.precision import gains_from_bfloat16, mixed_precision
from taskfit.backbones.tokenizing import WindowTokenizer
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Embedded, Evidence
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.model.heads.pooled.calibrate import Calibration, calibrate, names_factor
from taskfit.model.heads.pooled.refine import plan_refinement, refine
from taskfit.model.heads.pooled.support import embedded_names, measure_support
from taskfit.model.options import Control

_SHOTS_READ = 16
"""The generator's summary of a class stops changing long before a large class ends."""
_RANDOM_ROWS = 200
"""Also read of a multi-label task, so that its calibration sees how common each label is."""
_AFTER_REFINEMENT = 0.9
"""A factor on the logits: refinement spreads them by more than it adds to their accuracy."""
_UNRELATED_TASK = Evidence(["gardening", "astronomy", "chess"], texts=[], targets=[])
"""The shuffled control takes this task's adapter."""


@dataclass(frozen=True)
class FittedWeights:
    """What a fit learns.

    Attributes:
        weight: The head, [classes, features], with the calibration's factor in it.
        support: How far it has moved from the names alone to the examples, from 0 to 1.
    """

    adapter: Adapter | None
    weight: Tensor
    calibration: Calibration
    support: float = 1.0


@dataclass(frozen=True)
class Fitter:
    """Fits any evidence with the same options.

    Attributes:
        steps: Refinement steps, or None to choose them by the size of the task, and to keep
            only as much of what the examples teach as their cross-validation supports.
        other: The number of the class that means "none of these".
        windows: The most windows of a long example that the head reads. The generator and the
            refinement read only its first.
    """

    generator: ExampleGenerator
    cache: TrunkCache
    steps: int | None
    control: Control
    seed: int
    other: int | None = None
    windows: int = 1
    on_step: Callable[[], object] = lambda: None
    _frozen_vectors: dict[str, Tensor] = field(default_factory=dict, init=False)
    """What the generator read of the last task's texts, for `cross_predict` to use again."""

    @torch.inference_mode(False)
    @torch.enable_grad()  # Whatever mode the caller is in.
    def __call__(self, evidence: Evidence) -> FittedWeights:
        """Return the adapter and the head for a task."""
        with self._choose_precision(evidence):
            fitted = self._fit(evidence)
        if fitted.support > 0:
            return fitted
        # Exactly the names' own fit, which reads nothing that was cached in lower precision.
        cache = TrunkCache(self.cache.encoder, self.cache.top, self.cache.max_length, megabytes=0)
        return replace(replace(self, cache=cache)(evidence.subset([])), support=0.0)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def cross_predict(
        self, evidence: Evidence, held_out: Sequence[int], effort: float, support: float = 1.0
    ) -> Tensor:
        """Return the logits [held_out, classes] of examples that the adapter has not seen.

        The adapter is made from the other examples. The head is fitted without the one example
        that it predicts.

        Args:
            evidence: The whole task.
            held_out: Positions of examples, of which none is its class's only one.
            effort: The share of a whole refinement's cost to spend, in fewer and larger steps.
            support: That of the whole fit.
        """
        with self._choose_precision(evidence):
            return self._cross_predict(evidence, held_out, effort, support)

    @torch.inference_mode(False)
    @torch.enable_grad()  # Calibration takes gradients.
    def draft(self, embedded: Embedded, cosine: float) -> tuple[Tensor, Calibration]:
        """Return the head [classes, features] for a task under an adapter that stays as it is.

        Args:
            embedded: The task, under that adapter.
            cosine: Its `compare_names`.
        """
        calibration = calibrate(self.generator.head, embedded, self.other)
        support = self._find_support(embedded, cosine, len(embedded.targets))
        return self._solve(embedded, calibration, cosine, support)

    def compare_names(self, evidence: Evidence) -> float:
        """Return the mean cosine of the names' vectors with and without the names' own adapter."""
        names = evidence.subset([])
        if not names.all_texts or self.control == "frozen" or evidence.label_sets is not None:
            return 1.0
        adapted = self.cache.embed(names.all_texts, self._generate(names))
        return (adapted * self.cache.embed(names.all_texts)).sum(1).mean().item()

    def _choose_precision(self, evidence: Evidence) -> AbstractContextManager[None]:
        """A fit that does not refine is quick anyway, and stays the same on every processor."""
        encoder = self.cache.encoder
        refines = bool(evidence.texts) and self.steps != 0 and self.control != "frozen"
        if refines and gains_from_bfloat16(encoder.device, encoder.width):
            return mixed_precision(True)
        return nullcontext()

    def _fit(self, evidence: Evidence) -> FittedWeights:
        head = self.generator.head
        rng = random.Random(self.seed)
        self._frozen_vectors.clear()
        sample = _sample_for_generator(evidence, rng)
        generated = self._generate(sample)
        adapter, embedded = generated, None
        if generated is not None:
            adapter, embedded = refine(
                generated,
                evidence,
                head=head,
                cache=self.cache,
                settings=self.generator.settings.refinement,
                steps=self.steps,
                rng=rng,
                on_step=self.on_step,
            )
        if embedded is None:
            embedded = self._embed(sample, generated)
        # Under the generated adapter: the refined one's leave-one-out predictions flatter it.
        calibration = calibrate(head, embedded, self.other)
        if adapter is not generated:
            calibration = calibration.times(_AFTER_REFINEMENT)
        cosine = self.compare_names(evidence)
        support = self._find_support(embedded, cosine, len(evidence.texts))
        adapter = self._hold_back(adapter, evidence, support)
        if adapter is not generated or len(sample.texts) < len(evidence.texts):
            embedded = self._embed(evidence, adapter)
        return FittedWeights(adapter, *self._solve(embedded, calibration, cosine, support), support)

    def _find_support(self, embedded: Embedded, cosine: float, examples: int) -> float:
        if not examples or self.steps is not None or embedded.members is not None:
            return 1.0
        novelty = cosine - self.generator.settings.names.familiar
        return measure_support(self.generator.head, embedded, novelty=novelty, examples=examples)

    def _solve(
        self, embedded: Embedded, calibration: Calibration, cosine: float, support: float
    ) -> tuple[Tensor, Calibration]:
        """Return the head [classes, features] that is `support` of the way from the names' own."""
        head = self.generator.head
        weight = calibration.factor * head.discriminant(embedded)
        share = support if len(embedded.targets) else 0.0
        if share == 1 or embedded.members is not None:
            return weight, calibration
        names = embedded_names(embedded)
        factor = names_factor(self.generator.settings.names, names.classes, cosine)
        start = calibrate(head, names, self.other).times(factor)
        weight = torch.lerp(start.factor * head(names), weight, share)
        return weight, start.toward(calibration, share)

    def _hold_back(
        self, adapter: Adapter | None, evidence: Evidence, support: float
    ) -> Adapter | None:
        """Return the adapter that is `support` of the way from that of the names alone."""
        start = self._generate(evidence.subset([])) if support < 1 else None
        if adapter is None or start is None:
            return adapter
        return adapter.replace(
            {
                name: torch.lerp(start.tensors[name], end, support)
                for name, end in adapter.tensors.items()
            }
        )

    def _cross_predict(
        self, evidence: Evidence, held_out: Sequence[int], effort: float, support: float
    ) -> Tensor:
        head = self.generator.head
        settings = self.generator.settings.refinement
        rng = random.Random(self.seed)
        others = sorted(set(range(len(evidence.texts))) - set(held_out))
        training = evidence.subset(others)
        adapter = self._generate(_sample_for_generator(training, rng))
        whole = plan_refinement(evidence, self.cache, settings, steps=self.steps)
        usual = plan_refinement(training, self.cache, settings, steps=self.steps)
        if adapter is not None and usual.steps:
            affordable = int(effort * whole.steps * whole.tokens / usual.tokens)
            steps = min(max(affordable, 1), usual.steps)
            hurried = settings.model_copy(update={"rate": settings.rate * usual.steps / steps})
            adapter = refine(
                adapter,
                training,
                head=head,
                cache=self.cache,
                settings=hurried,
                steps=steps,
                rng=rng,
            ).adapter
        adapter = self._hold_back(adapter, evidence, support)
        embedded = self._embed(evidence.subset([*held_out, *others]), adapter)
        logits, _ = head.leave_one_out(embedded)
        if support < 1:
            logits = torch.lerp(
                embedded.examples @ head(embedded_names(embedded)).T, logits, support
            )
        return logits[: len(held_out)]

    def _embed(self, evidence: Evidence, adapter: Adapter | None) -> Embedded:
        """Embed the evidence. A long example is the mean of its windows' vectors."""
        encoder = self.cache.encoder
        vectors = self.cache.embed(evidence.all_texts, adapter)
        if self.windows > 1:
            tokenizer = WindowTokenizer(encoder, self.cache.max_length, self.windows)
            for position, length in enumerate(self.cache.lengths(evidence.texts)):
                if length == tokenizer.length:
                    windows = tokenizer([evidence.texts[position]])
                    vectors[position] = encoder.embed(windows.tokens, adapter).mean(0)
        return evidence.embedded(vectors)

    def _generate(self, evidence: Evidence) -> Adapter | None:
        if self.control == "frozen":
            return None
        if self.control == "shared":
            return self.generator.shared()
        evidence = _UNRELATED_TASK if self.control == "shuffled" else evidence.flattened()
        texts = dict.fromkeys(evidence.all_texts)
        unread = [text for text in texts if text not in self._frozen_vectors]
        if unread:
            vectors = self.generator.read(self.cache, Evidence([], unread, []))
            self._frozen_vectors.update(zip(unread, vectors, strict=True))
        vectors = torch.stack([self._frozen_vectors[text] for text in evidence.all_texts])
        adapter: Adapter = self.generator(evidence, vectors)
        return adapter


def _sample_for_generator(evidence: Evidence, rng: random.Random) -> Evidence:
    """Return as much of the evidence as the generator and the calibration need."""
    positions: set[int] = set()
    for members in evidence.by_class():
        positions.update(rng.sample(members, min(len(members), _SHOTS_READ)))
    if evidence.label_sets is not None:
        count = len(evidence.texts)
        positions.update(rng.sample(range(count), min(count, _RANDOM_ROWS)))
    return evidence.subset(sorted(positions))
