"""What the last commit of 0.1.0 stored opens whole, and gives the answers that it gave then."""

import csv
import io
import json
import pickle
import shutil
from pathlib import Path

import openpyxl
import pytest
from numpy.testing import assert_allclose
from starlette.testclient import TestClient

from taskfit import load
from taskfit.serving.app import build_app
from taskfit.serving.service import Service

FIXTURES = Path(__file__).parent / "fixtures" / "0.1.0"
ANSWERS = json.loads((FIXTURES / "answers.json").read_bytes())


def expand(text):
    """A long text is stored as the parts that it repeats."""
    if isinstance(text, str):
        return text
    return text["before"] + text["filler"] * text["times"] + text["after"]


TEXTS = list(map(expand, ANSWERS["texts"]))
INVOICES = list(map(expand, ANSWERS["invoices"]))


def assert_same_classification(model, released):
    assert model.classes_.tolist() == released["classes"]
    assert_allclose(model.predict_proba(TEXTS), released["probabilities"], atol=2e-4)
    if "labels" in released:
        assert list(model.predict(TEXTS)) == released["labels"]
    if "expected" in released:
        assert_allclose(model.predict_expected(TEXTS), released["expected"], atol=5e-4)


@pytest.mark.parametrize("name", ["classifier", "other", "multi-label", "scale", "question"])
def test_a_classifier_task(name, tmp_path):
    classifier = load(FIXTURES / name, runtime="torch")
    assert_same_classification(classifier, ANSWERS[name])
    classifier.save(tmp_path)
    assert_same_classification(load(tmp_path, runtime="torch"), ANSWERS[name])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickled_scale():
    scale = pickle.loads((FIXTURES / "scale.pickle").read_bytes())
    assert_same_classification(scale, ANSWERS["scale"])


def test_a_task_with_types_lists_and_choices(assert_contains, tmp_path):
    extractor = load(FIXTURES / "spans", runtime="torch")
    extractor.save(tmp_path)
    for model in (extractor, load(tmp_path, runtime="torch")):
        details = json.loads(json.dumps(model.predict_details(INVOICES), default=str))
        assert_contains(details, ANSWERS["spans"])


def test_a_workspaces_task():
    task = load(FIXTURES / "workspace" / "tasks" / "inbox" / "task", runtime="torch")
    assert_same_classification(task, ANSWERS["workspace-task"])


def read_rows(download):
    if isinstance(download, list):
        return download
    if isinstance(download, str):
        return list(csv.reader(io.StringIO(download), delimiter=";"))
    if not download.startswith(b"PK"):
        return read_rows(download.decode("utf-8-sig"))
    rows = openpyxl.load_workbook(io.BytesIO(download)).worksheets[-1].iter_rows(values_only=True)
    return [["" if cell is None else str(cell) for cell in row] for row in rows]


def without_guesses(download):
    """Return each row's own cells and people's answers. A sheet's model is fitted anew."""
    rows = read_rows(download)
    start = next(number for number, row in enumerate(rows) if "topic" in row)
    records = [dict(zip(rows[start], row, strict=True)) for row in rows[start + 1 :]]
    for record in records:
        for name in ("topic", "person"):
            if record.get(f"{name}_answered_by") == "model":
                del record[name], record[f"{name}_confidence"]
    return records


def test_a_workspace_keeps_each_answer_on_its_row(assert_contains, tmp_path):
    """The sheets hold a rename, checks, a skip, an undone answer, a workbook and documents."""
    workspace = shutil.copytree(FIXTURES / "workspace", tmp_path / "workspace")
    models = {"generator": str(FIXTURES.parent / "generator-v2")}
    for _ in ("as released", "once it has been opened"):
        app = build_app(Service((), workspace, "cpu", models, runtime="torch"), None)
        with TestClient(app, base_url="http://127.0.0.1") as client:
            for name, released in ANSWERS["workspace"].items():
                download = client.get(f"/v1/sheets/{name}/download").raise_for_status()
                assert_contains(without_guesses(download.content), without_guesses(released), name)
