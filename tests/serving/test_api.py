import io
import json
import mimetypes
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import tiny
from sheet_client import Tab, labels_question, to_csv

from taskfit import Extractor, TaskfitError, limits, load
from taskfit.serving import service as service_module
from taskfit.serving.service import Service

TEXTS, LABELS = tiny.sentences(3)
DEFINITION = {"examples": [{"text": t, "label": c} for t, c in zip(TEXTS, LABELS, strict=True)]}
TOKEN = "a-token-for-the-tests"
JSON_HEADER = {"content-type": "application/json"}


def predict(client, name, texts=TEXTS):
    answer = client.post(f"/v1/tasks/{name}/predict", json={"texts": texts})
    assert answer.status_code == 200, answer.text
    return answer.json()["predictions"]


@pytest.fixture
def things(t5, tmp_path):
    Extractor({"fruit": "the fruit"}, backbone=t5).fit().save(tmp_path / "things")
    return tmp_path / "things"


def test_answers_are_the_offline_ones(serve, task, things):
    client, classifier = serve(task, things, workspace=None), load(task)
    listed = client.get("/v1/tasks").json()["tasks"]
    assert [(t["name"], t["kind"]) for t in listed] == [
        ("things", "extractor"),
        ("topics", "classifier"),
    ]
    with ThreadPoolExecutor(8) as pool:
        found = [one for (one,) in pool.map(lambda text: predict(client, "topics", [text]), TEXTS)]
    assert [one["label"] for one in found] == classifier.predict(TEXTS).tolist()
    expected = classifier.predict_proba(TEXTS).max(1)
    assert [one["confidence"] for one in found] == pytest.approx(expected, abs=1e-5)
    assert predict(client, "things") == load(things).predict_details(TEXTS)
    assert predict(client, "topics", []) == []
    assert "/v1/tasks/{name}/predict" in client.get("/openapi.json").json()["paths"]


def test_without_a_workspace_nothing_can_change(serve, task):
    client = serve(task, workspace=None)
    assert client.put("/v1/tasks/new", json=DEFINITION).status_code == 403
    assert client.delete("/v1/tasks/topics").status_code == 403
    assert client.put("/v1/sheets/new?file=a.csv", content="text\na").status_code == 403
    assert serve(task).delete("/v1/tasks/topics").status_code == 403
    assert load(task).classes_.size == 3


def test_a_task_is_fitted_replaced_downloaded_and_removed(serve, tmp_path):
    client = serve()
    assert client.put("/v1/tasks/t", json={"labels": ["cat", "saw"]}).status_code == 200
    assert client.put("/v1/tasks/t", json=DEFINITION).json()["labels"][0]["examples"] == 3
    assert client.put("/v1/tasks/t", json={"labels": ["one"]}).status_code == 422
    assert [e["text"] for e in client.get("/v1/tasks/t/examples").json()["examples"]] == TEXTS
    archive = client.get("/v1/tasks/t/download").content
    assert not any(text.encode() in archive for text in TEXTS)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    assert load(tmp_path / "t").predict(TEXTS).tolist() == [
        p["label"] for p in predict(client, "t")
    ]
    assert [client.delete("/v1/tasks/t").status_code for _ in range(2)] == [204, 404]
    assert not list((tmp_path / "workspace/tasks").iterdir())
    assert client.post("/v1/tasks/t/predict", json={"texts": []}).status_code == 404


@pytest.mark.usefixtures("tiny_extractors")
def test_questions_scales_and_fields_with_options_are_fitted_and_kept(serve):
    definitions = {
        "question": {"question": "is it a fruit?"},
        "scale": {"labels": ["small", "big"], "question": "is it big?", "ordered": True},
        "fields": {
            "fields": {
                "things": {"description": "the fruit", "many": True},
                "day": {"description": "the day", "type": "date"},
                "food": {"description": "is it a fruit?", "choices": ["yes", "no"]},
            },
            "examples": [{"text": "apple pear", "values": {"things": ["apple", "pear"]}}],
        },
    }
    client = serve()
    before = {}
    for name, definition in definitions.items():
        client.put(f"/v1/tasks/{name}", json=definition).raise_for_status()
        (before[name],) = predict(client, name, ["my apple, 3 May 2031"])
    assert before["question"]["label"] in ("yes", "no")
    assert 1 <= before["scale"]["expected"] <= 2
    assert isinstance(before["fields"]["things"], list)
    assert "parsed" in before["fields"]["day"]
    assert before["fields"]["food"]["value"] in ("yes", "no")

    client = serve()
    for name in definitions:
        assert predict(client, name, ["my apple, 3 May 2031"]) == [before[name]]
    stored = client.get("/v1/tasks/fields/examples").json()
    assert stored["fields"] == definitions["fields"]["fields"]


