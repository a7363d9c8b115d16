"""Starting and stopping the server, and what its workspace keeps."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from api_client import DEFINITION, JSON_HEADER, TEXTS, predict
from sheet_client import Tab

from taskfit import TaskfitError, load
from taskfit.serving.service import Service


def test_a_put_that_fails_on_a_full_disk_changes_nothing(serve, full_disk, tmp_path):
    client = serve()
    client.put("/v1/tasks/t", json={"labels": ["cat", "saw"]})
    task_bytes = max(path.stat().st_size for path in tmp_path.glob("workspace/tasks/t/task/*"))
    large = {"examples": [{"text": "pear" + " " * task_bytes * 2, "label": "pear"}]}
    large["examples"].append({"text": "dog", "label": "dog"})
    with full_disk(free_bytes=task_bytes * 2):
        answer = client.put("/v1/tasks/t", json=large)
    assert answer.status_code == 507
    assert str(tmp_path) not in answer.text
    restarted = serve()
    assert [entry["label"] for entry in restarted.get("/v1/tasks/t").json()["labels"]] == [
        "cat",
        "saw",
    ]
    assert restarted.get("/v1/tasks/t/examples").json()["labels"] == ["cat", "saw"]


def test_a_stalled_upload_does_not_keep_the_server_from_stopping(serve, task, monkeypatch):
    monkeypatch.setattr("taskfit.serving.app.SHUTDOWN_SECONDS", 0.1)
    client = serve()
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as stalled:
        stalled.sendall(
            b"PUT /v1/sheets/s?file=a.csv HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            b"Content-Length: 100\r\nExpect: 100-continue\r\n\r\n"
        )
        assert stalled.recv(1000).startswith(b"HTTP/1.1 100")
        serve(task, workspace=None)  # It returns once the first server has stopped.
        assert stalled.recv(1000).startswith(b"HTTP/1.1 503")


def test_workspaces_that_cannot_be_used(serve, tmp_path, caplog):
    client, folder = serve(), tmp_path / "workspace"
    for name in ("good", "bad"):
        client.put(f"/v1/tasks/{name}", json={"labels": ["cat", "saw"]})
    with pytest.raises(TaskfitError, match="Another server"):
        Service((), folder, "cpu", {})
    (folder / "tasks/bad/task/task.json").write_text("{")
    assert [task["name"] for task in serve().get("/v1/tasks").json()["tasks"]] == ["good"]
    assert "bad is not served" in caplog.text
    with pytest.raises(TaskfitError, match="not a taskfit workspace"):
        serve(workspace=tmp_path)
    (folder / "workspace.json").write_text('{"format_version": 4}')
    with pytest.raises(TaskfitError, match="Upgrade taskfit"):
        serve()


def test_a_version_1_workspace_still_opens(serve, tmp_path):
    """Never regenerate this fixture: it stands for the workspaces that users keep."""
    fixtures = Path(__file__).parents[1] / "fixtures"
    folder = shutil.copytree(fixtures / "workspace-v1", tmp_path / "kept")
    shutil.copytree(fixtures / "task-v1", folder / "tasks/tickets/task")
    client = serve(workspace=folder)
    definition = client.get("/v1/tasks/tickets/examples").json()
    assert definition["examples"][0]["label"] == "billing"
    assert definition["clean"] is False
    rows = Tab(client, "notes").download_rows()
    answered = [row["prediction"] if row["answered_by"] != "model" else None for row in rows]
    assert answered == ["fruit", "tool", None]
    assert len(predict(client, "tickets")) == len(TEXTS)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "nothing to serve"),
        (["--workspace", "w", "--host", "0.0.0.0"], "needs a token"),
        (["--workspace", "w", "--token", "short"], "16 or more"),
        (["missing"], "is not a folder"),
    ],
)
def test_the_command_refuses_before_it_listens(cli, monkeypatch, flags, message):
    monkeypatch.setattr("taskfit.cli.serve.listen", None)
    monkeypatch.delenv("TASKFIT_TOKEN", raising=False)
    outcome = cli("serve", *flags)
    assert outcome.status == 2
    assert message in outcome.err


@contextmanager
def command(backbone, folder):
    arguments = [
        "serve",
        "--workspace",
        folder,
        "--port",
        "0",
        "--backbone",
        backbone,
        "--threads",
        "1",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "taskfit", *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            printed = process.stderr.readline()
            address, token = re.search(r"(http://127\.0\.0\.1:\d+)/\?token=(\S+)", printed).groups()
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                assert client.get("/v1/tasks").status_code == 401
                client.headers["Authorization"] = f"Bearer {token}"
                yield process, client
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_what_is_acknowledged_survives_a_kill_and_a_stop_finishes_its_work(backbone, tmp_path):
    with command(backbone, tmp_path) as (process, client):
        client.put("/v1/tasks/t", json=DEFINITION)
        before = predict(client, "t")
        Tab(client).start(content="\n".join(TEXTS), file="a.txt").answer([1], ["l2"])
    with command(backbone, tmp_path) as (process, client), ThreadPoolExecutor() as pool:
        assert predict(client, "t") == before
        assert Tab(client).answered() == {TEXTS[1]: ["l2"]}
        blank = {"examples": [*DEFINITION["examples"], {"text": " ", "label": "fruit"}]}
        assert (
            "is empty" in client.put("/v1/tasks/u", json=DEFINITION | blank).json()["warnings"][0]
        )
        stop = threading.Event()

        def slowly():
            body = json.dumps(DEFINITION).encode()
            yield body[:10]
            stop.wait()
            time.sleep(0.3)
            yield body[10:]

        late = pool.submit(
            client.put,
            "/v1/tasks/late",
            content=slowly(),
            headers=JSON_HEADER,
        )
        predict(client, "t", ["a private matter " * 100] * 200)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        stop.set()
        assert late.result().status_code == 200
        assert process.stderr.read() == ""
    assert load(tmp_path / "tasks/late/task").classes_.size == 3
