"""The tasks that a server holds, and the queues on which it predicts and fits."""

import io
import logging
import tempfile
import threading
import zipfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, final

import torch

from taskfit import limits
from taskfit.errors import TaskfitError, brief, suggestion
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.loading import shipped_backbones
from taskfit.labelling.errors import NotFound, writing_to_disk
from taskfit.labelling.workspace import EXAMPLES, TASK, Document, Workspace
from taskfit.model import language
from taskfit.model.fit import TaskFitter
from taskfit.model.kinds import MODELS
from taskfit.model.locate import find_tasks, read_spec
from taskfit.model.options import SIZES, FitOptions, check_options
from taskfit.model.task import Task, predict_pairs
from taskfit.runtimes.select import RuntimeName
from taskfit.serving.batch_queue import BatchQueue
from taskfit.serving.errors import HttpError
from taskfit.serving.prediction_queue import PredictionQueue
from taskfit.serving.schemas import Definition, TaskDescription
from taskfit.text.names import Columns
from taskfit.text.predictions import Prediction
from taskfit.workflows.discover import Category, find_categories

if TYPE_CHECKING:
    from taskfit.teaching.server import ChatServer

log = logging.getLogger(__name__)

T = TypeVar("T")

_CLASSIFICATION_TOKENS = 4_096
"""In a batch: about half a second on one core."""
_EXTRACTION_TOKENS = 1_024
_MOST_WORKERS = 4
"""More would mostly wait for Python's lock."""


@dataclass(frozen=True, eq=False)
class ServedTask:
    """A task under its name. One that was named on the command line is `read_only`."""

    name: str
    task: Task
    read_only: bool = False

    def describe(self, **more: Any) -> TaskDescription:
        """Return what a client is told of the task."""
        described = self.task.spec.describe() | more
        return TaskDescription(name=self.name, read_only=self.read_only, **described)


