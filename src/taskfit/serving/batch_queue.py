"""Queues with their own workers, so that slow work of one kind cannot hold up another."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, final

import torch

from taskfit.serving.errors import HttpError

Work = Callable[[list[Any]], Sequence[Any]]
"""Items -> a result for each."""


@dataclass(eq=False)
class _Job:
    work: Work
    items: Sequence[Any]
    taken: int = 0
    results: dict[int, Any] = field(default_factory=dict)
    future: Future[list[Any]] = field(default_factory=Future)


_Batch = dict[_Job, range]


@final
class BatchQueue:
    """Waiting jobs with the same `work` run as one batch of up to `batch` items.

    A longer job goes to the back after each batch. Past `room` unfinished items, jobs are refused.
    The `workers` share `threads` of torch's.
    """

    def __init__(
        self, name: str, batch: int, room: int, workers: int = 1, threads: int = 1
    ) -> None:
        self._name, self._batch, self._room = name, batch, room
        self._waiting: list[_Job] = []
        self._unfinished, self._idle, self._open = 0, 0, True
        self._changed = threading.Condition()
        share = (max(threads // workers, 1),)
        self._workers = [
            threading.Thread(None, self._serve, args=share, daemon=True) for _ in range(workers)
        ]
        for worker in self._workers:
            worker.start()

    def submit(
        self, work: Work, items: Sequence[Any], *, always: bool = False
    ) -> Future[list[Any]]:
        """`always`: for the server's own work, which is bounded in other ways."""
        job = _Job(work, items)
        job.future.set_running_or_notify_cancel()  # What is accepted is finished.
        with self._changed:
            if not self._open:
                raise HttpError(503, "The server is stopping. Try again when it is back.")
            if self._unfinished + len(items) > self._room and not always:
                raise HttpError(429, f"The queue for {self._name} is full. Try again shortly.")
            if not items:
                job.future.set_result([])
                return job.future
            self._waiting.append(job)
            self._unfinished += len(items)
            self._changed.notify_all()
        return job.future

    def close(self) -> None:
        """Returns when every accepted job is done."""
        with self._changed:
            self._open = False
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _serve(self, threads: int) -> None:
        torch.get_num_threads()  # Else torch would overwrite this thread's number at first use.
        torch.set_num_threads(threads)
        while batch := self._next():
            self._run(batch)

    def _next(self) -> _Batch:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._waiting or not self._open)
            alike = [job for job in self._waiting if job.work == self._waiting[0].work]
            left = sum(len(job.items) - job.taken for job in alike)
            room, batch = min(self._batch, math.ceil(left / self._idle)), {}
            self._idle -= 1
            for job in alike:
                if part := range(job.taken, min(job.taken + room, len(job.items))):
                    batch[job], job.taken, room = part, part.stop, room - len(part)
                    self._waiting.remove(job)
                    self._waiting += [job] * (job.taken < len(job.items))
            return batch

    def _run(self, batch: _Batch) -> None:
        places = [(job, place) for job, part in batch.items() for place in part]
        failure = None
        try:
            results = places[0][0].work([job.items[place] for job, place in places])
            for (job, place), result in zip(places, results, strict=True):
                job.results[place] = result
        except Exception as error:
            if len(batch) > 1:  # One job's fault is not the others'.
                for job, part in batch.items():
                    self._run({job: part})
                return
            failure = error
        with self._changed:
            self._unfinished -= len(places)
            for job in (job for job in batch if not job.future.done()):
                if failure is not None:
                    job.future.set_exception(failure)
                elif len(job.results) == len(job.items):
                    job.future.set_result([job.results[n] for n in range(len(job.items))])