def test_neither_a_refit_nor_extraction_holds_up_classification(serve, things, hold):
    client = serve(things)
    client.put("/v1/tasks/t", json=DEFINITION)
    before = predict(client, "t")
    gates = [hold(Service, "fit"), hold(type(load(things).task_.head), "predict")]
    with ThreadPoolExecutor() as pool:
        refit = pool.submit(client.put, "/v1/tasks/t", json={"labels": ["cat", "saw"]})
        extraction = pool.submit(predict, client, "things")
        assert all(gate.reached.wait(60) for gate in gates)
        assert predict(client, "t") == before
        assert not refit.done()
        assert not extraction.done()
        for gate in gates:
            gate.release.set()
        assert refit.result().status_code == 200
    assert {p["label"] for p in predict(client, "t")} <= {"cat", "saw"}


@pytest.mark.parametrize("long_text", ["word " * 5_000, "字" * 5_000], ids=["English", "Chinese"])
def test_a_short_request_is_answered_while_a_long_one_runs(task, monkeypatch, long_text):
    batches = []
    long_one_runs = threading.Event()
    short_one_is_done = threading.Event()

    def predict_pairs(pairs):
        batches.append([text for _, text in pairs])
        if long_text in batches[-1]:
            long_one_runs.set()
            short_one_is_done.wait(60)
        return pairs

    monkeypatch.setattr(service_module, "predict_pairs", predict_pairs)
    service = Service([task], None, "cpu", {})
    topics = service.find("topics").task
    long_request = service.predict(topics, [long_text] * 3)
    long_one_runs.wait(60)
    service.predict(topics, ["cat"]).result()
    short_one_is_done.set()
    long_request.result()
    service.close()
    assert batches == [[long_text], ["cat"], [long_text], [long_text]]


