import csv
import gzip
import io
import json
import time

import openpyxl
import pytest
import tiny

from taskfit import TaskfitError
from taskfit.serving.service import Service

TEXTS, LABELS = tiny.sentences(6)
SHEET = "/v1/sheets/s"
SETUP = {"text_column": 1, "labels": dict.fromkeys(tiny.TOPICS, "")}
QUALTRICS = """ResponseId,Q1,Q2
Response ID,What did you see?,Its kind
"{""ImportId"":""_recordId""}","{""ImportId"":""QID1_TEXT""}","{""ImportId"":""QID2""}"
R_1,my apple,fruit
R_2,a saw,tool
R_3,the cat,
"""


def settled(client):
    while (state := client.get(SHEET).json())["busy"]:
        time.sleep(0.02)
    return state


@pytest.fixture
def client(serve):
    client = serve()
    lines = ["id,note,kind", *(f"{n},{text},{'Fruit' * (n == 0)}" for n, text in enumerate(TEXTS))]
    assert client.put(f"{SHEET}?file=Notes.CSV", content="\n".join(lines)).status_code == 204
    assert client.get(SHEET).json()["text_column"] == 1
    assert client.put(f"{SHEET}/setup", json=SETUP).status_code == 204
    return client


def test_every_fifth_row_is_a_check_that_is_never_fitted_on(client):
    asked = []
    for _ in range(10):
        row = settled(client)["next"]
        asked.append(row)
        client.put(
            f"{SHEET}/rows/{row['row']}", json={"label": LABELS[row["row"]], "check": row["check"]}
        )
    state, checks = settled(client), [row["row"] for row in asked if row["check"]]
    assert [row["check"] for row in asked] == [False, False, False, False, True] * 2
    fitted_on = {e["text"] for e in client.get("/v1/tasks/s/examples").json()["examples"]}
    assert fitted_on == {row["text"] for row in asked if not row["check"]}
    assert len(fitted_on) == 8
    rows = client.get(f"{SHEET}/rows").json()["rows"]
    right = sum(rows[n]["prediction"]["label"] == LABELS[n] for n in checks)
    assert state["estimate"]["rows"] == 2
    assert state["estimate"]["accuracy"] == right / 2


def test_verdicts_outlive_a_change_of_labels_and_win_in_the_download(client):
    client.put(f"{SHEET}/rows/1", json={"label": "animal"})
    client.put(f"{SHEET}/setup", json=SETUP | {"labels": {"fruit": "", "tool": ""}})
    assert settled(client)["labelled"] == 0
    client.put(f"{SHEET}/setup", json=SETUP | {"label_column": 2})
    header, *rows = csv.reader(
        io.StringIO(client.get(f"{SHEET}/download").content.decode("utf-8-sig"))
    )
    assert header == ["id", "note", "kind", "prediction", "confidence", "answered_by"]
    assert rows[0][3:] == ["fruit", "1.0", "file"]
    assert rows[1][3:] == ["animal", "1.0", "person"]
    assert [row[1] for row in rows] == TEXTS
    assert all(float(row[4]) < 1 for row in rows[2:])
    client.delete(f"{SHEET}/rows/1")
    assert settled(client)["labelled"] == 1


@pytest.mark.parametrize("name", ["b.xlsx", "b.xlsm"])
def test_a_workbook_comes_back_as_one_with_its_types(serve, name):
    client, book, data = serve(), openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "text"], [7, "my apple"], [8, None]):
        book.active.append(row)
    book.save(data)
    client.put(f"{SHEET}?file={name}", content=data.getvalue())
    client.put(f"{SHEET}/setup", json=SETUP)
    rows = list(
        openpyxl.load_workbook(io.BytesIO(client.get(f"{SHEET}/download").content)).active.values
    )
    assert rows[1][:2] == (7, "my apple")
    assert rows[2] == (8, None, None, None, None)


def test_mistakes_are_told_and_change_nothing(client, tmp_path):
    cases = [
        (client.put(f"{SHEET}/rows/1", json={"label": "friut"}), 422, "Did you mean 'fruit'"),
        (client.put(f"{SHEET}/rows/99", json={"label": "fruit"}), 422, "Row 99"),
        (client.put(f"{SHEET}/setup", json=SETUP | {"text_column": 3}), 422, "3 columns"),
        (
            client.put(f"{SHEET}/setup", json=SETUP | {"labels": {"a": "", "A": ""}}),
            422,
            "each once",
        ),
        (client.put(f"{SHEET}?file=a.csv", content="text\nnew"), 409, "already"),
        (client.put("/v1/tasks/s", json={"labels": ["a", "b"]}), 409, "on the page"),
        (client.put("/v1/sheets/x?file=../../a.xlsx", content="PK"), 422, "a.xlsx"),
        (client.put("/v1/sheets/x?file=a.csv", content="text\n"), 422, "no rows"),
        (client.get("/v1/sheets/x"), 404, "no sheet"),
    ]
    for answer, status, cause in cases:
        assert answer.status_code == status, answer.text
        assert cause in answer.json()["detail"]
    assert settled(client)["labelled"] == 0
    assert client.get("/v1/sheets").json() == {"sheets": ["s"]}
    assert client.delete("/v1/tasks/s").status_code == 204
    assert not list((tmp_path / "workspace/tasks").iterdir())


