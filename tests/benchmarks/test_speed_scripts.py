"""The scripts that time taskfit still run. Their processes become calls, and no time is checked."""

import os
import sys
import threading
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import bench
import httpx
import limits
import page_latency
import pytest
from speed import (
    ceiling,
    files,
    fitting,
    gpu,
    growth,
    interfaces,
    models,
    predicting,
    rivals,
    serving,
    setting,
    timing,
)

from taskfit.cli.app import app
from taskfit.serving.address import listen
from taskfit.serving.app import build_server
from taskfit.serving.service import Service


class InThisProcess(Executor):
    def __init__(self, *_):
        pass

    def submit(self, work, *arguments):
        future = Future()
        future.set_result(work(*arguments))
        return future


def time_command(*arguments):
    if arguments[:2] == ("-m", "taskfit"):
        app([*map(str, arguments[2:]), "-o", f"{arguments[-1]}.jsonl"], standalone_mode=False)
    return 1.0


@contextmanager
def serve(folders, workspace=None):
    server = build_server(Service(folders, workspace, "cpu", {}), None)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="It needs Linux.")
def test_every_part_of_the_speed_table_gives_its_rows(run, toys, backbone, monkeypatch):
    for module in (files, fitting, interfaces, models, predicting, serving, setting, timing):
        monkeypatch.setattr(module, "new_process", InThisProcess)
    for module in (growth, interfaces, models, predicting):
        monkeypatch.setattr(module, "time_python", time_command)
    for module in (interfaces, serving):
        monkeypatch.setattr(module, "serve", serve)
    monkeypatch.setattr(serving, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(setting, "_TRIAL_SHRINKS_BY", 250)
    monkeypatch.setattr(ceiling, "_REPEATS", 1)
    monkeypatch.setattr(ceiling, "_find_file", Path(backbone).joinpath)
    # The rivals need libraries of their own.
    monkeypatch.setattr(rivals, "_load_encoders", lambda precision: {"stand-in": mock.Mock()})
    monkeypatch.setattr(rivals, "warm_up_encoders", str)
    monkeypatch.setattr(fitting, "load_setfit", fitting.load_taskfit)
    monkeypatch.setattr(models, "_STARTING_SECONDS", 0)
    monkeypatch.setattr(models, "_tune", mock.Mock())
    monkeypatch.setattr(gpu, "_DEVICE", "cpu")
    monkeypatch.setattr(gpu, "_TEXTS", 2)
    monkeypatch.setattr(interfaces, "_ROWS", 2)
    monkeypatch.setattr(growth, "_DOCUMENTS", (1, 2))
    monkeypatch.setitem(sys.modules, "sentence_transformers", mock.Mock())
    parts = ["--parts", *bench.PARTS, *bench.ON_REQUEST]
    with mock.patch.dict(os.environ):
        lines = run(bench, toys, "--rivals", toys, "--trial", "--threads", 1, *parts)
    rows = [line for line in lines if line.startswith("| ")][2:]
    assert len(rows) == 63


def test_the_refusals_are_timed(run, monkeypatch):
    monkeypatch.setattr(limits, "ProcessPoolExecutor", InThisProcess)
    *_, row = run(limits, "200,000 deep")
    assert "deeper than the limit" in row


@pytest.mark.parametrize("kind", ["labels", "question", "fields"])
def test_the_pages_timer_speaks_the_servers_routes(run, tmp_path, kind):
    with (
        serve([], tmp_path / "workspace") as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        sheet = page_latency.Bench(client, mock.Mock(), kind, page_latency.make_tickets(8), "fast")
        sheet.time_whole_fit(3)
        assert len(client.get(f"/v1/tasks/{kind}/examples").json()["examples"]) == 3
