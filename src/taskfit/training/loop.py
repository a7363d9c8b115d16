"""The optimisation loop of every recipe: updates, validation, checkpoints and the log."""

import json
import logging
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Generic, Protocol, TypeVar, final

import torch
from torch import Tensor, nn

from taskfit.backbones.hooks import mixed_precision
from taskfit.errors import TaskfitError
from taskfit.generators.schema import GENERATORS
from taskfit.storage.atomic import atomic_file
from taskfit.training.checkpoint import CHECKPOINTS, Fingerprints, RunState
from taskfit.training.distributed import Processes

log = logging.getLogger(__name__)

T = TypeVar("T")
Entry = dict[str, Any]
"""A line of the metrics log. One with a validation holds `accuracy`."""


class Objective(Protocol[T]):
    """What is trained, on what. An update sums the gradients of its tasks."""

    @property
    def model(self) -> nn.Module:
        """Holds every tensor that is trained."""

    def groups(self) -> list[dict[str, Any]]:
        """AdamW's parameter groups, each with its `peak` rate and its `weight_decay`."""

    def tasks(self, step: int) -> Sequence[T]:
        """A function of the step alone, so that a run can resume."""

    def loss(self, task: T) -> tuple[Tensor, float]:
        """The task's term of the update's objective, and a figure for the log."""

    def validate(self) -> Entry:
        """`accuracy`, by which checkpoints are chosen unless there is a list `rank`."""


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up, then a linear decay, or by `decay`: a factor every so many steps.

    `keep`: which validated weights are the result.
    """

    seed: int
    steps: int
    warm_up: int
    clip: float
    checkpoint_every: int
    validate_every: int
    patience: int | None
    validate_start: bool = False
    keep: str = "best"
    decay: tuple[float, int] | None = None

    def share(self, step: int) -> float:
        """Of the peak rate."""
        left = self.decay[0] ** (step // self.decay[1]) if self.decay else 1 - step / self.steps
        return min((step + 1) / (self.warm_up + 1), 1) * left


def check_output(output: Path) -> None:
    """Refuses a folder that is neither free nor an earlier run's."""
    places = ("checkpoint", "stage-1/checkpoint", "grid/1/checkpoint")
    resumable = any(CHECKPOINTS.holds(output / place) for place in places)
    # A kill during the very first save leaves nothing but hidden scratch files.
    if resumable or (output.is_dir() and not any(map(_is_kept, output.glob("[!.]*")))):
        CHECKPOINTS.check_output(output / "checkpoint")
    else:
        GENERATORS.check_output(output)


def _is_kept(path: Path) -> bool:
    ours = path.is_dir() and path.name in ("stage-1", "grid", "1")
    return not ours or any(map(_is_kept, path.glob("[!.]*")))


@final
class Loop(Generic[T]):
    """Writes `metrics.jsonl` and `checkpoint/` into `output`, and resumes from there."""

    def __init__(
        self,
        objective: Objective[T],
        schedule: Schedule,
        run: Fingerprints,
        output: Path,
        team: Processes,
        restart: bool,
    ) -> None:
        self.objective, self.schedule, self._output = objective, schedule, output
        self._checkpoint, self._team = output / "checkpoint", team
        self.state = RunState(
            run, objective.model, torch.optim.AdamW(objective.groups(), fused=True)
        )
        if CHECKPOINTS.holds(self._checkpoint) and not restart:
            self.state.restore(self._checkpoint)
            log.info("Resuming from step %d.", self.state.step)
        if not team.agree((run, self.state.step)):
            raise TaskfitError(
                "The processes differ in their recipe, data or checkpoint. Give every machine the "
                "same files, and -o a folder that they share."
            )
        self._started = time.monotonic() - (self.state.metrics or [{"seconds": 0}])[-1]["seconds"]

    @property
    def best(self) -> Entry:
        """The entry of the metrics log whose weights are kept; the first of equals."""
        if self.schedule.keep == "last":
            return self._validations()[-1]
        return max(self._validations(), key=rank)

    def train(self, on_step: Callable[[int], object]) -> dict[str, Tensor]:
        """Returns the weights that are kept."""
        state, schedule, losses = self.state, self.schedule, []
        if not state.metrics and schedule.validate_start:
            self._record([], validate=True)
        while state.step < schedule.steps and not self._out_of_patience():
            losses.append(self._step())
            validate = state.step % schedule.validate_every == 0 or state.step == schedule.steps
            if validate or state.step % schedule.checkpoint_every == 0:
                self._record(losses, validate)
                losses = []
            on_step(state.step)
        self._team.once(self._write_log)
        return state.best or state.model.state_dict()

    def _step(self) -> float:
        state, schedule = self.state, self.schedule
        state.optimiser.zero_grad()
        with mixed_precision(self._team.mixed):
            losses = self._team.map(
                self._backward, list(enumerate(self.objective.tasks(state.step)))
            )
        self._team.sum_gradients(state.model.parameters())
        torch.nn.utils.clip_grad_norm_(state.model.parameters(), schedule.clip)
        for group in state.optimiser.param_groups:
            group["lr"] = schedule.share(state.step) * group["peak"]
        state.optimiser.step()
        state.step += 1
        self._check_finite(losses)
        return fmean(losses)

    def _backward(self, numbered: tuple[int, T]) -> float:
        number, task = numbered
        # Dropout and sampling draw from the global state, alike in whichever process they run.
        with torch.random.fork_rng():
            key = f"{self.schedule.seed} {self.state.step} {number}"
            torch.manual_seed(random.Random(key).getrandbits(63))
            term, logged = self.objective.loss(task)
            torch.autograd.backward(term)
        return logged

    def _check_finite(self, figures: Sequence[float]) -> None:
        # A sum is not finite if any term is not, and is far quicker to check.
        sums = [value.detach().sum().item() for value in self.state.model.parameters()]
        if not torch.tensor([*figures, *sums]).isfinite().all():
            raise TaskfitError(
                f"The loss is not finite at step {self.state.step}; the last checkpoint is kept. "
                "Lower the rates in the recipe, and start again with --restart."
            )

    def _record(self, losses: Sequence[float], validate: bool) -> None:
        state = self.state
        entry: Entry = {"step": state.step, "loss": fmean(losses) if losses else None}
        if validate:
            with torch.no_grad(), mixed_precision(self._team.mixed):
                entry |= self.objective.validate()
            self._check_finite([entry.get("validation_loss", 0.0)])
            name, score = entry.get("metric", "accuracy"), entry["accuracy"]
            log.info("Step %d: validation %s %.1f%%.", state.step, name, 100 * score)
        state.metrics.append(entry | {"seconds": round(time.monotonic() - self._started, 1)})
        if validate and self.schedule.keep == "best" and self.best["step"] == state.step:
            state.best = {name: value.clone() for name, value in state.model.state_dict().items()}
        self._team.once(lambda: state.save(self._checkpoint))
        self._team.once(self._write_log)

    def _validations(self) -> list[Entry]:
        return [entry for entry in self.state.metrics if "accuracy" in entry]

    def _out_of_patience(self) -> bool:
        since = [entry for entry in self._validations() if entry["step"] > self.best["step"]]
        return self.schedule.patience is not None and len(since) >= self.schedule.patience

    def _write_log(self) -> None:
        with atomic_file(self._output / "metrics.jsonl") as file:
            file.write("".join(json.dumps(entry) + "\n" for entry in self.state.metrics).encode())


def rank(entry: Entry) -> list[float]:
    """Higher is better."""
    return list(entry.get("rank", [entry["accuracy"]]))
