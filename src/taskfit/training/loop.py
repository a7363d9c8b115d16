"""The optimisation loop of every method: updates, validation, checkpoints and the log."""

import json
import logging
import multiprocessing
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Generic, Protocol, TypeVar, final

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from taskfit.backbones.precision import mixed_precision
from taskfit.errors import TaskfitError
from taskfit.generators.schema import GENERATORS, TrainedRecord
from taskfit.storage.atomic import atomic_file
from taskfit.training.checkpoint import CHECKPOINTS, Fingerprints, RunState
from taskfit.training.job import Entry, Job, OnStep, Outcome

log = logging.getLogger(__name__)

T = TypeVar("T")

_CHECKPOINT = "checkpoint"


class Objective(Protocol[T]):
    """What is trained, and on which tasks. An update sums the gradients of its tasks."""

    model: Any
    """The module that holds every tensor that is trained."""

    def groups(self) -> list[dict[str, Any]]:
        """Return AdamW's parameter groups, each with its `peak` rate and its `weight_decay`."""

    def tasks(self, step: int) -> Sequence[T]:
        """Return an update's tasks. They depend on the step alone, so that a run can resume.

        A worker may call this, so it must leave the device alone.
        """

    def loss(self, task: T) -> tuple[Tensor, Tensor]:
        """Return the task's term of the update's objective, and a figure for the log."""

    def validate(self) -> Entry:
        """Return the validation's figures.

        Checkpoints are chosen by `accuracy`, or by the list `rank` if there is one. `metric`
        names the figure in `accuracy`, if it is another.
        """


class Pace(Protocol):
    """The keys that every recipe's table of optimisation has.

    They have no common base class: a checkpoint's fingerprint depends on each table's order.
    """

    @property
    def steps(self) -> int: ...
    @property
    def rate(self) -> float: ...
    @property
    def warm_up(self) -> int: ...
    @property
    def weight_decay(self) -> float: ...
    @property
    def clip(self) -> float: ...
    @property
    def checkpoint_every(self) -> int: ...


