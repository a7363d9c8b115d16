"""Files as survey and labelling tools export them."""

import csv
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taskfit import TaskfitError
from taskfit.tables.columns import ColumnChoice, column_named, texts_of
from taskfit.tables.examples import read_examples, read_labelled, true_labels
from taskfit.tables.io import ReadOptions, open_table, read_table, write_table
from taskfit.tables.label_cells import label_in
from taskfit.text.names import Columns

EXPORTS = Path(__file__).with_name("exports")
QUALTRICS = {"text": ("Q1",), "label": "Q2"}
WORDING = {"text": ("What went wrong?",), "label": "Which team should see this?"}


def examples_in(path, *, multi_label=False, declared=(), **columns):
    given = Columns(**columns)
    return read_examples([path], declared, given, ReadOptions(), multi_label=multi_label)


def labels_by_text(path, **options):
    examples = examples_in(path, **options)
    return dict(zip(examples.texts, examples.labels, strict=True))


def expected(name):
    with (EXPORTS / name).open(newline="") as file:
        return {row["text"]: row["label"] for row in csv.DictReader(file)}


SINGLE = expected("plain.csv")
MULTI = {text: cell.split(";") for text, cell in expected("plain_multi.csv").items()}


@pytest.fixture
def save(tmp_path):
    """Writes rows, which are lists for CSV and xlsx, and objects for JSON Lines."""

    def save(name, rows):
        path = tmp_path / name
        if path.suffix == ".jsonl":
            path.write_text("\n".join(map(json.dumps, rows)))
        elif path.suffix == ".xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append([cell or None for cell in row])
            book.save(path)
        else:
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
        return path

    return save


def rows_of(name):
    with (EXPORTS / name).open(newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("qualtrics.csv", QUALTRICS),
        ("qualtrics.csv", WORDING),
        ("surveymonkey.csv", WORDING),
        ("doccano_list.jsonl", {}),
        ("prodigy_reject.jsonl", {}),
        ("labelstudio_choices.json", {}),
        ("merged_cells.xlsx", {}),
        ("error_cells.xlsx", {}),
        ("class_label.parquet", {}),
    ],
)
def test_an_export_gives_the_labels_of_the_plain_file(name, columns):
    assert labels_by_text(EXPORTS / name, **columns) == SINGLE


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("doccano_hash.csv", {}),
        ("labelstudio_choices.csv", {}),
        ("spacy_cats.jsonl", {}),
        ("spacy_cats.jsonl", {"label": "cats"}),
        ("jira.csv", {"text": ("Summary",), "label": "Labels"}),
        ("jira.csv", {"text": ("Summary",)}),
        ("onehot.csv", {}),
        ("bracket_lists.csv", {}),
        ("bracket_lists.quoted.csv", {}),
    ],
)
def test_a_multi_label_export_is_read_alike_by_fit_and_evaluate(name, columns):
    assert labels_by_text(EXPORTS / name, multi_label=True, **columns) == MULTI
    fitted = examples_in(EXPORTS / name, multi_label=True, **columns)
    choice = ColumnChoice(Columns(), fitted.columns)
    rows, _ = read_labelled(EXPORTS / name, choice, ReadOptions(), multi_label=True)
    known = ["billing", "delivery", "repair"]
    truth = true_labels(rows, known, multi_label=True, task_separator=fitted.separator)
    assert list(map(list, truth)) == list(MULTI.values())


@pytest.mark.parametrize("name", ["qualtrics.csv", "surveymonkey.csv"])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_predict_gets_a_surveys_responses_only(save, name, suffix):
    path = save(f"survey{suffix}", rows_of(name))
    with open_table(path, ReadOptions()) as table:
        assert [row[-2] for row in table.rows()] == list(SINGLE)
        assert table.count == 9
    with open_table(path, ReadOptions(), limit=2) as table:
        assert [row[-2] for row in table.rows()] == list(SINGLE)[:2]


def test_a_surveys_header_rows_can_be_kept():
    table = read_table(EXPORTS / "qualtrics.csv", ReadOptions(keep_header_rows=True))
    assert table.rows == rows_of("qualtrics.csv")[1:]


@pytest.mark.parametrize(
    "header",
    [
        [["StartDate", "ResponseId", "Q1"], ["Start Date", "Response ID", "Why?"]],
        [["StartDate", "ResponseId", "Q1"], ["Startdatum", "Antwort-ID", "Warum?"]],
        [["V8", "V1", "Q1"], ["StartDate", "ResponseID", "Why?"]],
    ],
)
def test_qualtrics_without_import_ids(save, header):
    response = ["2031-03-01", "R_1a", "Too slow"]
    assert read_table(save("a.csv", [*header, response])).rows == [response]


def test_a_survey_whose_extra_rows_were_deleted_loses_no_response(save):
    for name, header_rows in (("qualtrics.csv", 3), ("surveymonkey.csv", 2)):
        rows = rows_of(name)
        assert read_table(save(name, [rows[0], *rows[header_rows:]])).rows == rows[header_rows:]


