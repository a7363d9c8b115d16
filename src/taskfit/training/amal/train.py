"""AMAL's meta-optimisation (section 4.3): training a method on episodes."""

import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any, final

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from taskfit.backbones.loading import load_encoder
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.schema import GENERATORS, GeneratorRecord
from taskfit.training.amal.episodes import Episode, training_episode, validation_episodes
from taskfit.training.amal.learners import GeneratorLearner, Learner
from taskfit.training.amal.pool import classes_used, load_pools
from taskfit.training.amal.recipe import Recipe
from taskfit.training.checkpoint import fingerprints
from taskfit.training.distributed import Processes
from taskfit.training.loop import Entry, Loop, Schedule, check_output

_FREE = {"optimisation": {"cache_megabytes", "checkpoint_every"}, "generator": {"refinement"}}
"""These change neither the episodes nor the updates, so a resumed run may alter them."""


@final
class Run:
    """Trains into `output`: the generator, `metrics.jsonl` and `checkpoint/`.

    `build` makes another method than the recipe's generator; only its checkpoint is then saved.
    """

    def __init__(
        self,
        recipe: Recipe,
        data: Path,
        output: Path,
        team: Processes,
        restart: bool,
        build: Callable[[TrunkCache], Learner] | None = None,
    ) -> None:
        self.recipe, self.output, self._team = recipe, output, team
        check_output(output)
        self._training, self._held_out = load_pools(recipe, data)
        encoder, settings = load_encoder(recipe.backbone, team.device), recipe.optimisation
        self._cache = TrunkCache(
            encoder,
            recipe.generator.adapter.layers,
            encoder.max_length(min(recipe.episodes.max_length, encoder.longest)),
            settings.cache_megabytes,
            exact=True,
        )
        with torch.random.fork_rng():
            torch.manual_seed(recipe.seed)
            self.learner = (build or self._own_learner)(self._cache).to(encoder.device)
        own = isinstance(self.learner, GeneratorLearner)
        self.model = self.learner.get_submodule("generator") if own else self.learner
        schedule = Schedule(
            recipe.seed,
            settings.steps,
            settings.warm_up,
            settings.clip,
            settings.checkpoint_every,
            recipe.validation.every,
            recipe.validation.patience,
            validate_start=True,
            decay=None if settings.decay is None else (settings.decay, settings.decay_every),
        )
        run = fingerprints(
            recipe.model_dump(mode="json", exclude=_FREE),
            [asdict(pool) for pool in (*self._training, *self._held_out)],
            encoder.identity.fingerprint,
        )
        self.loop = Loop(self, schedule, run, output, team, restart)

    def train(self, on_step: Callable[[int], object] = lambda step: None) -> dict[str, Tensor]:
        """Returns the weights that are kept."""
        weights = self.loop.train(on_step)
        record = GeneratorRecord(
            backbone=self._cache.encoder.identity,
            settings=self.recipe.generator,
            max_length=self._cache.max_length,
            trained_on=classes_used(self._training),
            validated_on=classes_used(self._held_out),
            step=self.loop.best["step"],
        )
        if isinstance(self.model, ExampleGenerator):
            self._team.once(lambda: GENERATORS.save(self.output, record, weights))
        return weights

    def groups(self) -> list[dict[str, Any]]:
        return self.learner.groups(self.recipe.optimisation)

    def tasks(self, step: int) -> list[Episode]:
        rng = random.Random(f"{self.recipe.seed} {step}")
        count = self.recipe.optimisation.episodes_per_step
        return [training_episode(self._training, self.recipe.episodes, rng) for _ in range(count)]

    def loss(self, task: Episode) -> tuple[Tensor, float]:
        prediction = self.learner.train()(task.evidence, task.queries)
        loss = _cross_entropy(prediction.logits, task)
        total = loss + self.recipe.penalty(task.set) * prediction.penalty
        return total / self.recipe.optimisation.episodes_per_step, loss.item()

    def validate(self) -> Entry:
        named, settings = self.recipe.episodes.nameless < 1, self.recipe.validation
        episodes = validation_episodes(self._held_out, settings, named)
        losses, accuracies = zip(*self._team.map(self._score, episodes), strict=True)
        by_set = defaultdict(list)
        for episode, accuracy in zip(episodes, accuracies, strict=True):
            by_set[episode.set].append(accuracy)
        means = {name: fmean(values) for name, values in by_set.items()}
        entry = {"accuracy": fmean(means.values()), "validation_loss": fmean(losses), "sets": means}
        return entry | ({"rank": [-fmean(losses)]} if settings.by == "loss" else {})

    def _score(self, episode: Episode) -> tuple[float, float]:
        logits = self.learner.eval()(episode.evidence, episode.queries).logits
        return _cross_entropy(logits, episode).item(), episode.accuracy(logits.argmax(1).tolist())

    def _own_learner(self, cache: TrunkCache) -> Learner:
        generator = ExampleGenerator(self.recipe.generator, cache.encoder, self.recipe.seed)
        return GeneratorLearner(generator, cache, self.recipe.optimisation)


def _cross_entropy(logits: Tensor, episode: Episode) -> Tensor:
    return cross_entropy(logits, torch.tensor(episode.answers, device=logits.device))
