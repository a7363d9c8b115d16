"""What the routes under /v1/tasks answer."""

import io
import mimetypes
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from api_client import DEFINITION, TEXTS, predict
from sheet_client import Tab, labels_question, to_csv

from taskfit import Extractor, load
from taskfit.serving import service as service_module
from taskfit.serving.service import Service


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
