"""The tasks that a server holds, and the lanes on which it predicts and fits."""

import io
import logging
import tempfile
import threading
import zipfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, final

import torch

from taskfit.classify.fit import fit_classifier
from taskfit.classify.spec import ClassifierOptions
from taskfit.errors import TaskfitError, brief, suggestion
from taskfit.extract.fit import fit_extractor
from taskfit.extract.spec import ExtractorOptions
from taskfit.runtimes.select import RuntimeName
from taskfit.serving.batch_queue import BatchQueue
from taskfit.serving.errors import HttpError
from taskfit.serving.schemas import Definition
from taskfit.serving.workspace import EXAMPLES, TASK, Workspace
from taskfit.tasks.base import Task
from taskfit.tasks.kinds import open_task
from taskfit.tasks.locate import find_tasks
from taskfit.tasks.options import check_options
from taskfit.text.names import Columns
from taskfit.text.predictions import Prediction
from taskfit.workflows.together import predict_pairs

log = logging.getLogger(__name__)

_MOST_WORKERS = 4
"""More would mostly wait for Python's lock."""


@dataclass(frozen=True, eq=False)
class Served:
    """`fixed`: it was named on the command line, and cannot be changed."""

    name: str
    task: Task[Any]
    fixed: bool

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "read_only": self.fixed} | self.task.spec.describe()

    def zipped(self) -> bytes:
        """Saved anew from memory, so that nothing else of the workspace can get in."""
        archive = io.BytesIO()
        with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(archive, "w") as files:
            self.task.save(Path(scratch))
            for path in sorted(Path(scratch).iterdir()):
                files.write(path, f"{self.name}/{path.name}")
        return archive.getvalue()


def _warmed(task: Task[Any]) -> Task[Any]:
    """Making an ONNX session takes seconds, which no request should wait for."""
    if task.runtime != "torch":
        task.predict(["a"])
    return task


@final
class Service:
    """Fits and removals run on the fitting lane, one at a time and in order."""

    def __init__(
        self,
        folders: Sequence[Path],
        workspace: Path | None,
        device: str | None,
        models: Mapping[str, str | None],
        runtime: RuntimeName = "torch",
    ) -> None:
        self._device, self._models, self._runtime = device, models, runtime
        self._workspace = None if workspace is None else Workspace(workspace)
        self._tasks: dict[str, Served] = {}
        self._changing = threading.Lock()
        stored = self._workspace.names() if self._workspace else []
        for place in find_tasks(folders):
            if (name := place.name) in (*self._tasks, *stored):
                raise TaskfitError(f"Two tasks are named {name!r}. Rename {place.folder}.")
            self._tasks[name] = Served(name, self._open(place.folder), fixed=True)
        for name in stored:
            self._reopen(name)
        threads = torch.get_num_threads()
        # Small batches gain more from running side by side than from sharing their products.
        workers = min(threads, _MOST_WORKERS)
        self._classifying = BatchQueue("classification", 128, 10_000, workers, threads)
        self._extracting = BatchQueue("extraction", 32, 2_000, threads=threads)
        self._fitting = BatchQueue("fitting", 1, 8, threads=threads)

    @property
    def writable(self) -> bool:
        return self._workspace is not None

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            raise HttpError(403, "This server is read-only. Start it with --workspace DIR.")
        return self._workspace

    @property
    def tasks(self) -> dict[str, Served]:
        with self._changing:
            return dict(sorted(self._tasks.items()))

    def task(self, name: str) -> Served:
        if (served := self._tasks.get(name)) is None:
            raise HttpError(404, f"There is no task {brief(name)}.{suggestion(name, self.tasks)}")
        return served

    def predict(self, served: Served, texts: Sequence[str]) -> Future[list[list[Prediction]]]:
        return self.lane(served).submit(predict_pairs, [(served.task, text) for text in texts])

    def lane(self, served: Served) -> BatchQueue:
        return self._extracting if served.task.spec.field_names else self._classifying

    def check_free(self, name: str) -> None:
        """Whether a client may make, change or remove a task of this name."""
        self.workspace.path(name)
        if name in self._tasks and self._tasks[name].fixed:
            raise HttpError(
                403, f"{name!r} was named at start-up and is read-only. Use another name."
            )

    def in_turn(self, change: Callable[[], Any], *, always: bool = False) -> Future[list[Any]]:
        return self._fitting.submit(lambda _: [change()], [None], always=always)

    def fit(self, name: str, definition: Definition, columns: Columns | None = None) -> Served:
        """Call it `in_turn`. Predictions use the earlier task until this one is on the disk."""
        texts = [example.text for example in definition.examples]
        task: Task[Any]
        if definition.fields is None:
            task = fit_classifier(
                texts,
                [example.label for example in definition.examples],
                check_options(
                    ClassifierOptions, {**self._models, **definition.labelling_options()}
                ),
                declared=definition.labels,
                columns=columns,
                device=self._device,
                runtime=self._runtime,
            ).task
        else:
            task = fit_extractor(
                definition.fields,
                texts,
                [example.values for example in definition.examples],
                ExtractorOptions(free_text=definition.free_text),
                columns=columns,
                device=self._device,
                runtime=self._runtime,
            )
        _warmed(task).save(self.workspace.path(name, TASK))
        self.workspace.write(name, EXAMPLES, definition)
        with self._changing:
            self._tasks[name] = served = Served(name, task, fixed=False)
        return served

    def remove(self, name: str) -> None:
        """Call it `in_turn`."""
        if name not in self.workspace.names():
            raise HttpError(404, f"There is no task {brief(name)}.")
        self.workspace.remove(name)
        with self._changing:
            self._tasks.pop(name, None)

    def close(self) -> None:
        for lane in (self._fitting, self._classifying, self._extracting):
            lane.close()
        if self._workspace is not None:
            self._workspace.close()

    def _open(self, folder: Path) -> Task[Any]:
        return _warmed(open_task(folder, self._device, self._runtime))

    def _reopen(self, name: str) -> None:
        """One task that cannot be opened must not keep the others from being served."""
        try:
            if (folder := self.workspace.path(name, TASK)).exists():
                self._tasks[name] = Served(name, self._open(folder), False)
        except TaskfitError as error:
            log.error("%s is not served. %s", name, error)