@dataclass(frozen=True)
class Schedule:
    """When the loop does what, and at which share of the peak rates.

    Attributes:
        patience: Stop after this many validations without a gain.
        validate_start: Validate before the first step too.
        keep: Whether the result is the `best` validated weights, or the `last`.
        decay: A factor, and the steps after which it is applied, in place of a linear decay.
        cool_down: The last steps, to which the linear decay is confined.
    """

    seed: int
    pace: Pace
    validate_every: int
    patience: int | None = None
    validate_start: bool = False
    keep: str = "best"
    decay: tuple[float, int] | None = None
    cool_down: int | None = None

    def share(self, step: int) -> float:
        """Return the share of the peak rate that a step uses."""
        steps = self.pace.steps
        warmed = min((step + 1) / (self.pace.warm_up + 1), 1)
        if self.cool_down is not None:
            return warmed * min((steps - step) / (self.cool_down + 1), 1)
        if self.decay is None:
            return warmed * (1 - step / steps)
        factor, every = self.decay
        return warmed * factor ** (step // every)


def check_output(output: Path, *, subfolders: Sequence[str] = ()) -> None:
    """Refuse an output folder that is neither free nor an earlier run's.

    Args:
        subfolders: Where the method's first loop may write, if not in `output` itself.
    """
    loop_folders = [output, *(output / subfolder for subfolder in subfolders)]
    resumable = any(CHECKPOINTS.holds(folder / _CHECKPOINT) for folder in loop_folders)
    if resumable or _holds_only_scratch(output, loop_folders):
        CHECKPOINTS.check_output(output / _CHECKPOINT)
    else:
        GENERATORS.check_output(output)


def _holds_only_scratch(folder: Path, loop_folders: Sequence[Path]) -> bool:
    """Return whether a folder has only the hidden files that a kill in the first save leaves."""
    is_ours = any(loop_folder.is_relative_to(folder) for loop_folder in loop_folders)
    if not is_ours or not folder.is_dir():
        return False
    return all(_holds_only_scratch(path, loop_folders) for path in folder.glob("[!.]*"))


def split_groups(model: nn.Module, kernels: dict[str, float], pace: Pace) -> list[dict[str, Any]]:
    """Return AdamW's groups: the shared adapter's, with the keys `kernels`, and the rest."""
    rest = {"peak": pace.rate, "weight_decay": pace.weight_decay}
    groups: list[dict[str, Any]] = [rest | kernels | {"params": []}, rest | {"params": []}]
    for name, parameter in model.named_parameters():
        groups[not name.startswith("kernels.")]["params"].append(parameter)
    return groups


def rank(entry: Entry) -> list[float]:
    """Return the key by which validations are compared. Higher is better."""
    return list(entry.get("rank", [entry["accuracy"]]))


@final
class Loop(Generic[T]):
    """Trains an objective. It writes `metrics.jsonl` and `checkpoint/`, and resumes from there."""

    def __init__(
        self, objective: Objective[T], schedule: Schedule, run: Fingerprints, job: Job
    ) -> None:
        self.objective = objective
        self.schedule = schedule
        self._job = job
        self._output = output = job.output
        self._processes = processes = job.processes
        optimiser = torch.optim.AdamW(objective.groups(), fused=True)
        self.state = RunState(run, objective.model, optimiser)
        if CHECKPOINTS.holds(output / _CHECKPOINT) and not job.restart:
            self.state.restore(output / _CHECKPOINT)
            log.info("Resuming from step %d.", self.state.step)
        if not processes.agree((run, self.state.step)):
            raise TaskfitError(
                "The processes differ in their recipe, data or checkpoint. Give every machine the "
                "same files, and -o a folder that they share."
            )

    @property
    def is_finished(self) -> bool:
        """Whether the steps, or the patience, have run out."""
        return self.state.step >= self.schedule.pace.steps or self._is_out_of_patience()

    @property
    def best(self) -> Entry:
        """The entry of the metrics log whose weights are kept; of equals, the first."""
        if self.schedule.keep == "last":
            return self._list_validations()[-1]
        return max(self._list_validations(), key=rank)

    def train(self, title: str = "Training") -> dict[str, Tensor]:
        """Run the remaining steps, and return the weights that are kept."""
        with self._job.progress(title, self.schedule.pace.steps, self.state.step) as on_step:
            return self._train(on_step)

    def save(
        self, weights: dict[str, Tensor], record_type: type[TrainedRecord], **keys: object
    ) -> Outcome:
        """Save the weights as a generator, whose record has these keys."""
        record = record_type.model_validate(keys | {"step": self.best["step"]})
        self._processes.once(lambda: GENERATORS.save(self._output, record, weights))
        return Outcome(best=self.best, steps=self.state.step)

    def _train(self, on_step: OnStep) -> dict[str, Tensor]:
        state, schedule = self.state, self.schedule
        self._start_clocks()
        if not state.metrics and schedule.validate_start:
            self._checkpoint([], validate=True)
        losses = []
        tasks = self._draw_tasks()
        while not self.is_finished:
            losses.append(self._update(next(tasks)))
            validate = (
                state.step % schedule.validate_every == 0 or state.step == schedule.pace.steps
            )
            if validate or state.step % schedule.pace.checkpoint_every == 0:
                self._checkpoint(losses, validate=validate)
                losses = []
            on_step(state.step)
        self._processes.once(self._write_log)
        return state.best or state.model.state_dict()

    def _start_clocks(self) -> None:
        """Let the log's times go on from its last entry."""
        last = self.state.metrics[-1] if self.state.metrics else {}
        self._started = time.monotonic() - last.get("seconds", 0)
        self._cpu_started = time.process_time() - last.get("cpu_seconds", 0)

    def _draw_tasks(self) -> Iterator[Sequence[T]]:
        """Yield the tasks of each remaining step."""
        steps: Any = range(self.state.step, self.schedule.pace.steps)
        draw: Any = self.objective.tasks
        if not self._job.workers:
            yield from map(draw, steps)
            return
        if "fork" not in multiprocessing.get_all_start_methods():
            raise TaskfitError("This system cannot fork a process. Leave --workers out.")
        yield from DataLoader(
            steps,
            batch_size=None,
            collate_fn=draw,
            num_workers=self._job.workers,
            multiprocessing_context="fork",
            generator=torch.Generator(),
        )

    def _update(self, tasks: Sequence[T]) -> float:
        """Take one step, and return the mean of its tasks' logged losses."""
        state, schedule = self.state, self.schedule
        state.optimiser.zero_grad()
        with mixed_precision(self._processes.mixed):
            losses = self._processes.map(self._add_gradient, list(enumerate(tasks)))
        self._processes.sum_gradients(state.model.parameters())
        torch.nn.utils.clip_grad_norm_(state.model.parameters(), schedule.pace.clip)
        for group in state.optimiser.param_groups:
            group["lr"] = schedule.share(state.step) * group["peak"]
        state.optimiser.step()
        state.step += 1
        self._check_finite(losses)
        return fmean(losses)

    def _add_gradient(self, numbered_task: tuple[int, T]) -> float:
        """Add one task's gradient to the model's, and return its logged loss."""
        number, task = numbered_task
        # Dropout and sampling draw from the global state, alike in whichever process they run.
        with torch.random.fork_rng():
            key = f"{self.schedule.seed} {self.state.step} {number}"
            torch.manual_seed(random.Random(key).getrandbits(63))
            term, logged_loss = self.objective.loss(task)
            torch.autograd.backward(term)
        return logged_loss.item()

    def _check_finite(self, losses: Sequence[float]) -> None:
        # A norm is not finite if any term is not, and is far quicker to check.
        norm = torch.nn.utils.get_total_norm(self.state.model.parameters()).item()
        if not torch.tensor([*losses, norm]).isfinite().all():
            raise TaskfitError(
                f"The loss is not finite at step {self.state.step}; the last checkpoint is kept. "
                "Lower the rates in the recipe, and start again with --restart."
            )

    def _checkpoint(self, losses: Sequence[float], *, validate: bool) -> None:
        """Add an entry to the metrics log, and save the state."""
        state = self.state
        entry: Entry = {"step": state.step, "loss": fmean(losses) if losses else None}
        if validate:
            entry |= self._validate()
        entry["seconds"] = round(time.monotonic() - self._started, 1)
        entry["cpu_seconds"] = round(time.process_time() - self._cpu_started, 1)
        state.metrics.append(entry)
        if validate and self.schedule.keep == "best" and self.best["step"] == state.step:
            state.best = {name: value.clone() for name, value in state.model.state_dict().items()}
        self._processes.once(lambda: state.save(self._output / _CHECKPOINT))
        self._processes.once(self._write_log)

    def _validate(self) -> Entry:
        with torch.no_grad(), mixed_precision(self._processes.mixed):
            figures = self.objective.validate()
        self._check_finite([figures.get("validation_loss", 0.0)])
        metric = figures.get("metric", "accuracy")
        percent = 100 * figures["accuracy"]
        log.info("Step %d: validation %s %.1f%%.", self.state.step, metric, percent)
        return figures

    def _list_validations(self) -> list[Entry]:
        return [entry for entry in self.state.metrics if "accuracy" in entry]

    def _is_out_of_patience(self) -> bool:
        validations = self._list_validations()
        if self.schedule.patience is None or not validations:
            return False
        since_best = len(validations) - 1 - validations.index(self.best)
        return since_best >= self.schedule.patience

    def _write_log(self) -> None:
        with atomic_file(self._output / "metrics.jsonl") as file:
            for entry in self.state.metrics:
                file.write(json.dumps(entry).encode() + b"\n")
