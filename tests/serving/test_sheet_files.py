"""What the page is given, and what it gives back."""

import csv
import datetime
import gzip
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest
from sheet_client import TEXTS, Tab, build_workbook, field_question, labels_question, to_csv

from taskfit import TaskfitError, load
from taskfit.labelling.questions import PlanLabel, PlanQuestion
from taskfit.labelling.stored_rows import dump_table, load_table
from taskfit.labelling.upload import Upload, receive_upload
from taskfit.model.fit import TaskFitter
from taskfit.tables.examples import read_examples
from taskfit.tables.io import ReadOptions, read_table
from taskfit.text.names import Columns

EXPORTS = Path(__file__).parents[1] / "tables/exports"

pytestmark = pytest.mark.usefixtures("tiny_extractors")


@pytest.fixture
def tab(serve):
    return Tab(serve())


def test_a_workbook_keeps_its_sheets_and_gets_typed_cells(tab):
    content = build_workbook()
    refusal = tab.upload(content, "Shop.xlsx")
    assert refusal.json()["worksheets"] == ["Übersicht", "Notes 2031"]
    tab.upload(content, "Shop.xlsx", worksheet="Notes 2031").raise_for_status()
    questions = [labels_question(["=fruit", "tool"]), field_question("day", type="date")]
    tab.set_plan({"text_columns": [1], "questions": questions})
    tab.answer([0], ["l1"])
    tab.answer([0], ["3 May 2031"], "q2")
    data = tab.download()

    book = openpyxl.load_workbook(io.BytesIO(data))
    assert book.sheetnames == ["Übersicht", "Notes 2031"]
    title, _, header, answered, _, predicted = book["Notes 2031"].values
    assert title[0] == "Exported by the shop"
    assert dict(zip(header, answered, strict=True)) == {
        "id": 7,
        "text": "=1+1 my apple on 3 May 2031",
        "sent": datetime.datetime(2031, 5, 4),
        "topic": "=fruit",
        "topic_confidence": 1,
        "day": "3 May 2031",
        "day_confidence": 1,
        "day_parsed": datetime.datetime(2031, 5, 3),
        "topic_answered_by": "person",
        "day_answered_by": "person",
    }
    assert book["Notes 2031"]["D4"].data_type == "s"
    assert predicted[0] == "008"
    assert 0 < predicted[4] < 1
    assert predicted[-2:] == ("model", "model")
    before, after = zipfile.ZipFile(io.BytesIO(content)), zipfile.ZipFile(io.BytesIO(data))
    changed = {name for name in before.namelist() if before.read(name) != after.read(name)}
    assert changed == {"xl/worksheets/sheet2.xml", "xl/styles.xml"}


def test_a_delimited_file_keeps_its_delimiter_and_its_title(tab):
    rows = [["id", "text"], ["1", "my apple, old; red"], ["2", "=a saw"]]
    title = [["Notes of May"], []]
    for file, delimiter in (("a.csv", ";"), ("a.csv", "\t"), ("a.tsv", "\t"), ("a.csv", "|")):
        tab.start(content=to_csv([*title, *rows], delimiter), file=file)
        text = tab.download().decode("utf-8-sig")
        *above, header, first, second = csv.reader(io.StringIO(text), delimiter=delimiter)
        assert above == title
        assert header == ["id", "text", "topic", "topic_confidence", "topic_answered_by"]
        assert first[:2] == rows[1]
        assert second[1] == "'=a saw"
        assert 0 < float(first[3]) < 1
        tab.http.delete("/v1/tasks/s")


def test_json_and_parquet_come_back_with_confidences_as_numbers(tab, tmp_path):
    tab.start(content=b'{"id": 7, "text": "my apple"}\n', file="a.jsonl")
    row = json.loads(tab.download())
    assert row["id"] == 7
    assert isinstance(row["topic_confidence"], float)
    tab.http.delete("/v1/tasks/s")

    tab.start(content=(EXPORTS / "class_label.parquet").read_bytes(), file="a.parquet")
    (tmp_path / "back.parquet").write_bytes(tab.download())
    table = read_table(tmp_path / "back.parquet")
    assert isinstance(table.rows[0][table.columns.index("topic_confidence")].value, float)


