"""Workers on a Dask cluster. The tasks travel to them; each loads the backbone for itself, once."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, final

import torch
from distributed import Client, KilledWorker

from taskfit.classify.task import ClassifierTask
from taskfit.errors import TaskfitError, first_line
from taskfit.extract.generative.task import ExtractorTask
from taskfit.loading import restore
from taskfit.runtimes.select import RuntimeName, runtime_name
from taskfit.tasks.schema import ClassifierSpec, ExtractorSpec
from taskfit.workflows.predict import Texts
from taskfit.workflows.together import Answered, answer_together

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 20


@final
class Cluster:
    def __init__(self, client: Any, tasks: Any, threads: int | None) -> None:
        self._client, self._tasks, self._threads = client, tasks, threads

    @property
    def ahead(self) -> int:
        """Asked anew each time, because workers come and go."""
        return 2 * max(int(sum(self._client.nthreads().values())), 1)

    def submit(self, texts: Texts) -> Callable[[], Answered]:
        job = self._client.submit(_answer, self._tasks, _Opaque(texts), self._threads, pure=False)
        return lambda: self._result(job)

    def _result(self, job: Any) -> Answered:
        try:
            answered: Answered = job.result()
        except TaskfitError as error:
            raise TaskfitError(f"On a worker: {error}") from error
        except Exception as error:  # A worker may raise anything, and Dask has no one error.
            cause = (
                "its workers kept dying" if isinstance(error, KilledWorker) else first_line(error)
            )
            raise TaskfitError(
                f"The cluster could not finish a part ({cause}). Check that the scheduler runs, "
                "and that each machine has this taskfit and enough memory."
            ) from error
        return answered


@contextmanager
def connect(
    address: str,
    stored: Sequence[tuple[Path, ClassifierSpec | ExtractorSpec, Mapping[str, torch.Tensor]]],
    device: str | None,
    runtime: RuntimeName,
    threads: int | None,
) -> Iterator[Cluster]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise TaskfitError(
            f"Cannot reach a Dask scheduler at {address} ({first_line(error)}). Give --cluster "
            "the address that `dask scheduler` prints."
        ) from error
    with client:
        if not client.nthreads():
            log.warning("The cluster has no workers yet. Waiting for one.")
        # Submitted and not scattered, so that Dask can make them again when a worker dies.
        yield Cluster(client, client.submit(_open, _Opaque(stored), device, runtime), threads)


@final
class _Opaque:
    """Dask would search a list for references to other jobs, item by item."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _open(
    stored: _Opaque, device: str | None, runtime: str
) -> list[ClassifierTask | ExtractorTask]:
    return [restore(f, r, tensors, device, runtime_name(runtime)) for f, r, tensors in stored.value]


def _answer(
    tasks: Sequence[ClassifierTask | ExtractorTask], texts: _Opaque, threads: int | None
) -> Answered:
    if threads is not None:
        torch.set_num_threads(threads)
    return answer_together(tasks, texts.value)
