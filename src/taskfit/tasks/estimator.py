"""What `Classifier` and `Extractor` share: holding a task, saving it and pickling it."""

import inspect
import os
import tempfile
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from taskfit.errors import TaskfitError
from taskfit.old_names import PickledTask
from taskfit.runtimes.select import runtime_name
from taskfit.tasks.base import Task
from taskfit.tasks.kinds import read_task, restore_task
from taskfit.tasks.options import RecordT, check_options

TaskT = TypeVar("TaskT", bound=Task[Any])


class NotFittedError(TaskfitError, exceptions.NotFittedError):
    """An estimator was used before `fit`. It is caught as taskfit's error or as scikit-learn's."""


class TaskEstimator(BaseEstimator, ABC, Generic[TaskT]):
    """A scikit-learn estimator around a fitted `Task`.

    A pickle holds the estimator's public name, its options and the bytes of its saved task, so
    that it opens for as long as saved tasks do.
    """

    _task: TaskT

    @classmethod
    @abstractmethod
    def from_task(cls, task: TaskT) -> Self:
        """Return a fitted estimator with the options that `task` was made with."""

    @property
    def task_(self) -> TaskT:
        """The fitted task."""
        if "_task" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._apply_current_options(self._task)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the task to a folder, atomically. `load` opens it again.

        Args:
            path: A new or empty folder, or one that holds an earlier task.
        """
        self.task_.save(Path(path))

    def _apply_current_options(self, task: TaskT) -> TaskT:
        """Return the task under the options that may be changed without a new fit."""
        return task

    @abstractmethod
    def _convert_old_task(self, attributes: dict[str, Any]) -> TaskT:
        """Return the task that version 0.1.0 pickled with these attributes."""

    def _check_options(self, model: type[RecordT]) -> RecordT:
        return check_options(model, {name: getattr(self, name) for name in model.model_fields})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_task" in state:
            state["_task"] = _pack(self._task)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle lacks the options that were added after it was written.
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:
                setattr(self, name, parameter.default)
        vars(self).update(state)
        task = state.get("_task")
        if isinstance(task, PickledTask):
            self._task = self._convert_old_task(vars(task))
        elif task is not None:
            self._task = _unpack(task)


def _pack(task: Task[Any]) -> dict[str, Any]:
    """Return a task as built-in values: its files' bytes, and where it runs."""
    with tempfile.TemporaryDirectory() as folder:
        task.save(Path(folder))
        files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
    bundled = None if task.bundled_backbone is None else str(task.bundled_backbone)
    return {"files": files, "device": task.device, "runtime": task.runtime, "bundled": bundled}


def _unpack(packed: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in packed["files"].items():
            Path(folder, name).write_bytes(data)
        saved = read_task(Path(folder))
    saved = replace(saved, folder="in this pickle", bundled_backbone=packed["bundled"])
    return restore_task(saved, packed["device"], runtime_name(packed["runtime"]))
