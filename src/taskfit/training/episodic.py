"""AMAL's meta-optimisation (section 4.3): training a generator from examples, on episodes."""

import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any, final

from torch import Tensor

from taskfit.backbones.loading import load_encoder
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.generator import Generator
from taskfit.generators.record import GENERATORS, GeneratorRecord
from taskfit.training.checkpoint import fingerprints
from taskfit.training.episodes import Episode, play, training_episode, validation_episodes
from taskfit.training.loop import Entry, Loop, Schedule, check_output
from taskfit.training.pool import classes_used, load_pools
from taskfit.training.recipe import Recipe

_HEAD_RATE = 0.01
"""The head's few settings are logarithms, which must be able to move by whole units."""
_FREE = {"optimisation": {"cache_megabytes", "checkpoint_every"}, "generator": {"refinement"}}
"""These change neither the episodes nor the updates, so a resumed run may alter them."""


@final
class Run:
    """Trains into `output`: the generator, `metrics.jsonl` and `checkpoint/`."""

    def __init__(
        self, recipe: Recipe, data: Path, output: Path, device: str | None, restart: bool
    ) -> None:
        self.recipe, self.output = recipe, output
        check_output(output)
        self._training, self._held_out = load_pools(recipe, data)
        encoder, settings = load_encoder(recipe.backbone, device), recipe.optimisation
        self._cache = TrunkCache(
            encoder,
            recipe.generator.adapter.layers,
            encoder.max_length(min(recipe.episodes.max_length, encoder.longest)),
            settings.cache_megabytes,
            exact=True,
        )
        self.model = Generator(recipe.generator, encoder, recipe.seed)
        schedule = Schedule(
            recipe.seed,
            settings.steps,
            settings.warm_up,
            settings.clip,
            settings.checkpoint_every,
            recipe.validation.every,
            recipe.validation.patience,
            validate_start=True,
        )
        run = fingerprints(
            recipe.model_dump(mode="json", exclude=_FREE),
            [asdict(pool) for pool in (*self._training, *self._held_out)],
            encoder.identity.fingerprint,
        )
        self.loop = Loop(self, schedule, run, output, restart)

    def train(self, on_step: Callable[[int], object] = lambda step: None) -> None:
        weights = self.loop.train(on_step)
        record = GeneratorRecord(
            backbone=self._cache.encoder.identity,
            settings=self.recipe.generator,
            trained_on=classes_used(self._training),
            validated_on=classes_used(self._held_out),
            step=self.loop.best["step"],
        )
        GENERATORS.save(self.output, record, weights)

    def groups(self) -> list[dict[str, Any]]:
        settings, generator = self.recipe.optimisation, self.model
        decayed = {"weight_decay": settings.weight_decay}
        return [
            {"params": generator.kernels.parameters(), "peak": settings.rate} | decayed,
            {"params": generator.gates.parameters(), "peak": settings.gate_rate} | decayed,
            {"params": generator.head.parameters(), "peak": _HEAD_RATE, "weight_decay": 0.0},
        ]

    def tasks(self, step: int) -> list[Episode]:
        rng = random.Random(f"{self.recipe.seed} {step}")
        count = self.recipe.optimisation.episodes_per_step
        return [training_episode(self._training, self.recipe.episodes, rng) for _ in range(count)]

    def loss(self, task: Episode) -> tuple[Tensor, float]:
        settings, outcome = self.recipe.optimisation, play(self.model, self._cache, task)
        objective = outcome.loss + settings.anchor * outcome.drift
        return objective / settings.episodes_per_step, outcome.loss.item()

    def validate(self) -> Entry:
        named = self.recipe.episodes.nameless < 1
        by_set, losses = defaultdict(list), []
        for episode in validation_episodes(self._held_out, self.recipe.validation, named):
            outcome = play(self.model, self._cache, episode)
            by_set[episode.set].append(outcome.accuracy)
            losses.append(outcome.loss.item())
        means = {name: fmean(accuracies) for name, accuracies in by_set.items()}
        return {"accuracy": fmean(means.values()), "validation_loss": fmean(losses), "sets": means}
