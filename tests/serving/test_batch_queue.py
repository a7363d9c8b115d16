import threading

import pytest

from taskfit.serving.batch_queue import BatchQueue
from taskfit.serving.errors import HttpError


@pytest.fixture
def held():
    """A lane whose worker is busy until `release` is called."""
    lane, started, go = BatchQueue("tests", batch=4, room=10), threading.Event(), threading.Event()
    lane.submit(lambda items: [started.set() or go.wait()], [0])
    started.wait()
    yield lane, go.set
    go.set()
    lane.close()


def recorder(batches):
    return lambda items: batches.append(items) or [item * 2 for item in items]


def test_waiting_jobs_share_a_batch_and_a_long_one_takes_turns(held):
    (lane, release), batches = held, []
    first, second = recorder(batches), recorder(batches)
    jobs = [(first, "a"), (second, "x"), (first, "bcdef"), (second, "y"), (first, "")]
    futures = [lane.submit(work, list(items)) for work, items in jobs]
    release()
    assert [future.result() for future in futures] == [[i * 2 for i in job[1]] for job in jobs]
    assert ["".join(batch) for batch in batches] == ["abcd", "xy", "ef"]


def test_workers_share_a_job_and_keep_its_order():
    lane, second_done = BatchQueue("tests", batch=1, room=10, workers=2), threading.Event()

    def work(items):
        return [second_done.wait(60) if items == [0] else second_done.set()]

    assert lane.submit(work, [0, 1]).result() == [True, None]
    lane.close()


def test_a_full_lane_refuses(held):
    lane, _ = held
    lane.submit(list, range(9))
    with pytest.raises(HttpError, match="is full") as refused:
        lane.submit(list, [1])
    assert refused.value.status == 429


def test_one_jobs_fault_spares_its_batch(held):
    lane, release = held

    def invert(items):
        return [1 / item for item in items]

    good, bad = lane.submit(invert, [2]), lane.submit(invert, [0])
    release()
    assert good.result() == [0.5]
    assert isinstance(bad.exception(), ZeroDivisionError)


def test_closing_finishes_what_was_accepted(held):
    lane, release = held
    accepted = lane.submit(list, range(9))
    threading.Timer(0.05, release).start()
    lane.close()
    assert accepted.result(timeout=0) == list(range(9))
    with pytest.raises(HttpError, match="stopping"):
        lane.submit(list, [1])
