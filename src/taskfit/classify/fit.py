"""Evidence -> generator -> adapter -> refinement -> head."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.tokenizing import WindowTokenizer
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.classify.calibrate import Calibration, calibrate
from taskfit.classify.refine import plan, refine
from taskfit.generators.evidence import Embedded, Evidence
from taskfit.generators.from_examples import ExampleGenerator

Control = Literal["frozen", "shared"] | None
_SHOTS_READ = 16
"""The generator's summary of a class stops changing long before a large class ends."""
_RANDOM_ROWS = 200
"""Of a multi-label task, so that its calibration sees how common each label is."""


@dataclass(frozen=True)
class Fit:
    """weight: the head, [classes, features], with the calibration's factor in it."""

    adapter: Adapter | None
    weight: Tensor
    calibration: Calibration


@dataclass(frozen=True)
class Fitter:
    """Fits any evidence with the same options. `steps` None is automatic.

    The head reads up to `windows` of a long example; the generator and refinement, its first.
    """

    generator: ExampleGenerator
    cache: TrunkCache
    steps: int | None
    control: Control
    seed: int
    other: int | None = None
    windows: int = 1
    _read: dict[str, Tensor] = field(default_factory=dict, init=False)
    """What the generator read of the last task's texts, for `cross_predict` to use again."""

    @torch.inference_mode(False)
    @torch.enable_grad()  # Whatever mode the caller is in.
    def __call__(self, evidence: Evidence) -> Fit:
        head, rng = self.generator.head, random.Random(self.seed)
        self._read.clear()
        sample = _sample(evidence, rng)
        adapter = self._generate(sample)
        task = self._embed(sample, adapter)
        # Taken now: refinement makes the leave-one-out predictions look better than they are.
        calibration = calibrate(head, task, self.other)
        refined = adapter
        if adapter is not None:
            settings = self.generator.settings.refinement
            refined = refine(adapter, head, self.cache, evidence, settings, self.steps, rng)
        if refined is not adapter or len(sample.texts) < len(evidence.texts):
            task = self._embed(evidence, refined)
        return Fit(refined, calibration.factor * head.discriminant(task), calibration)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def cross_predict(self, evidence: Evidence, held: Sequence[int], effort: float) -> Tensor:
        """Logits [held, classes] for examples of which none is its class's only one.

        The adapter is made from the other examples, with fewer and larger steps that cost `effort`
        of a whole refinement. The head is fitted without the one example that it predicts.
        """
        head, cache, rng = self.generator.head, self.cache, random.Random(self.seed)
        others = sorted(set(range(len(evidence.texts))) - set(held))
        rest, settings = evidence.subset(others), self.generator.settings.refinement
        adapter = self._generate(_sample(rest, rng))
        whole, cost = plan(cache, evidence, settings, self.steps)
        wanted, own_cost = plan(cache, rest, settings, self.steps)
        if adapter is not None and wanted:
            steps = min(max(int(effort * whole * cost / own_cost), 1), wanted)
            hurried = settings.model_copy(update={"rate": settings.rate * wanted / steps})
            adapter = refine(adapter, head, cache, rest, hurried, steps, rng)
        logits, _ = head.leave_one_out(self._embed(evidence.subset([*held, *others]), adapter))
        return logits[: len(held)]

    def _embed(self, evidence: Evidence, adapter: Adapter | None) -> Embedded:
        """A long example is the mean of its windows' vectors, so its logits are their mean."""
        cache, texts = self.cache, evidence.texts
        vectors = cache.embed(evidence.all_texts, adapter)
        if self.windows > 1:
            reader = WindowTokenizer(cache.encoder, cache.max_length, self.windows)
            for n in (n for n, size in enumerate(cache.lengths(texts)) if size == reader.length):
                vectors[n] = cache.encoder.embed(reader([texts[n]]).tokens, adapter).mean(0)
        return evidence.embedded(vectors)

    def _generate(self, evidence: Evidence) -> Adapter | None:
        if self.control == "frozen":
            return None
        if self.control == "shared":
            return self.generator.shared()
        evidence = evidence.flattened()
        if new := [text for text in dict.fromkeys(evidence.all_texts) if text not in self._read]:
            vectors = self.generator.read(self.cache, Evidence([], new, []))
            self._read.update(zip(new, vectors, strict=True))
        vectors = torch.stack([self._read[text] for text in evidence.all_texts])
        adapter: Adapter = self.generator(evidence, vectors)
        return adapter


def _sample(evidence: Evidence, rng: random.Random) -> Evidence:
    read = [rng.sample(members, min(len(members), _SHOTS_READ)) for members in evidence.by_class()]
    if evidence.label_sets is not None:
        read.append(rng.sample(range(len(evidence.texts)), min(len(evidence.texts), _RANDOM_ROWS)))
    return evidence.subset(sorted({position for members in read for position in members}))