def test_surveymonkeys_tick_boxes_are_a_rows_labels(save):
    path = save(
        "a.csv",
        [
            ["Respondent ID", "Why?", "Teams", "", ""],
            ["", "Open-Ended Response", "billing", "repair", "Other (please specify)"],
            ["1", "a", "billing", "repair", ""],
            ["2", "b", "", "repair", "the boss"],
        ],
    )
    labels = labels_by_text(path, multi_label=True, text=("Why?",), label="Teams")
    assert labels == {"a": ["billing", "repair"], "b": ["repair"]}
    assert read_table(path).columns[-1] == "Teams - Other (please specify)"


def test_prodigys_other_rows_are_counted_and_given_back(caplog, tmp_path):
    path = EXPORTS / "prodigy_reject.jsonl"
    examples_in(path)
    assert "skipped 3 rows that Prodigy marks as rejected or ignored" in caplog.text
    table = read_table(path)
    assert label_in(table.rows[-1][1]) == ""
    write_table(table, tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == path.read_text()


def test_prodigys_choices(save):
    rows = [
        {"text": "a", "accept": ["x", "y"], "answer": "accept"},
        {"text": "b", "accept": [], "answer": "accept"},
        {"text": "c", "accept": ["x"], "answer": "ignore"},
    ]
    assert labels_by_text(save("a.jsonl", rows), multi_label=True) == {"a": ["x", "y"], "b": []}


def test_a_column_named_answer_is_not_always_prodigys(save):
    rows = [["text", "label", "answer"], ["a", "x", "reject"], ["b", "y", "We will see"]]
    assert labels_by_text(save("a.csv", rows)) == {"a": "x", "b": "y"}


def test_doccanos_empty_list_is_not_labelled_in_a_multi_label_task():
    assert list(labels_by_text(EXPORTS / "doccano_list.jsonl", multi_label=True)) == list(SINGLE)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["C#", "Java", "C##Java", "Java#C#"], [["C#"], ["Java"], ["C#", "Java"], ["Java", "C#"]]),
        (["C#", "F#", "C#.NET", "#1"], [["C#"], ["F#"], ["C#.NET"], ["#1"]]),
        (["[UI];bug", "[UI]"], [["[UI]", "bug"], ["[UI]"]]),
        (["{a,b}", '{a,"c, d"}', "{}"], [["a", "b"], ["a", "c, d"], []]),
        (["('a', 'b')", "('a',)", "()"], [["a", "b"], ["a"], []]),
        (['c("a", "b")', "a", "character(0)"], [["a", "b"], ["a"], []]),
        (["{'a', \"it's\"}", "[np.str_('a'), np.str_('b')]"], [["a", "it's"], ["a", "b"]]),
        (["['a b'\n 'c d']", "array(['a b'], dtype=object)"], [["a b", "c d"], ["a b"]]),
        (['{"choices": ["a, b", "c"]}', "a, b"], [["a, b", "c"], ["a, b"]]),
        (["[3 7]", "[3, 12]", "n/a"], [[3, 7], [3, 12], []]),
    ],
)
def test_lists_as_programs_print_them(save, cells, labels):
    rows = [[f"text {number}", cell] for number, cell in enumerate(cells)]
    path = save("a.csv", [["text", "label"], *rows])
    assert examples_in(path, multi_label=True).labels == labels


def test_an_array_that_numpy_wrapped():
    labels = labels_by_text(EXPORTS / "wrapped_array.csv", multi_label=True)
    assert {text: [name.split()[0] for name in names] for text, names in labels.items()} == MULTI


@pytest.mark.parametrize(
    "name", ["bracket_lists.quoted.csv", "labelstudio_choices.csv", "spacy_cats.jsonl"]
)
def test_several_labels_in_a_row_need_the_flag(name):
    with pytest.raises(TaskfitError, match=r"line \d: the row has several labels.*--multi-label"):
        examples_in(EXPORTS / name)


@pytest.mark.parametrize("name", ["bracket_lists.csv", "doccano_hash.csv"])
def test_a_label_that_may_be_several_names_the_flag(caplog, name):
    examples_in(EXPORTS / name)
    assert "add --multi-label" in caplog.text


def test_an_unusual_separator_names_the_flag(save, caplog):
    rows = [["text", "label"], ["a", "x"], ["b", "y"], ["c", "x / y"]]
    examples_in(save("a.csv", rows), multi_label=True)
    assert "'x / y' is read as one label. If it is several, give --separator" in caplog.text


def test_ranges_in_brackets_stay_labels(save):
    rows = [["text", "label"], ["a", "[0, 10]"], ["b", "(10, 20]"], ["c", "(none)"]]
    assert examples_in(save("a.csv", rows)).labels == ["[0, 10]", "(10, 20]", "(none)"]


def task(text, *annotations):
    return {"id": 1, "data": {"id": 7, "ticket": text, "url": "u"}, "annotations": annotations}


def choice(label, **keys):
    result = {"from_name": "team", "to_name": "ticket", "value": {"choices": [label]}}
    return {"result": [result], **keys}