@final
class Service:
    """Holds the tasks. Classification, extraction, fitting and sheets each have their own queue.

    Args:
        folders: The read-only tasks.
        workspace: Where the tasks that clients make are kept. Without one, they can make none.
        device: A torch device.
        models: The `generator` or `backbone` of new classifiers.
        runtime: What predicts, for the tasks that can use it.
        llm: What the page may ask to answer some rows.
    """

    def __init__(
        self,
        folders: Sequence[Path],
        workspace: Path | None,
        device: str | None,
        models: Mapping[str, str | None],
        runtime: RuntimeName = "torch",
        llm: "ChatServer | None" = None,
    ) -> None:
        self.llm = llm
        self._device = device
        self._models = models
        self._runtime = runtime
        self._workspace = None if workspace is None else Workspace(workspace)
        self._tasks: dict[str, ServedTask] = {}
        self._lock = threading.Lock()
        self.is_closed = False
        self._open_tasks(folders)

        threads = torch.get_num_threads()
        classifying = PredictionQueue(
            "classification",
            predict_pairs,
            batch_tokens=_CLASSIFICATION_TOKENS,
            # Small batches gain more from running side by side than from sharing their products.
            workers=min(threads, _MOST_WORKERS),
            threads=threads,
        )
        extracting = PredictionQueue(
            "extraction", predict_pairs, batch_tokens=_EXTRACTION_TOKENS, workers=1, threads=threads
        )
        self._predicting = {"classification": classifying, "extraction": extracting}
        self._changes: BatchQueue[Callable[[], Any], Any] = BatchQueue(
            "fitting", _run_changes, batch_size=1, capacity=limits.QUEUED_FITS, threads=threads
        )
        self._sheet_steps: BatchQueue[Callable[[], Any], Any] = BatchQueue(
            "sheets", _run_changes, batch_size=1, capacity=0, threads=threads
        )

    @property
    def writable(self) -> bool:
        return self._workspace is not None

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            raise HttpError(
                HTTPStatus.FORBIDDEN, "This server is read-only. Start it with --workspace DIR."
            )
        return self._workspace

    @property
    def tasks(self) -> dict[str, ServedTask]:
        """The tasks at this moment, sorted by name."""
        with self._lock:
            return dict(sorted(self._tasks.items()))

    def find(self, name: str) -> ServedTask:
        """Return the task of this name, or raise 404."""
        served = self._tasks.get(name)
        if served is None:
            hint = suggestion(name, self.tasks)
            raise NotFound(f"There is no task {brief(name)}.{hint}")
        return served

    def check_changeable(self, name: str) -> None:
        """Refuse a name under which a client may not make, change or remove a task."""
        self.workspace.check_name(name)
        served = self._tasks.get(name)
        if served is not None and served.read_only:
            raise HttpError(
                HTTPStatus.FORBIDDEN,
                f"{name!r} was named at start-up and is read-only. Use another name.",
            )

    def predict(self, task: Task, texts: Sequence[str]) -> Future[list[list[Prediction]]]:
        """Queue the texts, and return the future of each one's predictions."""
        return self._predicting[task.spec.outputs[0].work].submit(task, texts)

    def queue_change(
        self, change: Callable[[], T], *, even_if_full: bool = False
    ) -> Future[list[T]]:
        """Queue a fit or a removal. They run one at a time, in order.

        The future's list holds what `change` returns.
        """
        return self._changes.submit([change], even_if_full=even_if_full)

    def queue_sheet_step(self, step: Callable[[], Any]) -> Future[list[Any]]:
        """Queue a moment's work for a sheet. Each sheet queues one step at a time."""
        return self._sheet_steps.submit([step], even_if_full=True)

    def find_categories(self, texts: Sequence[str], count: int | None) -> list[Category]:
        """Return the categories that the texts fall into, as new classifiers would read them."""
        generator, backbone = self._models.get("generator"), self._models.get("backbone")
        if generator in (None, *SIZES) and backbone is None:
            generator = MODELS["categories"].choose(generator, has_examples=True)
            encoder = ExampleGenerator.open(generator, device=self._device).encoder
            if language.is_unreadable(encoder, texts):
                generator = language.MULTILINGUAL_GENERATOR
        return find_categories(
            texts, count=count, generator=generator, backbone=backbone, device=self._device
        )

    def fitter(
        self, definition: Definition, columns: Columns | None = None, *, size: str | None = None
    ) -> TaskFitter:
        """Return what fits the definition, with a model of this `size` unless the server has one.

        A generator that the server was given by name is for categories, and a backbone for labels.
        """
        outputs, models = definition.outputs(), self._models
        generator = models.get("generator")
        is_for_any = generator in SIZES
        is_unsuited = definition.fields or (generator and definition.asks_question)
        if not any(models.values()) or (is_unsuited and not is_for_any):
            models = {"generator": size}
        options = check_options(FitOptions, {**models, "free_text": definition.free_text})
        return TaskFitter(
            outputs, options, columns=columns, device=self._device, runtime=self._runtime
        )

    def fit(self, definition: Definition) -> Task:
        """Return a new task, which is not served until it is stored."""
        return warm_up(self.fitter(definition).fit(definition.rows()).task)

    def open_brought(self, folder: Path) -> Task:
        """Open a task that a client has sent. It must not make this server fetch another model."""
        allowed = {*shipped_backbones(), self._models.get("backbone")}
        for head in read_spec(folder).heads:
            if head.backbone.name not in allowed:
                raise TaskfitError(
                    f"The task needs the model {brief(head.backbone.name)}, which this server does "
                    "not use. Run it with taskfit predict."
                )
        return self._open(folder)

    def store(self, name: str, task: Task, definition: Definition) -> ServedTask:
        """Save a task with its definition, and then serve it in place of any earlier one."""
        self.workspace.replace_task(name, task.save, definition)
        served = ServedTask(name, task)
        with self._lock:
            self._tasks[name] = served
        return served

    def read_definition(self, name: str) -> Definition | None:
        """Return what a stored task was fitted from."""
        return self.workspace.read(name, EXAMPLES, Definition.model_validate, {2: _keep_unclean})

    def remove(self, name: str) -> None:
        """Remove all that the workspace holds under a name."""
        if name not in self.workspace.names():
            raise NotFound(f"There is no task {brief(name)}.")
        self.workspace.remove(name)
        with self._lock:
            self._tasks.pop(name, None)

    def close(self) -> None:
        """Drop the work that has not started, wait for the rest, and unlock the workspace."""
        self.is_closed = True
        self._sheet_steps.close()
        for queue in self._predicting.values():
            queue.close()
        self._changes.close()
        if self._workspace is not None:
            self._workspace.close()

    def _open_tasks(self, folders: Sequence[Path]) -> None:
        stored_names = self._workspace.names() if self._workspace else []
        for given, location in ((path, each) for path in folders for each in find_tasks([path])):
            name = location.name
            if name in stored_names:
                raise TaskfitError(
                    f"The workspace has a task named {name!r}, and so has {given}. The workspace's "
                    f"own is served anyway, so leave {given} out, or use another workspace."
                )
            if name in self._tasks:
                raise TaskfitError(f"Two tasks are named {name!r}. Serve {given} by itself.")
            self._tasks[name] = ServedTask(name, self._open(location.folder), read_only=True)
        for name in stored_names:
            folder = self.workspace.path(name, TASK)
            if not folder.exists():  # A sheet that has not been fitted yet.
                continue
            try:
                self._tasks[name] = ServedTask(name, self._open(folder))
            except TaskfitError as error:  # It must not keep the others from being served.
                log.error("%s is not served. %s", name, error)

    def _open(self, folder: Path) -> Task:
        return warm_up(Task.open(folder, self._device, self._runtime))


def zip_tasks(tasks: Mapping[str, Task]) -> bytes:
    """Return a zip with a folder for each task, saved anew so that nothing else gets in."""
    archive = io.BytesIO()
    with writing_to_disk(), zipfile.ZipFile(archive, "w") as files:
        for name, task in tasks.items():
            with tempfile.TemporaryDirectory() as scratch:
                task.save(Path(scratch))
                for path in sorted(Path(scratch).iterdir()):
                    files.write(path, f"{name}/{path.name}")
    return archive.getvalue()


def _keep_unclean(definition: Document) -> Document:
    """Up to version 2, a classifier's texts were cleaned only on request."""
    return {"clean": False} | definition if definition.get("fields") is None else definition


def _run_changes(changes: Sequence[Callable[[], Any]]) -> list[Any]:
    return [change() for change in changes]


def warm_up(task: Task) -> Task:
    """Make the task's ONNX session, which takes seconds that no request should wait for."""
    if task.runtime != "torch":
        task.predict(["a"])
    return task