def test_every_export_comes_back_with_its_rows(tab, tmp_path):
    files = {path.name: path.read_bytes() for path in EXPORTS.iterdir()}
    files["lines.txt"] = b"my apple\na saw, old\n"
    files["packed.csv.gz"] = gzip.compress(files["plain.csv"])
    files["half a pair.jsonl"] = b'{"text": "my apple \\ud83c"}\n'
    for name, content in files.items():
        tab.start(content=content, file=name)
        response = tab.http.get(f"{tab.path}/download").raise_for_status()
        path = tmp_path / response.headers["content-disposition"].split('"')[1]
        path.write_bytes(response.content)
        table = read_table(path)
        assert len(table.rows) == tab.get("file")["rows"], name
        (source,) = [at for at, column in enumerate(table.columns) if "answered_by" in column]
        assert "model" in table.column(source), name
        tab.http.delete("/v1/tasks/s")


def test_documents_become_rows_and_come_back_as_a_workbook(tab):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("a.txt", "my apple")
        archive.writestr("more/b.html", "<p>a <b>saw</b></p>")
        archive.writestr("c.pdf", "not a PDF")
    tab.start(content=data.getvalue(), file="letters.zip")
    texts = [row["text"] for row in tab.get("table", row=[0, 1, 2])["rows"]]
    assert texts == ["my apple", "", "a saw"]
    header, *rows = openpyxl.load_workbook(io.BytesIO(tab.download())).active.values
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    assert [row["file"] for row in rows] == ["a.txt", "c.pdf", "more/b.html"]
    assert [row["topic_answered_by"] for row in rows] == ["model", None, "model"]


def test_the_zip_has_the_latest_answer_and_works_as_it_is(serve, hold, cli, tmp_path):
    tab = Tab(serve()).start()
    tab.settle()
    whole_fit = hold(TaskFitter, "fit")
    tab.answer([0], ["l1"])
    with ThreadPoolExecutor() as pool:
        downloads = [
            pool.submit(tab.download, "tasks"),
            pool.submit(lambda: tab.http.get("/v1/tasks/s/download").content),
        ]
        assert whole_fit.reached.wait(60)
        whole_fit.release.set()
    shown = [row["topic"] for row in tab.download_rows()]
    for number, download in enumerate(downloads):
        path = tmp_path / f"Notes ({number}).ZIP"
        path.write_bytes(download.result())
        classifier = load(path)
        assert [entry.examples for entry in classifier.task_.spec.labelling().classes] == [0, 1, 0]
    assert classifier.predict(TEXTS[1:]).tolist() == shown[1:]

    (tmp_path / "new.csv").write_bytes(to_csv([["text"], *zip(TEXTS[1:])]))
    assert [row[1] for row in cli("predict", path, tmp_path / "new.csv").rows[1:]] == shown[1:]
    served = serve(path, workspace=None).post("/v1/tasks/s/predict", json={"texts": TEXTS[1:]})
    assert [row["label"] for row in served.json()["predictions"]] == shown[1:]


def test_a_zip_of_several_tasks_predicts_with_all_and_each_can_be_had_alone(tab, cli, tmp_path):
    tab.start(labels_question(), field_question("thing"))
    (tmp_path / "all.zip").write_bytes(tab.download("tasks"))
    (tmp_path / "one.zip").write_bytes(tab.download("tasks", part="fields"))
    (tmp_path / "new.csv").write_text("text\nmy apple\n")
    header, _ = cli("predict", tmp_path / "all.zip", tmp_path / "new.csv").rows
    assert {"topic_prediction", "fields_thing"} <= set(header)
    assert list(load(tmp_path / "one.zip").predict(["my apple"])[0]) == ["thing"]
    with pytest.raises(TaskfitError, match=r"holds the tasks 'fields'.*'topic'"):
        load(tmp_path / "all.zip")


def test_a_zip_that_holds_no_task_says_so(tmp_path):
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    with pytest.raises(TaskfitError, match="cannot be unzipped"):
        load(tmp_path / "cut.zip")
    with zipfile.ZipFile(tmp_path / "letters.zip", "w") as archive:
        archive.writestr("a.txt", "my apple")
    with pytest.raises(TaskfitError, match="holds no task"):
        load(tmp_path / "letters.zip")


