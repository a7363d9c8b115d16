"""The table of the kinds of task, and opening a saved task of any kind.

The table names each class as a string, so that a kind is imported only when it is used, and
reading a spec never waits for torch.
"""

import operator
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from taskfit.runtimes.select import ONNX_RUNTIMES, RuntimeName
from taskfit.storage.store import Store
from taskfit.tasks.locate import SavedTask, backbone_beside
from taskfit.tasks.schema import TASKS, TaskSpec

if TYPE_CHECKING:
    from taskfit.tasks.base import Task


@dataclass(frozen=True)
class Kind:
    """The classes of one kind of task, each as `module:name`."""

    spec: str
    task: str
    estimator: str


KINDS = {
    "classifier": Kind(
        spec="taskfit.classify.spec:ClassifierSpec",
        task="taskfit.classify.task:ClassifierTask",
        estimator="taskfit:Classifier",
    ),
    "question": Kind(
        spec="taskfit.classify.questions.spec:QuestionSpec",
        task="taskfit.classify.questions.task:QuestionTask",
        estimator="taskfit:Classifier",
    ),
    "extractor": Kind(
        spec="taskfit.extract.generative.spec:GenerativeSpec",
        task="taskfit.extract.generative.task:GenerativeTask",
        estimator="taskfit:Extractor",
    ),
    "spans": Kind(
        spec="taskfit.extract.spans.spec:SpanSpec",
        task="taskfit.extract.spans.task:SpanTask",
        estimator="taskfit:Extractor",
    ),
}
"""By the key `task` of task.json."""


def read_spec(folder: Path) -> TaskSpec:
    """Return the checked description of a saved task, without importing torch."""
    return _reading_store().describe(folder)


def read_task(folder: Path) -> SavedTask[TaskSpec]:
    """Return the contents of a task's folder."""
    spec, tensors = _reading_store().load_arrays(folder)
    bundled = backbone_beside(folder, spec.backbone)
    return SavedTask(str(folder), spec, tensors, None if bundled is None else str(bundled))


def restore_task(
    saved: SavedTask[TaskSpec], device: str | None, runtime: RuntimeName = "torch"
) -> "Task[Any]":
    """Return the task, ready to predict. One that cannot use `runtime` runs on torch."""
    if runtime in ONNX_RUNTIMES and "onnx_runtime" not in saved.spec.capabilities:
        runtime = "torch"
    task_class: type[Task[Any]] = resolve_name(KINDS[saved.spec.task].task)
    return task_class.restore(saved, device, runtime)


def open_task(folder: Path, device: str | None, runtime: RuntimeName = "torch") -> "Task[Any]":
    """Read a task's folder, and return the task, ready to predict."""
    return restore_task(read_task(folder), device, runtime)


def _reading_store() -> Store[TaskSpec]:
    """Return a store that takes the task.json of any kind."""
    specs = [resolve_name(kind.spec) for kind in KINDS.values()]
    return replace(TASKS, record=reduce(operator.or_, specs))
