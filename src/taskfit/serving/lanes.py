"""Queues with one worker each, so that slow work of one kind cannot hold up another."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, final

from taskfit.serving.refusals import Refusal

Work = Callable[[list[Any]], Sequence[Any]]
"""Items -> a result for each."""


@dataclass(eq=False)
class _Job:
    work: Work
    items: Sequence[Any]
    results: list[Any] = field(default_factory=list)
    future: Future[list[Any]] = field(default_factory=Future)

    @property
    def left(self) -> Sequence[Any]:
        return self.items[len(self.results) :]


@final
class Lane:
    """Waiting jobs with the same `work` run as one batch of up to `batch` items.

    A longer job goes to the back after each batch. Beyond `room` waiting items, jobs are refused.
    """

    def __init__(self, name: str, batch: int, room: int) -> None:
        self._name, self._batch, self._room = name, batch, room
        self._jobs: list[_Job] = []
        self._open = True
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._serve, name=f"taskfit-{name}", daemon=True)
        self._thread.start()

    def submit(
        self, work: Work, items: Sequence[Any], *, always: bool = False
    ) -> Future[list[Any]]:
        """`always`: for the server's own work, which is bounded in other ways."""
        job = _Job(work, items)
        job.future.set_running_or_notify_cancel()  # What is accepted is finished.
        with self._changed:
            if not self._open:
                raise Refusal(503, "The server is stopping. Try again when it is back.")
            waiting = sum(len(other.items) - len(other.results) for other in self._jobs)
            if waiting + len(items) > self._room and not always:
                raise Refusal(429, f"The queue for {self._name} is full. Try again shortly.")
            self._jobs.append(job)
            self._changed.notify()
        return job.future

    def close(self) -> None:
        """Returns when every accepted job is done."""
        with self._changed:
            self._open = False
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        while parts := self._next():
            self._run(parts)

    def _next(self) -> dict[_Job, Sequence[Any]]:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or not self._open)
            parts, room = {}, self._batch
            for job in self._jobs:
                if room and job.work == self._jobs[0].work:
                    parts[job] = job.left[:room]
                    room -= len(parts[job])
            return parts

    def _run(self, parts: dict[_Job, Sequence[Any]]) -> None:
        failure = None
        try:
            results = iter(next(iter(parts)).work([i for part in parts.values() for i in part]))
        except Exception as error:
            if len(parts) > 1:  # One job's fault is not the others'.
                for job, part in parts.items():
                    self._run({job: part})
                return
            failure = error
        with self._changed:
            for job, part in parts.items():
                self._jobs.remove(job)
                if failure is not None:
                    job.future.set_exception(failure)
                    continue
                job.results += [next(results) for _ in part]
                if job.left:
                    self._jobs.append(job)
                else:
                    job.future.set_result(job.results)