def labels_by_text(client):
    rows = client.get(f"{SHEET}/rows").json()["rows"]
    return {row["text"]: row["verdict"]["label"] for row in rows if row["verdict"]}


def test_a_file_of_any_name_comes_back(serve):
    client = serve()
    for name in ("export.xls", "export.dat", "export 1.2", "chat.log"):
        client.put(SHEET, params={"file": name}, content="text\nmy apple\n").raise_for_status()
        client.put(f"{SHEET}/setup", json=SETUP | {"text_column": 0})
        download = client.get(f"{SHEET}/download")
        assert download.headers["content-disposition"] == 'attachment; filename="s-labelled.csv"'
        assert download.text.splitlines()[-1].startswith("my apple,")
        client.delete("/v1/tasks/s")


def test_a_small_upload_of_too_many_rows_is_refused(serve):
    packed = gzip.compress(b"text\n" + b"a\n" * 3_000_000, compresslevel=1)
    answer = serve().put(f"{SHEET}?file=a.csv.gz", content=packed)
    assert answer.status_code == 422
    assert "a.csv.gz has more rows than the limit of 200,000" in answer.json()["detail"]


def test_a_sheet_goes_on_through_a_full_disk_and_stores_its_task_afterwards(client, full_disk):
    settled(client)
    with full_disk(free_bytes=1000):
        assert client.put(f"{SHEET}/rows/1", json={"label": "tool"}).status_code == 204
        state = settled(client)
        assert "No space left on device" in state["error"]
        assert state["next"] is not None
    with full_disk(free_bytes=0):
        assert client.put(f"{SHEET}/rows/2", json={"label": "tool"}).status_code == 507
    assert settled(client)["error"] is None
    examples = client.get("/v1/tasks/s/examples").json()["examples"]
    assert [example["text"] for example in examples] == [TEXTS[1]]
    assert client.get(f"{SHEET}/download").status_code == 200


def test_a_fit_that_failed_is_tried_again_at_the_next_look(client, monkeypatch):
    def fail(*arguments, **options):
        raise TaskfitError("The model cannot be downloaded.")

    with monkeypatch.context() as patch:
        settled(client)
        patch.setattr(Service, "fit", fail)
        client.put(f"{SHEET}/rows/1", json={"label": "tool"})
        assert settled(client)["error"] == "The model cannot be downloaded."
    state = settled(client)
    assert state["error"] is None
    assert state["ready"]


def test_labels_are_read_as_fit_reads_them(serve):
    client = serve()
    rows = [
        ("my apple", "fruit", "accept"),
        ("a saw", "tool", "accept"),
        ("a dog", "tool", "reject"),
    ]
    lines = [json.dumps({"text": t, "label": label, "answer": answer}) for t, label, answer in rows]
    client.put(f"{SHEET}?file=prodigy.jsonl", content="\n".join(lines))
    client.put(f"{SHEET}/setup", json=SETUP | {"text_column": 0, "label_column": 1})
    assert labels_by_text(client) == {"my apple": "fruit", "a saw": "tool"}
    client.delete("/v1/tasks/s")

    client.put(f"{SHEET}?file=a.csv", content="kind,text\n1.0,a\n1,b\n#N/A,c\n2,d\n2,e\n")
    assert client.get(SHEET).json()["columns"][0]["labels"] == ["1", "2"]
    setup = {"text_column": 1, "label_column": 0, "labels": {"1": "cat", "2": "saw"}}
    client.put(f"{SHEET}/setup", json=setup)
    assert labels_by_text(client) == {"a": "1", "b": "1", "d": "2", "e": "2"}


def test_a_surveys_header_rows_are_no_rows_also_after_a_restart(serve):
    client = serve()
    client.put(f"{SHEET}?file=survey.csv", content=QUALTRICS)
    client.put(f"{SHEET}/setup", json=SETUP)
    client.put(f"{SHEET}/rows/2", json={"label": "animal"})
    assert labels_by_text(serve()) == {"the cat": "animal"}


def test_verdicts_that_a_release_stored_on_a_survey_keep_their_rows(serve, tmp_path):
    client = serve()
    folder = tmp_path / "workspace/tasks/s"
    folder.mkdir(parents=True)
    (folder / "upload.csv").write_text(QUALTRICS)
    record = {"format_version": 1, "file": "upload.csv", "title": "survey.csv", "setup": SETUP}
    (folder / "sheet.json").write_text(json.dumps(record | {"verdicts": {"2": {"label": "fruit"}}}))
    assert labels_by_text(client) == {"my apple": "fruit"}