def test_which_of_label_studios_annotations_counts(save):
    tasks = [
        task("no annotation"),
        task("no result", {"result": []}),
        task("cancelled", choice("x", was_cancelled=True)),
        task("taken back", choice("x"), {"result": []}),
        task("corrected", choice("x"), choice("y")),
        task("reviewed", choice("x", ground_truth=True), choice("y")),
    ]
    assert labels_by_text(save("a.jsonl", tasks)) == {"corrected": "y", "reviewed": "x"}


def test_predict_finds_the_texts_in_label_studios_tasks():
    with open_table(EXPORTS / "labelstudio_choices.json", ReadOptions()) as table:
        columns = ColumnChoice(Columns(), Columns()).text(table.header)
        assert texts_of(next(table.parts(100)), columns) == list(SINGLE)


def test_label_studios_control_may_have_any_name(save):
    rows = [["annotation_id", "annotator", "id", "review", "mood"], ["1", "1", "1", "a", "glad"]]
    assert labels_by_text(save("a.csv", rows)) == {"a": "glad"}


def test_whole_floats_are_the_integers(save):
    assert examples_in(EXPORTS / "float_labels.csv").labels == ["1", "2", "3"] * 3
    rows = [["text", "label"], ["a", "1.0"], ["b", "1.1"], ["c", "1.10"]]
    assert examples_in(save("a.csv", rows)).labels == ["1.0", "1.1", "1.10"]
    floats, _ = read_labelled(
        EXPORTS / "float_labels.csv", ColumnChoice(Columns(), Columns()), ReadOptions()
    )
    assert true_labels(floats, ["1.0", "2.0", "3.0"]) == [("1.0",), ("2.0",), ("3.0",)] * 3


def test_jiras_columns_are_given_back_as_they_were():
    table = read_table(EXPORTS / "jira.csv")
    assert [table.columns, *table.rows] == rows_of("jira.csv")
    assert column_named(table, "labels") == 4


def test_error_values_are_no_labels_or_texts(save, caplog):
    rows = [["text", "label"], ["a", "#N/A"], ["b", "#REF!"], ["#VALUE!", "x"], ["d", "#1"]]
    assert labels_by_text(save("a.csv", rows)) == {"d": "#1"}
    assert "skipped 2 rows without a label" in caplog.text


def test_one_hot_columns_without_the_flag(save):
    rows = [["id", "note", "x", "y"], ["7", "a", "TRUE", "FALSE"], ["8", "b", "0.0", "1.0"]]
    assert labels_by_text(save("a.csv", rows), text=("note",)) == {"a": "x", "b": "y"}
    with pytest.raises(TaskfitError, match=r"'billing', 'delivery', 'repair'.*--multi-label"):
        examples_in(EXPORTS / "onehot.csv")


@pytest.mark.parametrize(("one", "zero"), [("1.000e+00", "0.000e+00"), ("1", "NA"), ("1", "NaN")])
def test_a_one_hot_column_as_numpy_r_or_pandas_writes_it(save, one, zero):
    header, *rows = rows_of("onehot.csv")
    for row in rows:
        row[1] = one if row[1] == "1" else zero
    assert labels_by_text(save("a.csv", [header, *rows]), multi_label=True) == MULTI


def test_a_slip_in_a_one_hot_column_is_named_and_drops_no_label(save):
    rows = rows_of("onehot.csv")
    rows[2][1] = "1?"
    with pytest.raises(TaskfitError, match=r"line 3: the 0/1 column 'billing' holds '1\?'"):
        examples_in(save("a.csv", rows), multi_label=True)


@pytest.mark.parametrize("vectors", [["[1, 0]", "[0, 1]"], ["[1. 0. 1.]", "[0. 0. 1.]"]])
def test_vectors_of_0_and_1_are_refused(save, vectors):
    printed = save("a.csv", [["text", "label"], *zip("ab", vectors, strict=True)])
    for path in (printed, EXPORTS / "multi_hot.jsonl"):
        with pytest.raises(TaskfitError, match="holds 0/1 vectors"):
            examples_in(path, multi_label=True)


def test_spans_are_not_taken_for_labels():
    with pytest.raises(TaskfitError, match=r"line 1.*--field"):
        examples_in(EXPORTS / "span_labels.jsonl")


def test_class_labels_still_suit_a_task_that_knows_the_codes():
    path = EXPORTS / "class_label.parquet"
    rows, _ = read_labelled(path, ColumnChoice(Columns(), Columns()), ReadOptions())
    assert true_labels(rows, [0, 1, 2]) == [(0,), (1,), (2,)] * 3


def test_a_list_of_class_labels(tmp_path):
    feature = {"_type": "List", "feature": {"_type": "ClassLabel", "names": ["joy", "fear"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": {"labels": feature}}})}
    table = pa.table({"text": ["a", "b"], "labels": [[0, 1], [1]]}, metadata=metadata)
    pq.write_table(table, tmp_path / "a.parquet")
    labels = labels_by_text(tmp_path / "a.parquet", multi_label=True)
    assert labels == {"a": ["joy", "fear"], "b": ["fear"]}
