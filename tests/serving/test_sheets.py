import csv
import io
import time

import openpyxl
import pytest
import tiny

TEXTS, LABELS = tiny.sentences(6)
SHEET = "/v1/sheets/s"
SETUP = {"text_column": 1, "labels": dict.fromkeys(tiny.TOPICS, "")}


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
        asked.append(row := settled(client)["next"])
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
    assert (state["estimate"]["accuracy"], state["estimate"]["rows"]) == (right / 2, 2)


def test_verdicts_outlive_a_change_of_labels_and_win_in_the_download(client):
    client.put(f"{SHEET}/rows/1", json={"label": "animal"})
    client.put(f"{SHEET}/setup", json=SETUP | {"labels": {"fruit": "", "tool": ""}})
    assert settled(client)["labelled"] == 0
    client.put(f"{SHEET}/setup", json=SETUP | {"label_column": 2})
    header, *rows = csv.reader(
        io.StringIO(client.get(f"{SHEET}/download").content.decode("utf-8-sig"))
    )
    assert header == ["id", "note", "kind", "prediction", "confidence"]
    assert [row[3:] for row in rows[:2]] == [["fruit", "1.0"], ["animal", "1.0"]]
    assert [row[1] for row in rows] == TEXTS
    assert all(float(row[4]) < 1 for row in rows[2:])
    client.delete(f"{SHEET}/rows/1")
    assert settled(client)["labelled"] == 1


def test_a_workbook_comes_back_as_one_with_its_types(serve):
    client, book, data = serve(), openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "text"], [7, "my apple"], [8, None]):
        book.active.append(row)
    book.save(data)
    client.put(f"{SHEET}?file=b.xlsx", content=data.getvalue())
    client.put(f"{SHEET}/setup", json=SETUP)
    rows = list(
        openpyxl.load_workbook(io.BytesIO(client.get(f"{SHEET}/download").content)).active.values
    )
    assert (rows[1][:2], rows[2]) == ((7, "my apple"), (8, None, None, None))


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
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
    assert (settled(client)["labelled"], client.get("/v1/sheets").json()) == (0, {"sheets": ["s"]})
    assert client.delete("/v1/tasks/s").status_code == 204
    assert not list((tmp_path / "workspace/tasks").iterdir())
