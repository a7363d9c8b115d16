"""`taskfit serve` opens a workspace of the release, and has its documented routes."""

import csv
import io
import json
import re
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import httpx
import pytest

FIXTURES = Path(__file__).parent / "fixtures"
ROUTES = json.loads((FIXTURES / "interface.json").read_bytes())["routes"]
PAGES_OWN = "/v1/sheets"
TOKEN = "a-token-for-the-tests"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    workspace = shutil.copytree(FIXTURES / "workspace", tmp_path_factory.mktemp("old") / "copy")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "taskfit", "serve", "--workspace", str(workspace)]
    command += ["--port", str(port), "--runtime", "torch", "--threads", "1"]
    command += ["--generator", str(FIXTURES / "generator-v2")]
    command += ["--token", TOKEN]
    headers = {"Authorization": f"Bearer {TOKEN}"}
    address = f"http://127.0.0.1:{port}"
    with (
        subprocess.Popen(command) as server,
        httpx.Client(base_url=address, headers=headers, timeout=600, trust_env=False) as client,
    ):
        try:
            wait_for(server, client)
            yield client
        finally:
            server.kill()


def wait_for(server, client):
    while server.poll() is None:
        try:
            client.get("/health")
        except httpx.TransportError:
            time.sleep(0.1)
        else:
            return
    pytest.fail("The server did not start.")


def without_parameter_names(path):
    return re.sub(r"\{[^}]*\}", "{}", path)


def read_rows(text):
    rows = list(csv.DictReader(io.StringIO(text)))
    for row in rows:
        if row["confidence"]:
            row["confidence"] = pytest.approx(float(row["confidence"]), abs=2e-3)
    return rows


def check_routes(client):
    served = {}
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        served.setdefault(without_parameter_names(path), set()).update(methods)
    for path, methods in ROUTES.items():
        if not path.startswith(PAGES_OWN):
            assert set(methods) <= served[without_parameter_names(path)], path
    for page in ("/", "/docs"):
        assert client.get(page).status_code == 200


def check_stored_sheet(client, released):
    download = client.get("/v1/sheets/inbox/download").raise_for_status()
    rows = csv.DictReader(io.StringIO(download.content.decode("utf-8-sig")))
    for row, expected in zip(rows, read_rows(released["download"]), strict=True):
        if row["confidence"]:
            row["confidence"] = float(row["confidence"])
        assert {column: row[column] for column in expected} == expected


def check_new_task(client, released):
    definition = released["get"]["/v1/tasks/tickets/examples"]
    client.put("/v1/tasks/again", json=definition).raise_for_status()
    download = client.get("/v1/tasks/again/download").raise_for_status()
    assert "again/task.json" in zipfile.ZipFile(io.BytesIO(download.content)).namelist()
    assert client.delete("/v1/tasks/again").status_code == 204


def test_a_released_workspace_is_served_as_before(client, released_answers, assert_contains):
    """It is one test so that parallel workers start one server, not one each."""
    released = released_answers["workspace"]
    check_routes(client)
    check_stored_sheet(client, released)
    for path, answer in released["get"].items():
        if not path.startswith(PAGES_OWN):
            assert_contains(client.get(path).json(), answer, path)
    predicted = client.post("/v1/tasks/tickets/predict", json={"texts": released["texts"]})
    assert_contains(predicted.json(), released["predicted"])
    check_new_task(client, released)
