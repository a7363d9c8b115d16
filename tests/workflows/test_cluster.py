import os
import pickle
import signal
import socket
import sys

import dask
import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context

from taskfit import TaskfitError
from taskfit.model.locate import read_task
from taskfit.workflows import cluster as ours
from taskfit.workflows.resume import KeptResults


@pytest.fixture
def _workers_share_their_imports():
    """Fork the workers from one process, so that torch is imported once and not three times."""
    method = "spawn" if sys.platform == "win32" else "forkserver"
    with dask.config.set({"distributed.worker.multiprocessing-method": method}):
        modules = ["distributed", "taskfit.model.heads.pooled.head", "transformers.modeling_utils"]
        get_mp_context().set_forkserver_preload(modules)
        yield


@pytest.mark.usefixtures("_workers_share_their_imports")
def test_a_cluster_writes_the_same_rows_even_if_a_worker_is_killed(
    cli, task, span_task, source, tmp_path, monkeypatch
):
    def backbones_loaded():  # Local, so that it travels to the workers as code.
        from taskfit.backbones.loading import _load

        return _load.cache_info().misses

    predict = ("predict", task, span_task, source, "-o")
    cli(*predict, tmp_path / "here.csv")
    command = (*predict, tmp_path / "there.csv", "--threads", 1, "--cluster")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        assert cli(*command, cluster.scheduler_address).status == 0
        assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()
        assert max(client.run(backbones_loaded).values()) == 1

        (tmp_path / "there.csv").unlink()
        before, add = client.run(os.getpid), KeptResults.add

        def kill_then_add(journal, rows):
            if journal.parts == 1:
                held = client.has_what()
                holder = next(a for a in held if any("open" in str(key) for key in held[a]))
                os.kill(before[holder], getattr(signal, "SIGKILL", signal.SIGTERM))
            add(journal, rows)

        monkeypatch.setattr(KeptResults, "add", kill_then_add)
        assert cli(*command, cluster.scheduler_address).status == 0
        assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()
        assert before.keys() - client.nthreads().keys()


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "nothing://127.0.0.1"])
def test_an_address_without_a_scheduler(cli, task, source, monkeypatch, address):
    monkeypatch.setattr(ours, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        outcome = cli(
            "predict", task, source, "--cluster", address.format(port=unused.getsockname()[1])
        )
    assert (outcome.status, outcome.out) == (2, "")
    assert "Cannot reach a Dask scheduler" in outcome.err


class LostScheduler:
    """A client after its scheduler has gone, when Dask raises errors of many kinds."""

    def nthreads(self):
        raise OSError("Stream is closed")

    def submit(self, *arguments, **options):
        raise AttributeError("'NoneType' object has no attribute 'send'")


def test_every_call_to_a_lost_scheduler_says_what_to_check():
    cluster = ours.Cluster(LostScheduler(), tasks=None, threads=None)
    with pytest.raises(TaskfitError, match=r"Stream is closed.*the scheduler runs"):
        _ = cluster.parts_ahead
    with pytest.raises(TaskfitError, match="the scheduler runs"):
        cluster.submit([["a text"]])


def test_what_travels_to_a_worker_holds_no_path_of_this_operating_system(task):
    assert b"pathlib" not in pickle.dumps(read_task(task))
