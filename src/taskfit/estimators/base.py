"""What `Classifier` and `Extractor` share: holding a task, saving it and pickling it."""

import inspect
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from taskfit.arrays import to_array
from taskfit.errors import TaskfitError
from taskfit.model.locate import SavedTask, read_task
from taskfit.model.options import FitOptions, check_options
from taskfit.model.outputs.base import Output
from taskfit.model.spec import TaskSpec
from taskfit.model.task import Task
from taskfit.model.upgrades import split_into_outputs
from taskfit.old_names import PickledTask
from taskfit.runtimes.policy import Policy, state_policy
from taskfit.runtimes.select import RuntimeName, runtime_name
from taskfit.schema import Record

if TYPE_CHECKING:
    from taskfit.model.fit import TaskFitter

_IN_A_PICKLE = "in this pickle"


class NotFittedError(TaskfitError, exceptions.NotFittedError):
    """An estimator was used before `fit`. It is caught as taskfit's error or as scikit-learn's."""


class TaskEstimator(BaseEstimator, ABC):
    """A scikit-learn estimator around a fitted `Task`.

    A pickle holds the estimator's public name, its options and the bytes of its saved task, so
    that it opens for as long as saved tasks do.
    """

    _task: Task
    device: str | None
    runtime: RuntimeName

    @classmethod
    @abstractmethod
    def from_task(cls, task: Task) -> Self:
        """Return a fitted estimator with the options that `task` was made with."""

    @property
    def task_(self) -> Task:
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

    def _apply_current_options(self, task: Task) -> Task:
        """Return the task under the options that may be changed without a new fit."""
        spec = task.spec
        for output in spec.outputs:
            if output.cutoff and getattr(self, output.cutoff) != getattr(output, output.cutoff):
                spec = spec.with_cutoff(output.cutoff, getattr(self, output.cutoff))
        if spec is task.spec and self.runtime == task.runtime:
            return task
        return task.with_settings(spec, runtime_name(self.runtime))

    def _parameters_for(self, model: type[Record]) -> dict[str, Any]:
        """Return the estimator's parameters that are keys of `model`."""
        return {name: value for name, value in vars(self).items() if name in model.model_fields}

    def _fitter(self, outputs: Sequence[Output]) -> "TaskFitter":
        # Not at the top, so that a task that is only loaded does not wait for torch.
        from taskfit.model.fit import TaskFitter

        state_policy(Policy.WHEN_IT_PAYS)
        options = check_options(FitOptions, self._parameters_for(FitOptions))
        return TaskFitter(outputs, options, device=self.device, runtime=runtime_name(self.runtime))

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
        self.__dict__.update(state)
        task = state.get("_task")
        if isinstance(task, PickledTask):
            self._task = _convert_pickled_task(vars(task))
        elif task is not None:
            self._task = _unpack(task)


def _pack(task: Task) -> dict[str, Any]:
    """Return a task as built-in values: its files' bytes, and where it runs."""
    with tempfile.TemporaryDirectory() as folder:
        task.save(Path(folder))
        files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
    copy = task.head.bundled_backbone
    where = {"device": task.head.device, "runtime": task.runtime, "bundled": copy and str(copy)}
    return {"files": files, **where}


def _unpack(packed: dict[str, Any]) -> Task:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in packed["files"].items():
            Path(folder, name).write_bytes(data)
        saved = read_task(Path(folder))
    saved = replace(saved, folder=_IN_A_PICKLE, bundle=_find_bundle(packed["bundled"]))
    return Task.restore(saved, packed["device"], runtime_name(packed["runtime"]))


def _convert_pickled_task(old: dict[str, Any]) -> Task:
    """Return the task that the first release pickled with these attributes."""
    from taskfit.model.free_text.head import pack_adapters

    tensors = pack_adapters([adapter for adapter in old.get("adapters", ()) if adapter])
    named = {"head.weight": "weight", "head.floor": "floor", "examples": "examples"}
    tensors |= {name: to_array(old[key]) for name, key in named.items() if old.get(key) is not None}
    if old.get("adapter"):
        tensors |= {f"adapter.{name}": to_array(t) for name, t in old["adapter"].tensors.items()}
    spec = TaskSpec.model_validate(split_into_outputs(old["record"]))
    saved = SavedTask(_IN_A_PICKLE, spec, tensors, _find_bundle(old.get("copy")))
    return Task.restore(saved, old["device"], old.get("runtime", "torch"))


def _find_bundle(backbone: str | Path | None) -> str | None:
    return None if backbone is None else str(Path(backbone).parents[1])
