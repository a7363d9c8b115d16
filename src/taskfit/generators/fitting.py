"""Evidence -> generator -> adapter -> refinement -> head."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.generator import Generator
from taskfit.generators.refinement import plan, refine

Control = Literal["frozen", "shared"] | None
_SHOTS_READ = 16
"""The generator's summary of a class stops changing long before a large class ends."""


@dataclass(frozen=True)
class Fitter:
    """Fits any evidence with the same options. `steps` None is automatic."""

    generator: Generator
    cache: TrunkCache
    steps: int | None
    control: Control
    seed: int
    _read: dict[str, Tensor] = field(default_factory=dict, init=False)
    """What the generator read of the last task's texts, for `cross_predict` to use again."""

    @torch.inference_mode(False)
    @torch.enable_grad()  # Whatever mode the caller is in.
    def __call__(self, evidence: Evidence) -> tuple[Adapter | None, Tensor]:
        """The adapter, and the head's weights [classes, features]."""
        head, rng = self.generator.head, random.Random(self.seed)
        self._read.clear()
        sample = _sample(evidence, rng)
        adapter = self._generate(sample)
        task = sample.embedded(self.cache.embed(sample.all_texts, adapter))
        # Taken now: refinement makes the leave-one-out predictions look better than they are.
        sharpening = head.sharpening(task)
        refined = adapter
        if adapter is not None:
            settings = self.generator.settings.refinement
            refined = refine(adapter, head, self.cache, evidence, settings, self.steps, rng)
        if refined is not adapter or len(sample.texts) < len(evidence.texts):
            task = evidence.embedded(self.cache.embed(evidence.all_texts, refined))
        return refined, sharpening * head(task)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def cross_predict(self, evidence: Evidence, held: Sequence[int], effort: float) -> list[int]:
        """The classes of the `held` examples, none of which is its class's only one.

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
        every = evidence.subset([*held, *others])
        logits, _ = head.leave_one_out(every.embedded(cache.embed(every.all_texts, adapter)))
        return logits[: len(held)].argmax(1).tolist()

    def _generate(self, evidence: Evidence) -> Adapter | None:
        if self.control == "frozen":
            return None
        if self.control == "shared":
            return self.generator.shared()
        if new := [text for text in dict.fromkeys(evidence.all_texts) if text not in self._read]:
            vectors = self.generator.read(self.cache, Evidence([], new, []))
            self._read.update(zip(new, vectors, strict=True))
        vectors = torch.stack([self._read[text] for text in evidence.all_texts])
        adapter: Adapter = self.generator(evidence, vectors)
        return adapter


def _sample(evidence: Evidence, rng: random.Random) -> Evidence:
    read = [rng.sample(members, min(len(members), _SHOTS_READ)) for members in evidence.by_class()]
    return evidence.subset(sorted(position for members in read for position in members))
