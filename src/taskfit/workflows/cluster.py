"""Workers on a Dask cluster. The tasks travel to them; each loads the backbone for itself, once."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar, final

from distributed import Client, KilledWorker

from taskfit.errors import TaskfitError, first_line
from taskfit.model.locate import SavedTask
from taskfit.model.task import PredictionsByTask, Task, predict_together
from taskfit.model.threads import limit_threads
from taskfit.runtimes.select import RuntimeName, runtime_name
from taskfit.workflows.parts import TextsByTask

log = logging.getLogger(__name__)

T = TypeVar("T")

_CONNECT_SECONDS = 20
_PARTS_PER_THREAD = 2


@final
class Cluster:
    """Sends each part to a worker. `tasks` is the Dask future of the opened tasks."""

    def __init__(self, client: Any, tasks: Any, threads: int | None) -> None:
        self._client = client
        self._tasks = tasks
        self._threads = threads

    @property
    def parts_ahead(self) -> int:
        """Enough parts to keep every worker busy. Workers come and go, so it is asked anew."""
        with _explaining_faults():
            threads = int(sum(self._client.nthreads().values()))
        return _PARTS_PER_THREAD * max(threads, 1)

    def submit(self, texts_by_task: TextsByTask) -> Callable[[], PredictionsByTask]:
        with _explaining_faults():
            job = self._client.submit(
                _predict_on_worker, self._tasks, _Opaque(texts_by_task), self._threads, pure=False
            )

        def wait() -> PredictionsByTask:
            with _explaining_faults():
                predictions: PredictionsByTask = job.result()
            return predictions

        return wait


@contextmanager
def connect(
    address: str,
    saved_tasks: Sequence[SavedTask],
    *,
    device: str | None,
    runtime: RuntimeName,
    threads: int | None,
) -> Iterator[Cluster]:
    """Connect to a scheduler, and have its workers open the tasks."""
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise TaskfitError(
            f"Cannot reach a Dask scheduler at {address} ({first_line(error)}). Give --cluster "
            "the address that `dask scheduler` prints."
        ) from error
    with client:
        with _explaining_faults():
            if not client.nthreads():
                log.warning("The cluster has no workers yet. Waiting for one.")
            # Submitted and not scattered, so that Dask can make them again when a worker dies.
            tasks = client.submit(_open_on_worker, _Opaque(saved_tasks), device, runtime)
        yield Cluster(client, tasks, threads)


@contextmanager
def _explaining_faults() -> Iterator[None]:
    """Turn whatever a call to the cluster raises into a TaskfitError."""
    try:
        yield
    except TaskfitError as error:
        raise TaskfitError(f"On a worker: {error}") from error
    except Exception as error:  # A worker may raise anything, and Dask has no one error.
        cause = "its workers kept dying" if isinstance(error, KilledWorker) else first_line(error)
        raise TaskfitError(
            f"The cluster could not finish a part ({cause}). Check that the scheduler runs, and "
            "that each machine has this taskfit and enough memory."
        ) from error


@final
class _Opaque(Generic[T]):
    """Hides a value from Dask, which would search a list for other jobs, item by item."""

    def __init__(self, value: T) -> None:
        self.value = value


def _open_on_worker(
    saved_tasks: _Opaque[Sequence[SavedTask]], device: str | None, runtime: str
) -> list[Task]:
    return [Task.restore(saved, device, runtime_name(runtime)) for saved in saved_tasks.value]


def _predict_on_worker(
    tasks: Sequence[Task], texts_by_task: _Opaque[TextsByTask], threads: int | None
) -> PredictionsByTask:
    limit_threads(threads)
    return predict_together(tasks, texts_by_task.value)
