"""What every training method is given, and what it reports."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taskfit.training.distributed import Processes

Entry = dict[str, Any]
"""A line of the metrics log. One with a validation holds `accuracy`."""
OnStep = Callable[[int], object]
Progress = Callable[[str, int, int], AbstractContextManager[OnStep]]
"""(title, steps, steps done) -> a context that gives the function to call after each step."""


def hide_progress(title: str, steps: int, done: int) -> AbstractContextManager[OnStep]:
    """Show nothing: the default `Progress`."""
    return nullcontext(lambda step: None)


@dataclass(frozen=True)
class Job:
    """Where and how a recipe is run.

    Attributes:
        data: The folder that holds the sets.
        output: The folder to train into.
        restart: Start again, instead of resuming from a checkpoint in `output`.
        grid: Train each point of the recipe's `grid` table, and keep the best.
        workers: The processes that prepare the coming steps' tasks. With none, the run does.
    """

    data: Path
    output: Path
    processes: Processes
    restart: bool = False
    grid: bool = False
    workers: int = 0
    progress: Progress = hide_progress


@dataclass(frozen=True)
class Outcome:
    """How a run ended.

    Attributes:
        best: The validation of the weights that were saved.
        steps: The number of steps that were run.
        folder: After a grid search, the subfolder of the best point.
    """

    best: Entry
    steps: int
    folder: str | None = None