def test_a_full_queue_is_refused(serve, task, hold, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_CHARACTERS", 1500)
    gate = hold(service_module, "predict_pairs")
    client = serve(task)
    body = {"texts": ["cat " * 250]}
    with ThreadPoolExecutor() as pool:
        accepted = pool.submit(client.post, "/v1/tasks/topics/predict", json=body)
        gate.reached.wait(60)
        refused = client.post("/v1/tasks/topics/predict", json=body)
        gate.release.set()
    assert refused.status_code == 429
    assert refused.headers["retry-after"] == "1"
    assert accepted.result().status_code == 200


def test_too_much_at_once_is_refused(serve, task, monkeypatch):
    client = serve(task)
    answer = client.post("/v1/tasks/topics/predict", json={"texts": ["word " * 1700] * 1000})
    assert answer.status_code == 413
    assert "8,500,000 characters" in answer.json()["detail"]
    monkeypatch.setattr(limits, "BODY_BYTES", 100)
    for body in (b" " * 101, iter([b" " * 60] * 2)):  # The second declares no length.
        assert client.post("/v1/tasks/topics/predict", content=body).status_code == 413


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


def test_json_that_cannot_be_parsed_is_bad_input_like_any_other(serve):
    client = serve()
    for body, cause in [
        (b"{", "JSON decode error"),
        (b"[" * 200_000, "nested too deeply"),
        (b'{"labels": ["caf\xe9"]}', "not UTF-8"),
    ]:
        answer = client.put("/v1/tasks/t", content=body, headers=JSON_HEADER)
        assert answer.status_code == 422
        assert cause in answer.json()["detail"]


def test_the_pages_files_have_their_types_whatever_the_system_says(serve, task, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".svg", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    client = serve(task)
    for path, media_type in [
        ("/", "text/html"),
        ("/page/main.js", "text/javascript"),
        ("/page/style.css", "text/css"),
        ("/page/icon.svg", "image/svg+xml"),
    ]:
        assert client.get(path).headers["content-type"].startswith(media_type)
    assert client.get("/page/app.py").status_code == 404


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


def test_bad_input_is_told_its_cause(serve, task, tmp_path):
    client = serve(task)
    client.put("/v1/tasks/Taken", json={"labels": ["cat", "saw"]})
    cases = [
        ("POST", "topics/predict", {"texts": "one"}, "texts: Input should be a valid list"),
        ("POST", "topics/predict", {"texts": ["a", None]}, "texts.1"),
        ("POST", "topics/predict", {"texts": ["a"] * 1001}, "at most 1000"),
        ("PUT", "t", DEFINITION | {"backbone": "/tmp"}, "backbone: unknown key"),
        ("PUT", "t", DEFINITION | {"generator": "minilm"}, "generator: unknown key"),
        ("PUT", "t", DEFINITION | {"labels": ["fruit", "tools", "animal"]}, "Did you mean 'tools'"),
        ("PUT", "t", {"fields": {"day": ""}}, "'day' has no description"),
        ("PUT", "t", {"examples": [{"text": "a"}]}, "example 0 needs a label"),
        ("PUT", "t", {"fields": {"day": {"description": "a", "type": "day"}}}, "'date'"),
        ("PUT", "t", {"fields": {"day": "a"}, "clean": False}, "with fields, leave out clean"),
        ("PUT", "t", {"examples": [{"text": "a", "label": ["b"]}]}, "needs multi_label"),
        ("PUT", "taken", DEFINITION, "only in case"),
    ]
    names = ["%2e%2e", "..%5Cout", ".hidden", "nul", "a%00b", "a%0A", "x" * 65]
    cases += [("PUT", name, DEFINITION, "cannot name a task") for name in names]
    for method, path, body, cause in cases:
        answer = client.request(method, f"/v1/tasks/{path}", json=body)
        assert answer.status_code == 422, answer.text
        assert cause in answer.json()["detail"]
    assert client.put("/v1/tasks/..%2Fout", json=DEFINITION).status_code == 404
    assert [path.name for path in tmp_path.iterdir()] == ["workspace"]
    assert [path.name for path in (tmp_path / "workspace/tasks").iterdir()] == ["Taken"]


def test_other_sites_and_clients_without_the_token_are_refused(serve, task):
    client = serve(task)
    own = str(client.base_url).rstrip("/")
    for headers, status in [
        ({"origin": own}, 200),
        ({"host": "localhost"}, 200),
        ({"host": "site.example"}, 403),
        ({"host": "site.example", "origin": "http://site.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
    ]:
        assert client.get("/v1/tasks", headers=headers).status_code == status, headers
    client = serve(task, token=TOKEN)
    sent = [{}, {"authorization": "Bearer wrong"}, {"authorization": f"Bearer {TOKEN}"}]
    assert [client.get("/v1/tasks", headers=h).status_code for h in sent] == [401, 401, 200]
    assert client.get("/health").json()["status"] == "ok"


def test_a_fault_is_logged_without_the_text(serve, task, monkeypatch, caplog):
    monkeypatch.setattr("taskfit.serving.service.predict_pairs", lambda pairs: int(pairs[0][1]))
    assert (
        serve(task).post("/v1/tasks/topics/predict", json={"texts": ["secret"]}).status_code == 500
    )
    assert "ValueError" in caplog.text
    assert "secret" not in caplog.text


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


@pytest.mark.usefixtures("tiny_extractors")
def test_a_value_that_was_not_learned_is_named_in_the_answer(serve):
    client = serve()
    example = {"text": "my apple", "values": {"thing": "pear"}}
    definition = {"fields": {"thing": "a fruit"}, "examples": [example]}
    warnings = client.put("/v1/tasks/t", json=definition).json()["warnings"]
    assert any("not learned from" in warning and "'pear'" in warning for warning in warnings)
    assert "warnings" not in client.put("/v1/tasks/t", json=DEFINITION).json()


def test_a_text_in_another_language_is_marked_over_http_and_in_the_download(serve):
    german = "Die Anmeldung funktioniert nicht mehr und die Anwendung stürzt beim Starten ab"
    texts = ["The app crashes when I open it", "I was charged twice for my order", german]
    content = to_csv([["text"], *zip(texts), *([f"{texts[1]} {n}"] for n in range(20))])
    tab = Tab(serve(real=True)).start(labels_question(["billing", "bug"]), content=content)
    rows = tab.download_rows()
    assert [number for number, row in enumerate(rows) if row["problem"]] == [2]
    assert tab.get("table", row=2)["rows"][0]["problem"] == rows[2]["problem"]
    answer = tab.http.post("/v1/tasks/s/predict", json={"texts": texts}).json()
    assert [row.get("problem") for row in answer["predictions"]] == [None, None, rows[2]["problem"]]
    assert "English" in answer["warnings"][0]


def test_the_schema_has_the_public_routes_with_their_answers_and_none_of_the_pages(serve):
    paths = serve().get("/openapi.json").json()["paths"]
    assert not [path for path in paths if "sheets" in path]
    for path, methods in paths.items():
        for method, route in methods.items():
            if method != "delete" and not path.endswith("download"):
                assert "$ref" in route["responses"]["200"]["content"]["application/json"]["schema"]
