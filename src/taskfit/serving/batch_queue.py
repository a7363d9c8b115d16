"""A queue that gathers the items of many requests into batches, and runs them on its own threads.

Work is measured in sizes that the caller gives, such as tokens. A batch has a bounded size, and
the waiting jobs get equal shares of the work (fair queueing), so a small job passes large ones and
none waits for ever.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Generic, TypeVar, final

import torch

from taskfit.serving.errors import HttpError, server_is_stopping

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(eq=False)
class _QueuedJob(Generic[Item, Result]):
    """One request. `turn` is the time, on the queue's clock, of its next item."""

    items: Sequence[Item]
    sizes: Sequence[int]
    weights: Sequence[int]
    group: Hashable
    turn: float
    started: int = 0
    results: dict[int, Result] = field(default_factory=dict)
    future: Future[list[Result]] = field(default_factory=Future)

    @property
    def unstarted_size(self) -> int:
        return sum(self.sizes[self.started :])


_Batch = dict[_QueuedJob[Item, Result], list[int]]
"""For each job, the positions of its items that are in the batch."""


@final
class BatchQueue(Generic[Item, Result]):
    """Runs `process` on batches of the items that are submitted.

    Args:
        name: What the queue is for, in messages.
        process: Returns a result for each item of a batch.
        measure: Returns an item's size.
        batch_size: The most size in a batch. An item that is larger runs alone.
        weigh: Returns how much of the capacity an item takes.
        capacity: The most weight that may be unfinished. Further jobs are refused.
        workers: The threads that run batches.
        threads: The number of torch's threads, which the workers share.
    """

    def __init__(
        self,
        name: str,
        process: Callable[[list[Item]], Sequence[Result]],
        *,
        measure: Callable[[Item], int] = lambda item: 1,
        batch_size: int,
        weigh: Callable[[Item], int] = lambda item: 1,
        capacity: int,
        workers: int = 1,
        threads: int = 1,
    ) -> None:
        self._name = name
        self._process = process
        self._measure = measure
        self._batch_size = batch_size
        self._weigh = weigh
        self._capacity = capacity
        self._changed = threading.Condition()
        self._waiting: list[_QueuedJob[Item, Result]] = []
        self._clock = 0.0
        """The work that a job would have had by now, had it been waiting from the start."""
        self._unfinished_weight = 0
        self._idle_workers = 0
        self._closed = False
        self._workers = []
        for _ in range(workers):
            thread_share = max(threads // workers, 1)
            worker = threading.Thread(target=self._work, args=[thread_share], daemon=True)
            worker.start()
            self._workers.append(worker)

    def submit(
        self, items: Sequence[Item], *, group: Hashable = None, even_if_full: bool = False
    ) -> Future[list[Result]]:
        """Queue a job, and return the future of its items' results, in their order.

        Only jobs of one `group` share a batch. `even_if_full` is for the server's own work, which
        is bounded in other ways.
        """
        sizes = [self._measure(item) for item in items]
        weights = [self._weigh(item) for item in items]
        with self._changed:
            if self._closed:
                raise server_is_stopping()
            if self._unfinished_weight + sum(weights) > self._capacity and not even_if_full:
                raise HttpError(
                    HTTPStatus.TOO_MANY_REQUESTS,
                    f"The queue for {self._name} is full. Try again shortly.",
                )
            job: _QueuedJob[Item, Result] = _QueuedJob(
                items, sizes, weights, group, turn=self._clock
            )
            job.future.set_running_or_notify_cancel()  # Only the queue may end it.
            if items:
                job.turn += sizes[0]
                self._waiting.append(job)
                self._unfinished_weight += sum(weights)
                self._changed.notify_all()
            else:
                job.future.set_result([])
        return job.future

    def close(self) -> None:
        """Fail the jobs that are waiting, and return when the running batches are done."""
        with self._changed:
            self._closed = True
            for job in list(self._waiting):
                self._fail(job, server_is_stopping())
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _work(self, threads: int) -> None:
        torch.get_num_threads()  # Else torch would overwrite this thread's number at first use.
        torch.set_num_threads(threads)
        while True:
            with self._changed:
                self._idle_workers += 1
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                batch = self._take_batch()
                self._idle_workers -= 1
            self._run(batch)

    def _take_batch(self) -> _Batch[Item, Result]:
        """Take items of the next job's group, in turn, until the next one does not fit."""
        group = min(self._waiting, key=lambda job: job.turn).group
        members = [job for job in self._waiting if job.group == group]
        room = self._batch_size
        if self._idle_workers > 1:  # Leave the others their share.
            waiting_size = sum(job.unstarted_size for job in self._waiting)
            room = min(room, waiting_size // self._idle_workers + 1)
        batch: _Batch[Item, Result] = {}
        while members:
            job = min(members, key=lambda job: job.turn)
            size = job.sizes[job.started]
            if batch and size > room:
                break
            batch.setdefault(job, []).append(job.started)
            room -= size
            self._clock += size / len(self._waiting)
            job.started += 1
            if job.started < len(job.items):
                job.turn += job.sizes[job.started]
            else:
                members.remove(job)
                self._waiting.remove(job)
        return batch

    def _run(self, batch: _Batch[Item, Result]) -> None:
        try:
            self._store_results(batch)
        except Exception as error:
            if len(batch) > 1:  # One job's fault is not the others': try each alone.
                for job, positions in batch.items():
                    self._run({job: positions})
                return
            (job,) = batch
            with self._changed:
                self._fail(job, error)
        with self._changed:
            for job, positions in batch.items():
                self._unfinished_weight -= sum(job.weights[position] for position in positions)
                if len(job.results) == len(job.items) and not job.future.done():
                    job.future.set_result([job.results[n] for n in range(len(job.items))])

    def _store_results(self, batch: _Batch[Item, Result]) -> None:
        places = []
        for job, positions in batch.items():
            for position in positions:
                places.append((job, position))
        results = self._process([job.items[position] for job, position in places])
        for (job, position), result in zip(places, results, strict=True):
            job.results[position] = result

    def _fail(self, job: _QueuedJob[Item, Result], error: Exception) -> None:
        """End a job with `error`, and drop its items that have not started. Hold the lock."""
        if job in self._waiting:
            self._waiting.remove(job)
            self._unfinished_weight -= sum(job.weights[job.started :])
        if not job.future.done():
            job.future.set_exception(error)