@pytest.mark.parametrize("path", sorted(EXPORTS.iterdir()), ids=lambda path: path.name)
def test_the_labels_that_the_page_proposes_for_an_export_are_those_that_fit_reads(path):
    table, *_ = receive_upload(path.name, path.read_bytes())
    upload = Upload(load_table(json.loads(json.dumps(dump_table(table), default=str))))
    column = upload.likely_label_column
    offered = {"labels": [], "many": False} if column is None else dict(upload.offer_labels(column))
    given = Columns(text=(upload.table.columns[upload.likely_text_column],))
    try:
        examples = read_examples([path], [], given, ReadOptions(), multi_label=offered["many"])
    except TaskfitError:
        assert offered["labels"] == []
        return
    labels = [PlanLabel(id=name, name=name) for name in offered["labels"]]
    question = PlanQuestion(kind="labels", name="topic", labels=labels, many=offered["many"])
    texts = upload.texts([upload.likely_text_column])
    on_the_page = {}
    for row, answer in question.match_labels(upload, column).answers.items():
        on_the_page[texts[row]] = set(answer.values)
    in_fit = {}
    for text, label in zip(examples.texts, examples.labels, strict=True):
        in_fit[text] = set(map(str, label if offered["many"] else [label]))
    assert on_the_page == in_fit


def test_a_fields_column_is_read_as_fit_reads_it(tab):
    content = b"text,thing\nmy apple and a pear,apple; pear\nthe old,n/a\na saw,\n"
    tab.start(field_question("thing", many=True, file_column=1), content=content).settle()
    examples = tab.http.get("/v1/tasks/s/examples").json()["examples"]
    assert [example["values"] for example in examples] == [
        {"thing": ["apple", "pear"]},
        {"thing": []},
    ]


def test_numeric_labels_are_offered_in_their_order(tab):
    tab.upload(b"text,label\na,10\ntext,label\nb,2\nc,1.0\nd,-1\ne,1\nf,1\n")
    assert tab.get("file")["offered"] == {"labels": ["-1", "1", "2", "10"], "many": False}


def test_a_refusal_names_the_users_file_and_the_pages_controls(tab):
    cases = [
        (tab.upload(build_workbook(), "Shop.xlsx", worksheet="No"), "the list of worksheets"),
        (tab.upload(b"text\ncaf\xe9\n", "Shop.csv", encoding="utf-8"), "'Text encoding'"),
        (tab.upload(b"%PDF-1.7 cut", "Shop.pdf"), "No document could be read"),
        (tab.upload(b"PK\x03\x04", "Shop.zip"), "Shop.zip"),
    ]
    for refusal, cause in cases:
        message = refusal.json()["detail"]
        assert cause in message
        assert "--" not in message
        assert "upload." not in message


@pytest.mark.parametrize("name", ["b.xlsx", "b.xlsm"])
def test_a_workbook_comes_back_as_one_with_its_types(tab, name):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "text"], [7, "my apple"], [8, None]):
        book.active.append(row)
    book.save(data)
    tab.start(content=data.getvalue(), file=name)
    rows = list(openpyxl.load_workbook(io.BytesIO(tab.download())).active.values)
    assert rows[1][:2] == (7, "my apple")
    assert rows[2] == (8, None, None, None, None)


def test_a_file_of_any_name_comes_back(tab):
    for name in ("export.xls", "export.dat", "export 1.2", "chat.log"):
        tab.start(content="text\nmy apple\n", file=name)
        download = tab.http.get(f"{tab.path}/download")
        assert download.headers["content-disposition"] == 'attachment; filename="s-labelled.csv"'
        assert download.text.splitlines()[-1].startswith("my apple,")
        tab.http.delete("/v1/tasks/s")


def test_numbers_as_labels_are_read_as_fit_reads_them(tab):
    content = "kind,text\n1.0,a\n1,b\n#N/A,c\n2,d\n2,e\n"
    tab.start(labels_question(["1", "2"], file_column=0), content=content)
    assert tab.get("file")["columns"][0]["labels"] == ["1", "2"]
    assert tab.answered() == {"a": ["l1"], "b": ["l1"], "d": ["l2"], "e": ["l2"]}


def test_half_a_surrogate_pair_passes_through_every_response(tab):
    text = "my apple \ud83c"
    rows = [{"text": text, "kind": text}] * 2
    tab.start(field_question("thing"), content="\n".join(map(json.dumps, rows)), file="a.jsonl")
    body = json.dumps({"answers": [{"rows": [0], "question": "q1", "values": [text]}]})
    headers = {"content-type": "application/json"}
    tab.http.post(f"{tab.path}/answers", content=body, headers=headers).raise_for_status()
    tab.settle()
    assert tab.answered() == {text: [text]}
    assert tab.get("results")["parts"][0]["counts"]["q1"]["commonest"] == [[text, 2]]
