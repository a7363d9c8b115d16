"""Evidence -> generator -> adapter -> refinement -> head."""

import random
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.generator import Generator
from taskfit.generators.refinement import refine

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

    @torch.inference_mode(False)
    @torch.enable_grad()  # Whatever mode the caller is in.
    def __call__(self, evidence: Evidence) -> tuple[Adapter | None, Tensor]:
        """The adapter, and the head's weights [classes, features]."""
        head, rng = self.generator.head, random.Random(self.seed)
        read = [rng.sample(m, min(len(m), _SHOTS_READ)) for m in evidence.by_class()]
        sample = evidence.subset(sorted(position for members in read for position in members))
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

    def _generate(self, evidence: Evidence) -> Adapter | None:
        if self.control == "frozen":
            return None
        if self.control == "shared":
            return self.generator.shared()
        adapter: Adapter = self.generator(evidence, self.generator.read(self.cache, evidence))
        return adapter
