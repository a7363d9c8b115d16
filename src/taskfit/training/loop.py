"""The outer loop: AMAL's meta-optimisation (section 4.3), with a closed-form head."""

import json
import logging
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, final

import torch

from taskfit.backbones.loading import load_encoder
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.errors import TaskfitError
from taskfit.generators.generator import Generator
from taskfit.generators.saved import GENERATORS, GeneratorRecord
from taskfit.storage.atomic import atomic_file
from taskfit.training.checkpoint import CHECKPOINTS, RunState, fingerprints
from taskfit.training.episodes import play, training_episode, validation_episodes
from taskfit.training.pool import classes_used, load_pools
from taskfit.training.recipe import Recipe

log = logging.getLogger(__name__)

_HEAD_RATE = 0.01
"""The head's few settings are logarithms, which must be able to move by whole units."""


@final
class Run:
    """Trains into `output`: the generator, `metrics.jsonl` and `checkpoint/`."""

    def __init__(
        self, recipe: Recipe, data: Path, output: Path, device: str | None, restart: bool
    ) -> None:
        self.recipe, self.output, self._checkpoint = recipe, output, output / "checkpoint"
        resumable = CHECKPOINTS.holds(self._checkpoint)
        # A kill during the very first save leaves nothing but hidden scratch files.
        if resumable or (output.is_dir() and not any(output.glob("[!.]*"))):
            CHECKPOINTS.check_output(self._checkpoint)
        else:
            GENERATORS.check_output(output)
        self._training, self._held_out = load_pools(recipe, data)
        encoder = load_encoder(recipe.backbone, device)
        self._cache = TrunkCache(
            encoder,
            recipe.generator.adapter.layers,
            encoder.max_length(min(recipe.episodes.max_length, encoder.longest)),
            recipe.optimisation.cache_megabytes,
            exact=True,
        )
        self._generator = Generator(recipe.generator, encoder, recipe.seed)
        pools = [*self._training, *self._held_out]
        run = fingerprints(recipe, pools, encoder.identity.fingerprint)
        self.state = RunState(run, self._generator, self._optimiser())
        if resumable and not restart:
            self.state.restore(self._checkpoint)
            log.info("Resuming from step %d.", self.state.step)
        self._started = time.monotonic() - (self.state.metrics or [{"seconds": 0}])[-1]["seconds"]

    @property
    def best(self) -> dict[str, Any]:
        """The entry of the metrics log whose weights are kept: the first with the best accuracy."""
        return max(self._validations(), key=lambda entry: entry["accuracy"])

    def train(self, on_step: Callable[[int], object] = lambda step: None) -> None:
        state, settings, losses = self.state, self.recipe.optimisation, []
        if not state.metrics:
            self._record([], validate=True)
        while state.step < settings.steps and not self._out_of_patience():
            losses.append(self._step())
            validate = (
                state.step % self.recipe.validation.every == 0 or state.step == settings.steps
            )
            if validate or state.step % settings.checkpoint_every == 0:
                self._record(losses, validate)
                losses = []
            on_step(state.step)
        record = GeneratorRecord(
            backbone=self._cache.encoder.identity,
            settings=self.recipe.generator,
            trained_on=classes_used(self._training),
            validated_on=classes_used(self._held_out),
            step=self.best["step"],
        )
        GENERATORS.save(self.output, record, state.best)
        self._write_log()

    def _optimiser(self) -> torch.optim.Optimizer:
        settings, generator = self.recipe.optimisation, self._generator
        groups = [
            {"params": generator.kernels.parameters(), "peak": settings.rate},
            {"params": generator.gates.parameters(), "peak": settings.gate_rate},
            {"params": generator.head.parameters(), "peak": _HEAD_RATE, "weight_decay": 0.0},
        ]
        return torch.optim.AdamW(groups, weight_decay=settings.weight_decay)

    def _step(self) -> float:
        state, settings = self.state, self.recipe.optimisation
        rng = random.Random(f"{self.recipe.seed} {state.step}")
        state.optimiser.zero_grad()
        losses = []
        for _ in range(settings.episodes_per_step):
            episode = training_episode(self._training, self.recipe.episodes, rng)
            outcome = play(self._generator, self._cache, episode)
            objective = outcome.loss + settings.anchor * outcome.drift
            torch.autograd.backward(objective / settings.episodes_per_step)
            losses.append(outcome.loss.item())
        torch.nn.utils.clip_grad_norm_(self._generator.parameters(), settings.clip)
        share = min((state.step + 1) / (settings.warm_up + 1), 1) * (
            1 - state.step / settings.steps
        )
        for group in state.optimiser.param_groups:
            group["lr"] = share * group["peak"]
        state.optimiser.step()
        state.step += 1
        self._check_finite(losses)
        return fmean(losses)

    def _check_finite(self, losses: Sequence[float]) -> None:
        values = [torch.tensor(losses), *self._generator.parameters()]
        if not all(value.isfinite().all() for value in values):
            raise TaskfitError(
                f"The loss is not finite at step {self.state.step}; the last checkpoint is kept. "
                "Lower the rates in the recipe, and start again with --restart."
            )

    def _record(self, losses: Sequence[float], validate: bool) -> None:
        state = self.state
        entry: dict[str, Any] = {"step": state.step, "loss": fmean(losses) if losses else None}
        if validate:
            entry |= self._validate()
            log.info("Step %d: validation accuracy %.1f%%.", state.step, 100 * entry["accuracy"])
        state.metrics.append(entry | {"seconds": round(time.monotonic() - self._started, 1)})
        if self.best["step"] == state.step:
            state.best = {name: v.clone() for name, v in self._generator.state_dict().items()}
        state.save(self._checkpoint)
        self._write_log()

    @torch.no_grad()
    def _validate(self) -> dict[str, Any]:
        named = self.recipe.episodes.nameless < 1
        by_set, losses = defaultdict(list), []
        for episode in validation_episodes(self._held_out, self.recipe.validation, named):
            outcome = play(self._generator, self._cache, episode)
            by_set[episode.set].append(outcome.accuracy)
            losses.append(outcome.loss.item())
        self._check_finite(losses)
        means = {name: fmean(accuracies) for name, accuracies in by_set.items()}
        return {"accuracy": fmean(means.values()), "validation_loss": fmean(losses), "sets": means}

    def _validations(self) -> list[dict[str, Any]]:
        return [entry for entry in self.state.metrics if "accuracy" in entry]

    def _out_of_patience(self) -> bool:
        since = [entry for entry in self._validations() if entry["step"] > self.best["step"]]
        return len(since) >= self.recipe.validation.patience

    def _write_log(self) -> None:
        with atomic_file(self.output / "metrics.jsonl") as file:
            file.write("".join(json.dumps(entry) + "\n" for entry in self.state.metrics).encode())
