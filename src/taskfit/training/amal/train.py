"""AMAL's meta-optimisation (section 4.3): training a learner on episodes."""

import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from statistics import fmean
from typing import Any, final

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from taskfit.backbones.loading import load_encoder
from taskfit.backbones.precision import mixed_precision
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.errors import TaskfitError
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.kernels import scale_kernels
from taskfit.generators.schema import GeneratorRecord
from taskfit.training.amal.episodes import Episode, draw_training_episode, draw_validation_episodes
from taskfit.training.amal.learners import GeneratorLearner, Learner, make_learner
from taskfit.training.amal.pools import list_classes, load_pools
from taskfit.training.amal.recipe import Recipe
from taskfit.training.checkpoint import fingerprints
from taskfit.training.job import Entry, Job, Outcome
from taskfit.training.loop import Loop, Schedule, check_output

_MAY_CHANGE_ON_RESUME = {
    "optimisation": {"adapter_strength", "cache_megabytes", "checkpoint_every"},
    "generator": {"refinement", "scale_spread", "names"},
}
"""These keys change neither the episodes nor the updates."""


def train(recipe: Recipe, job: Job) -> Outcome:
    """Train the recipe's generator, and save it in the job's output folder."""
    run = EpisodicRun(recipe, job)
    run.train()
    return Outcome(best=run.loop.best, steps=run.loop.state.step)


def open_cache(recipe: Recipe, device: str | None) -> TrunkCache:
    """Return the recipe's backbone, with an empty cache."""
    encoder = load_encoder(recipe.backbone, device)
    return TrunkCache(
        encoder,
        top=recipe.generator.adapter.layers,
        max_length=encoder.max_length(min(recipe.episodes.max_length, encoder.longest)),
        megabytes=recipe.optimisation.cache_megabytes,
        exact=not recipe.episodes.precompute,
    )


@final
class EpisodicRun:
    """A run of a recipe, and its loop's `Objective`.

    Args:
        build: Makes another learner than the recipe's generator. Only its checkpoint is saved.
        cache: What `open_cache` gave for this recipe, to share the trunk's work between runs.
    """

    def __init__(
        self,
        recipe: Recipe,
        job: Job,
        build: Callable[[TrunkCache], Learner] | None = None,
        *,
        cache: TrunkCache | None = None,
    ) -> None:
        self.recipe = recipe
        self._job = job
        check_output(job.output)
        self._training_pools, self._validation_pools = load_pools(recipe, job.data)
        self._cache = cache or open_cache(recipe, job.processes.device)
        encoder = self._cache.encoder
        with torch.random.fork_rng():
            torch.manual_seed(recipe.seed)
            self.learner = (build or self._build_learner)(self._cache).to(encoder.device)
        # The module whose weights are saved: the generator, or a user's whole learner.
        is_generator = isinstance(self.learner, GeneratorLearner)
        self.model: Any = self.learner.generator if is_generator else self.learner
        run = fingerprints(
            recipe=recipe.model_dump(mode="json", exclude=_MAY_CHANGE_ON_RESUME),
            data=[asdict(pool) for pool in (*self._training_pools, *self._validation_pools)],
            backbone=encoder.identity.fingerprint,
        )
        self.loop = Loop(self, _make_schedule(recipe), run, job)

    def train(self) -> dict[str, Tensor]:
        """Run the remaining steps, save the generator, and return the weights that are kept."""
        if self.recipe.episodes.precompute and not self.loop.is_finished:
            self._precompute()
        weights = self.loop.train()
        if isinstance(self.learner, GeneratorLearner):
            weights = scale_kernels(weights, self.recipe.optimisation.adapter_strength)
            self.loop.save(
                weights,
                GeneratorRecord,
                backbone=self._cache.encoder.identity,
                settings=self.recipe.generator,
                max_length=self._cache.max_length,
                trained_on=list_classes(self._training_pools),
                validated_on=list_classes(self._validation_pools),
            )
        return weights

    def groups(self) -> list[dict[str, Any]]:
        return self.learner.groups(self.recipe.optimisation)

    def tasks(self, step: int) -> list[Episode]:
        rng = random.Random(f"{self.recipe.seed} {step}")
        episodes = []
        for _ in range(self.recipe.optimisation.episodes_per_step):
            episodes.append(draw_training_episode(self._training_pools, self.recipe.episodes, rng))
        return episodes

    def loss(self, task: Episode) -> tuple[Tensor, Tensor]:
        """Return eq. 4 for one episode, and its cross-entropy alone for the log."""
        prediction = self.learner.train()(task.evidence, task.queries)
        query_loss = _compute_query_loss(prediction.logits, task)
        total = query_loss + self.recipe.find_penalty_factor(task.set) * prediction.penalty
        return total / self.recipe.optimisation.episodes_per_step, query_loss

    def validate(self) -> Entry:
        """Return the mean accuracy of each validation set, the mean of those, and the loss."""
        settings = self.recipe.validation
        episodes = self._draw_validation_episodes()
        scores = self._job.processes.map(self._score, episodes)
        losses = []
        accuracies = defaultdict(list)
        for episode, (loss, accuracy) in zip(episodes, scores, strict=True):
            losses.append(loss)
            accuracies[episode.set].append(accuracy)
        by_set = {name: fmean(values) for name, values in accuracies.items()}
        entry = {
            "accuracy": fmean(by_set.values()),
            "validation_loss": fmean(losses),
            "sets": by_set,
        }
        if settings.by == "loss":
            entry["rank"] = [-fmean(losses)]
        return entry

    def _draw_validation_episodes(self) -> list[Episode]:
        named = self.recipe.episodes.nameless < 1
        return draw_validation_episodes(self._validation_pools, self.recipe.validation, named=named)

    def _precompute(self) -> None:
        """Cache the texts of the whole run. A resumed run batches them alike, to the same bits."""
        episodes = self._draw_validation_episodes()
        for step in range(self.recipe.optimisation.steps):
            episodes += self.tasks(step)
        texts = []
        for episode in episodes:
            texts += [*episode.evidence.all_texts, *episode.queries]
        with mixed_precision(self._job.processes.mixed):
            all_fit = self._cache.fill(texts)
        if not all_fit:
            raise TaskfitError(
                "The run's texts do not fit in the cache, as episodes.precompute needs. Raise "
                "optimisation.cache_megabytes, or set episodes.precompute=false."
            )

    def _score(self, episode: Episode) -> tuple[float, float]:
        """Return the loss and the accuracy on an episode's queries."""
        logits = self.learner.eval()(episode.evidence, episode.queries).logits
        loss = _compute_query_loss(logits, episode).item()
        return loss, episode.accuracy(logits.argmax(1).tolist())

    def _build_learner(self, cache: TrunkCache) -> Learner:
        generator = ExampleGenerator(self.recipe.generator, cache.encoder, self.recipe.seed)
        return make_learner(generator, cache, self.recipe.optimisation)


def _make_schedule(recipe: Recipe) -> Schedule:
    settings = recipe.optimisation
    return Schedule(
        seed=recipe.seed,
        pace=settings,
        validate_every=recipe.validation.every,
        patience=recipe.validation.patience,
        validate_start=True,
        decay=None if settings.decay is None else (settings.decay, settings.decay_every),
    )


def _compute_query_loss(logits: Tensor, episode: Episode) -> Tensor:
    return cross_entropy(logits, torch.tensor(episode.answers, device=logits.device))
