"""Mistakes, a full disk and a failed fit are told, and lose nothing."""

import gzip

import pytest
from sheet_client import TEXTS, Tab, labels_question

from taskfit import TaskfitError
from taskfit.model.fit import TaskFitter


@pytest.fixture
def tab(serve):
    return Tab(serve()).start()


def test_mistakes_are_told_and_change_nothing(tab, tmp_path):
    other = Tab(tab.http, "x")
    plan = tab.state()["plan"]
    cases = [
        (tab.send([1], ["l9"]), 409, "does not suit 'topic'"),
        (tab.send([99], ["l1"]), 422, "Row 99"),
        (tab.put_plan(plan | {"text_columns": [3]}), 422, "1 columns"),
        (tab.put_plan(plan | {"questions": [labels_question(["a", "A"])]}), 422, "each once"),
        (tab.upload(b"text\nnew"), 409, "already"),
        (tab.http.put("/v1/tasks/s", json={"labels": ["a", "b"]}), 409, "on the page"),
        (other.upload(b"PK", "../../a.xlsx"), 422, "a.xlsx"),
        (other.upload(b"text\n"), 422, "no rows"),
        (tab.http.get(f"{other.path}/state"), 404, "no sheet"),
    ]
    for answer, status, cause in cases:
        assert answer.status_code == status, answer.text
        assert cause in answer.json()["detail"]
    assert tab.settle()["revision"] == 1
    assert [sheet["name"] for sheet in tab.http.get("/v1/sheets").json()["sheets"]] == ["s"]
    assert tab.http.delete("/v1/tasks/s").status_code == 204
    assert not list((tmp_path / "workspace/tasks").iterdir())


def test_a_small_upload_of_too_many_rows_is_refused(serve):
    packed = gzip.compress(b"text\n" + b"a\n" * 3_000_000, compresslevel=1)
    answer = Tab(serve()).upload(packed, "a.csv.gz")
    assert answer.status_code == 422
    assert "a.csv.gz has more rows than the limit of 200,000" in answer.json()["detail"]


def test_a_sheet_goes_on_through_a_full_disk_and_stores_its_task_afterwards(tab, full_disk):
    tab.settle()
    with full_disk(free_bytes=1000):
        tab.answer([1], ["l2"])
        assert "No space left on device" in tab.wait_for(lambda s: not s["is_busy"])["error"]
        assert tab.get("upcoming")["rows"]
    with full_disk(free_bytes=0):
        assert tab.send([2], ["l2"]).status_code == 507
    tab.http.post(f"{tab.path}/retry")
    tab.settle()
    examples = tab.http.get("/v1/tasks/s/examples").json()["examples"]
    assert [example["text"] for example in examples] == [TEXTS[1]]
    assert tab.download_rows()[1]["topic"] == "tool"


def test_a_fit_that_failed_is_tried_again(tab, monkeypatch):
    def fail(*arguments, **options):
        raise TaskfitError("The model cannot be downloaded.")

    with monkeypatch.context() as patch:
        tab.settle()
        patch.setattr(TaskFitter, "fit", fail)
        tab.answer([1], ["l2"])
        state = tab.wait_for(lambda state: not state["is_busy"])
        assert state["error"] == "The model cannot be downloaded."
    tab.http.post(f"{tab.path}/retry")
    tab.settle()
    assert all(tab.cells())
