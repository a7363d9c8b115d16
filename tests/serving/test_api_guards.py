"""What the server refuses, and what it keeps out of its log."""

from concurrent.futures import ThreadPoolExecutor

from api_client import DEFINITION, JSON_HEADER, TOKEN

from taskfit import limits, load
from taskfit.serving import service as service_module


def test_without_a_workspace_nothing_can_change(serve, task):
    client = serve(task, workspace=None)
    assert client.put("/v1/tasks/new", json=DEFINITION).status_code == 403
    assert client.delete("/v1/tasks/topics").status_code == 403
    assert client.put("/v1/sheets/new?file=a.csv", content="text\na").status_code == 403
    assert serve(task).delete("/v1/tasks/topics").status_code == 403
    assert load(task).classes_.size == 3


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
