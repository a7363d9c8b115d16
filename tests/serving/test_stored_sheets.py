"""A stored sheet keeps each answer on its row, and is private."""

import gc
import io
import json
import stat
import sys

import openpyxl
import pytest
from sheet_client import Tab, labels_question

from taskfit.labelling import upgrades, upload
from taskfit.labelling.upload import Upload
from taskfit.labelling.workspace import Workspace
from taskfit.serving.sheets import download

QUALTRICS = """ResponseId,Q1,Q2
Response ID,What did you see?,Its kind
"{""ImportId"":""_recordId""}","{""ImportId"":""QID1_TEXT""}","{""ImportId"":""QID2""}"
R_1,my apple,fruit
R_2,a saw,tool
R_3,the cat,
"""


def test_a_surveys_header_rows_are_no_rows_also_after_a_restart(serve):
    Tab(serve()).start(content=QUALTRICS, text_columns=[1]).answer([2], ["l3"])
    assert Tab(serve()).answered() == {"the cat": ["l3"]}


def test_verdicts_that_a_release_stored_on_a_survey_keep_their_rows(serve, tmp_path):
    tab = Tab(serve())
    folder = tmp_path / "workspace/tasks/s"
    folder.mkdir(parents=True)
    (folder / "upload.csv").write_text(QUALTRICS)
    setup = {"text_column": 1, "labels": {"fruit": "", "tool": ""}}
    record = {"format_version": 1, "file": "upload.csv", "title": "survey.csv", "setup": setup}
    (folder / "sheet.json").write_text(json.dumps(record | {"verdicts": {"2": {"label": "fruit"}}}))
    assert tab.answered() == {"my apple": ["l1"]}


def test_another_reader_moves_no_answer(serve, monkeypatch):
    lines = [
        {"text": "a dog", "label": "tool", "answer": "reject", "size": 1.5},
        {"text": "my apple", "label": "fruit", "answer": "accept", "size": 2},
        {"text": "a saw", "label": "", "answer": "accept", "size": None},
    ]
    content = "\n".join(map(json.dumps, lines)).encode()
    tab = Tab(serve()).start(labels_question(file_column=1), content=content, file="a.jsonl")
    tab.answer([2], ["l2"])

    def drop_a_row(*arguments, read_table=upload.read_table):
        table = read_table(*arguments)
        del table.rows[0]
        return table

    for module in (download, upgrades, upload):
        monkeypatch.setattr(module, "read_table", drop_a_row)
    tab = Tab(serve())
    assert tab.answered() == {"my apple": ["l1"], "a saw": ["l2"]}
    rows = list(map(json.loads, tab.download().splitlines()))
    assert [{key: row[key] for key in lines[0]} for row in rows] == lines
    assert rows[2]["topic"] == "tool"


def store_version_2(folder, rows):
    """Write a sheet whose second row is a formula, which version 2 read as a text."""
    book, data = openpyxl.Workbook(), io.BytesIO()
    for text in ("text", "my apple", "=A2&A4", "a saw"):
        book.active.append([text])
    book.save(data)
    folder.mkdir(parents=True)
    (folder / "upload.xlsx").write_bytes(data.getvalue())
    record = {"file": "upload.xlsx", "title": "a.xlsx", "has_journal": True, "rows": rows}
    (folder / "sheet.json").write_text(json.dumps(record | {"format_version": 2}))
    labels = [{"id": "l1", "name": "fruit"}, {"id": "l2", "name": "tool"}]
    question = {"id": "q1", "name": "topic", "kind": "labels", "labels": labels}
    changes = [
        {"plan": {"text_columns": [0], "questions": [question]}},
        {"entries": [{"row": 2, "question": "q1", "values": ["l2"]}]},
    ]
    (folder / "changes.jsonl").write_text("".join(f"{json.dumps(c)}\n" for c in changes))


def test_an_older_sheet_gets_the_rows_that_it_was_answered_with(serve, tmp_path):
    tab = Tab(serve())
    store_version_2(tmp_path / "workspace/tasks/s", rows=3)
    assert tab.answered() == {"a saw": ["l2"]}
    stored = json.loads((tmp_path / "workspace/tasks/s/sheet.json").read_bytes())
    assert stored["format_version"] == 3
    store_version_2(tmp_path / "workspace/tasks/other", rows=4)
    assert "had 4 rows" in tab.http.get("/v1/sheets/other/state").json()["detail"]


@pytest.mark.parametrize("junk", [b"\n", b" \r\n\n", b"\0\0\0\n", b'{"entr\0\0', b'{"entr'])
def test_a_blank_or_unfinished_last_line_locks_no_sheet(serve, tmp_path, junk):
    Tab(serve()).start(content=b"text\nmy apple\na saw\n").answer([0], ["l1"])
    with (tmp_path / "workspace/tasks/s/changes.jsonl").open("ab") as file:
        file.write(junk)
    Tab(serve()).answer([1], ["l2"])
    assert Tab(serve()).answered() == {"my apple": ["l1"], "a saw": ["l2"]}


@pytest.mark.parametrize("junk", [b"\0\0\n", b"hello\n", b'{"entries": 1}\n'])
def test_a_damaged_line_is_named_and_nothing_is_overwritten(serve, tmp_path, junk):
    Tab(serve()).start().answer([0], ["l1"])
    path = tmp_path / "workspace/tasks/s/changes.jsonl"
    damaged = path.read_bytes().replace(b"\n", b"\n" + junk, 1)
    path.write_bytes(damaged)
    assert "changes.jsonl, line 2," in Tab(serve()).send([1], ["l1"]).json()["detail"]
    assert path.read_bytes() == damaged


def test_only_the_latest_sheets_stay_in_memory(serve):
    http = serve()
    first = Tab(http, "first").start(content=b"text\nmy apple\na saw\n")
    first.answer([1], ["l2"])
    first.settle()
    for number in range(8):
        tab = Tab(http, f"s{number}")
        tab.upload(file="one of many.csv")
        tab.get("file")
    assert len(http.get("/v1/sheets").json()["sheets"]) == 9
    titles = [item.table.source for item in gc.get_objects() if type(item) is Upload]
    assert titles.count("one of many.csv") == 4
    assert first.answered() == {"a saw": ["l2"]}


@pytest.mark.skipif(sys.platform == "win32", reason="reads POSIX permissions")
def test_a_workspace_and_its_token_are_their_owners_alone(tmp_path):
    tokens = []
    for folder in (tmp_path / "a", tmp_path / "a", tmp_path / "b"):
        workspace = Workspace(folder)
        tokens.append(workspace.token())
        workspace.close()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert stat.S_IMODE((folder / "token").stat().st_mode) == 0o600
        folder.chmod(0o755)  # As the first release left it.
    assert tokens[0] == tokens[1] != tokens[2]
