import threading

import pytest

from taskfit.serving.batch_queue import BatchQueue
from taskfit.serving.errors import HttpError


class HeldQueue:
    """A queue of strings, sized by their length, whose one worker waits until `release`."""

    def __init__(self):
        self.batches = []
        self._started = threading.Event()
        self._released = threading.Event()
        self.queue = BatchQueue(
            "tests", self._shout, measure=len, batch_size=10, weigh=len, capacity=100
        )
        self.running = self.queue.submit(["."])
        self._started.wait()

    def release(self):
        self._released.set()

    def _shout(self, items):
        self._started.set()
        self._released.wait()
        if "bad" in items:
            raise ValueError("a bad item")
        self.batches.append(items)
        return [item.upper() for item in items]


@pytest.fixture
def held():
    held = HeldQueue()
    yield held
    held.release()
    held.queue.close()


def test_waiting_jobs_share_batches_and_get_their_own_results(held):
    jobs = [["a"], ["bb", "cc", "dd", "ee", "ff"], [], ["g"]]
    futures = [held.queue.submit(items) for items in jobs]
    held.release()
    results = [future.result() for future in futures]
    assert results == [["A"], ["BB", "CC", "DD", "EE", "FF"], [], ["G"]]
    assert held.batches[1:] == [["a", "g", "bb", "cc", "dd", "ee"], ["ff"]]


def test_a_batch_takes_all_that_waits_of_one_group_and_the_groups_take_turns(held):
    futures = []
    for item in ("a1", "b1", "a2", "c1", "b2"):
        futures.append(held.queue.submit([item], group=item[0]))
    held.release()
    assert [future.result() for future in futures] == [["A1"], ["B1"], ["A2"], ["C1"], ["B2"]]
    assert held.batches[1:] == [["a1", "a2"], ["b1", "b2"], ["c1"]]


def test_a_short_job_passes_long_ones_which_take_turns(held):
    first = held.queue.submit(["a" * 12, "b" * 12])
    second = held.queue.submit(["c" * 12, "d" * 12])
    held.queue.submit(["x"])
    held.release()
    first.result()
    second.result()
    assert held.batches[1:] == [["x"], ["a" * 12], ["c" * 12], ["b" * 12], ["d" * 12]]


def test_an_endless_stream_of_short_jobs_does_not_starve_a_long_one():
    order = []
    long_job_is_queued = threading.Event()

    def process(items):
        long_job_is_queued.wait()
        order.extend(items)
        if "long" not in order and len(order) < 100:
            queue.submit(["s"])
        return items

    queue = BatchQueue("tests", process, measure=len, batch_size=1, capacity=100)
    queue.submit(["s"])
    long_job = queue.submit(["long"])
    long_job_is_queued.set()
    long_job.result()
    queue.close()
    assert order.index("long") < 10


def test_workers_share_a_job_and_keep_its_order():
    second_done = threading.Event()

    def process(items):
        if items == ["first"]:
            return [second_done.wait(60)]
        second_done.set()
        return ["second"]

    queue = BatchQueue("tests", process, batch_size=1, capacity=10, workers=2)
    assert queue.submit(["first", "second"]).result() == [True, "second"]
    queue.close()


def test_the_capacity_counts_work_and_not_items(held):
    held.queue.submit(["a" * 99])
    with pytest.raises(HttpError, match="is full") as refused:
        held.queue.submit(["b"])
    assert refused.value.status == 429
    own_work = held.queue.submit(["c"], even_if_full=True)
    held.release()
    assert own_work.result() == ["C"]


def test_a_fault_ends_its_own_job_and_no_other(held):
    good = held.queue.submit(["ok"])
    bad = held.queue.submit(["bad", "never reached" * 5])
    held.release()
    assert good.result() == ["OK"]
    assert isinstance(bad.exception(), ValueError)
    assert held.queue.submit(["z" * 90]).result() == ["Z" * 90]
    assert held.batches[1:] == [["ok"], ["z" * 90]]


def test_closing_finishes_the_running_batch_and_fails_what_waits(held):
    waiting = held.queue.submit(["a"])
    waiting.add_done_callback(lambda _: held.release())
    held.queue.close()
    assert held.running.result(timeout=0) == ["."]
    assert waiting.exception().status == 503
    with pytest.raises(HttpError, match="stopping"):
        held.queue.submit(["b"])
