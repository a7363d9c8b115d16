"""Weights, waves, quotes, several tasks and screening: from the command and from Python."""

import json
import pickle
import shutil

import openpyxl
import pandas as pd
import pytest
import tiny

import taskfit
from taskfit import Classifier, TaskfitError, load
from taskfit.tables.table import Table, Typed
from taskfit.workflows.count_columns import read_weights
from taskfit.workflows.groups import sort_waves

TEXTS, LABELS = tiny.sentences(40, seed=5)
SURVEY = pd.DataFrame(
    {
        "text": TEXTS,
        "weight": [2.5 if label == "fruit" else 0.5 for label in LABELS],
        "wave": ["Q1 2026", "Q4 2025"] * 60,
        "region": ["=North", "=North", "<b>south", "<b>south"] * 30,
    }
)
CHECKED = dict(list(enumerate(LABELS))[::3])


def save(frame, path):
    frame.to_csv(path, index=False)
    return path


@pytest.fixture
def source(tmp_path):
    return save(SURVEY, tmp_path / "survey.csv")


@pytest.fixture
def checked(tmp_path):
    return save(SURVEY.assign(label=LABELS).iloc[list(CHECKED)], tmp_path / "checked.csv")


def as_json(cli, *arguments):
    outcome = cli(*arguments, "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_python_gives_the_commands_counts_and_a_notebook_shows_them(cli, task, source, checked):
    flags = ["--by", "region", "--weight", "weight", "--compare", "wave", "--quotes", 2]
    printed = as_json(cli, "count", task, source, "--checked", checked, *flags)
    columns = {"by": [SURVEY.region], "weights": SURVEY.weight, "compare": SURVEY.wave}
    counts = taskfit.count(load(task), SURVEY.text, checked=CHECKED, quotes=2, **columns)
    assert counts == printed
    fruit = next(entry for entry in counts["labels"] if entry["label"] == "fruit")
    assert 1 / 3 < fruit["interval"][0] < 2.5 / 3.5 < fruit["interval"][1]
    assert [change["group"] for change in counts["changes"][::3]] == [None, "<b>south", "=North"]
    assert {(c["from_wave"], c["to_wave"]) for c in counts["changes"]} == {("Q4 2025", "Q1 2026")}
    html = pickle.loads(pickle.dumps(counts))._repr_html_()
    assert html.count("<table>") == 5
    assert f"{fruit['share']:.1%}" in html
    assert "<b>" not in html


def test_the_report_is_written_as_a_page_and_as_a_workbook(cli, task, source, checked, tmp_path):
    page, book = tmp_path / "report.html", tmp_path / "report.xlsx"
    flags = ["--by", "region", "--weight", "weight", "--compare", "wave", "--quotes", 2]
    arguments = ["count", task, source, "--checked", checked, *flags]
    counts = as_json(cli, *arguments, "--report", page, "--report", book)
    first = counts["labels"][0]
    quote = first["quotes"][0]["text"]
    html = page.read_text(encoding="utf-8")
    assert "Q4 2025 to Q1 2026" in html
    assert quote in html
    assert "<b>" not in html
    sheets = openpyxl.load_workbook(book)
    assert sheets.sheetnames == ["All rows", "By region", "By wave", "Changes", "Quotes", "Notes"]
    label, *figures = (cell.value for cell in sheets["All rows"][2][:4])
    assert (label, figures) == (first["label"], pytest.approx([first["share"], *first["interval"]]))
    assert len(sheets["All rows"]._charts) == 1
    assert (sheets["By region"]["A5"].value, sheets["By region"]["A5"].data_type) == ("=North", "s")
    assert sheets["Changes"]["G2"].value == pytest.approx(counts["changes"][0]["change"])
    printed = cli(*arguments).out
    assert "beyond chance" in printed
    assert quote in printed


def test_quotes_are_different_passages_of_rows_that_nobody_disputed(task):
    classifier = load(task)
    texts = [f"{text}. {text} {text}." for text in TEXTS[:40:8]] * 2
    (label, *_) = classifier.predict(texts)
    other = next(name for name in tiny.TOPICS if name != label)
    details = classifier.predict_details(texts)
    passages = {
        text[d["start"] : d["end"]]
        for text, d in zip(texts[1:5], details[1:5], strict=True)
        if d["label"] == label
    }
    counts = taskfit.count(classifier, texts, labelled={0: other, 5: other}, quotes=9)
    (entry,) = (entry for entry in counts["labels"] if entry["label"] == label)
    assert passages
    assert sorted(quote["text"] for quote in entry["quotes"]) == sorted(passages)


def test_several_tasks_share_a_file_of_checked_rows(cli, task, backbone, source, tmp_path):
    themes = tmp_path / "themes"
    Classifier(["fruit", "tool"], backbone=backbone, multi_label=True).fit().save(themes)
    header, *rows = cli("suggest", task, themes, source, "--random", "-n", 30).rows
    assert header[-2:] == ["topics_label", "themes_label"]
    drawn = pd.DataFrame(rows, columns=header).assign(
        topics_label="tool", themes_label="fruit;tool"
    )
    both = save(drawn, tmp_path / "both.csv")
    book = tmp_path / "report.xlsx"
    counts = as_json(cli, "count", task, themes, source, "--checked", both, "--report", book)
    files = []
    for folder, result in zip((task, themes), counts["tasks"], strict=True):
        own = drawn[["text"]].assign(label=drawn[f"{folder.name}_label"])
        files += ["--checked", save(own, tmp_path / f"{folder.name}.csv")]
        assert result == {"task": folder.name, **as_json(cli, "count", folder, source, *files[-2:])}
    assert as_json(cli, "count", task, themes, source, *files) == counts
    assert openpyxl.load_workbook(book).sheetnames == [
        "topics All rows",
        "themes All rows",
        "Notes",
    ]
    assert "no column for the task" in cli("count", task, themes, source, *files[:2]).err
    twin = shutil.copytree(task, tmp_path / "topics")
    assert "same name" in cli("count", task, twin, source).err


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("weight", [1] * 119 + [-1], "line 121: the weight in 'weight' is negative"),
        ("weight", [1, None] * 60, "line 3: the weight in 'weight' is missing"),
        ("weight", ["high"] * 120, "is not a number"),
        ("weight", [0] * 120, "every weight in 'weight' is 0"),
        ("wave", [1, 2, 2] * 40, "The wave '2' has no checked rows"),
        ("wave", [1] * 120, "Comparing takes two waves"),
    ],
)
def test_bad_weights_and_waves_are_refused(cli, task, checked, tmp_path, column, values, message):
    source = save(SURVEY.assign(**{column: values}), tmp_path / "bad.csv")
    report = tmp_path / "report.html"
    report.write_text("last week's")
    flags = ["--checked", checked, "--weight", "weight", "--compare", "wave", "--report", report]
    outcome = cli("count", task, source, *flags)
    assert (outcome.status, report.read_text()) == (2, "last week's")
    assert message in outcome.err


def test_without_any_check_a_change_has_no_verdict(task):
    counts = taskfit.count(task, SURVEY.text, compare=SURVEY.wave)
    assert {(c["interval"], c["beyond_chance"]) for c in counts["changes"]} == {(None, None)}


def weigh(*cells, delimiter=";"):
    rows = [[cell] for cell in cells]
    return read_weights(Table("a.csv", ["w"], rows, range(9), delimiter=delimiter), "w")


def test_weights_are_read_as_people_write_them():
    assert weigh("0,85", "1,250", "2") == weigh(".85", " 1.25 ", "2E0") == [0.85, 1.25, 2]
    assert weigh("1.234,5", "1 000") == weigh("1,234.5", "1'000") == [1234.5, 1000]
    assert weigh("\uff10.\uff15", "1\xa0000") == [0.5, 1000]
    assert weigh("85%", Typed("1.2", 1.2345)) == [0.85, 1.2345]
    assert weigh("1.250", "2", delimiter=",") == [1.25, 2]
    with pytest.raises(TaskfitError, match=r"'1,250' may be 1250 or 1\.25"):
        weigh("1,250", "2")


def test_a_row_of_totals_is_not_weighed():
    table = Table("a.csv", ["text", "w"], [["a", "1"], ["b", "2"], ["Total", "3"]], [2, 3, 4])
    with pytest.raises(TaskfitError, match="line 4: this row is a total"):
        read_weights(table, "w")


def test_waves_are_in_the_order_of_time():
    assert sort_waves(["Wave 10", "Wave 9"]) == ["Wave 9", "Wave 10"]
    assert sort_waves(["May 2026", "Autumn 2025", "June 2026"])[:2] == ["Autumn 2025", "May 2026"]
    assert sort_waves(["pre", "post"]) == ["pre", "post"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [1, 2]}, "120 texts, and weights has 2"),
        ({"weights": [float("nan")] * 120}, "position 0: the weight in 'weights' is missing"),
        ({"checked": {120: "fruit"}}, "positions from 0 to 119"),
        ({"checked": LABELS}, "mapping from a text's position"),
    ],
)
def test_wrong_arguments_in_python_are_explained(task, arguments, message):
    with pytest.raises(TaskfitError, match=message):
        taskfit.count(task, TEXTS, **arguments)


def test_an_empty_text_moves_no_other_rows_answer_or_weight(task):
    counts = taskfit.count(
        task, [None, "a", "b"], checked={1: "Tool", 2: "fruit"}, weights=[None, 3, 1]
    )
    assert [(e["label"], e["share"]) for e in counts["labels"][:2]] == [
        ("tool", 0.75),
        ("fruit", 0.25),
    ]


def test_python_gives_the_commands_scores(cli, task, span_task, tmp_path):
    rows = SURVEY.assign(label=LABELS, first=[text.split()[0] for text in TEXTS])
    file = save(rows[["text", "label", "first"]], tmp_path / "labelled.csv")
    scores = taskfit.evaluate(load(task), rows.text, rows.label, wanted_recall=0.8)
    assert scores == as_json(cli, "evaluate", task, file, "--wanted-recall", 0.8)
    assert f"{scores['labels'][0]['f1']:.1%}</td>" in scores._repr_html_()
    fields = taskfit.evaluate(span_task, rows.text, rows[["first"]])
    assert fields == as_json(cli, "evaluate", span_task, file)
    assert "under 1" in cli("evaluate", task, file, "--wanted-recall", 95).err


def test_screening_reads_the_likeliest_rows_and_bounds_the_rest(cli, task, source, tmp_path):
    truth = dict(zip(TEXTS, LABELS, strict=True))

    def label(name, *flags):
        header, *rows = cli("suggest", task, source, *flags).rows
        frame = pd.DataFrame(rows, columns=header)
        return save(frame.assign(label=frame.text.map(truth)), tmp_path / name), frame

    cutoffs = taskfit.evaluate(task, TEXTS, LABELS, wanted_recall=0.8)["recall_cutoffs"]
    (fruit,) = (entry for entry in cutoffs if entry["label"] == "fruit")
    read, likely = label("read.csv", "--most-likely", "Fruit", "--threshold", fruit["cutoff"])
    found = list(likely.text.map(truth)).count("fruit")
    new = likely.text[~likely.text.isin(tiny.sentences(6)[0])]  # Examples are not scored.
    assert len(new) / 119 == fruit["to_read"]
    assert list(new.map(truth)).count("fruit") / fruit["rows"] == fruit["recall"]
    assert likely.probability.astype(float).is_monotonic_decreasing
    drawn, others = label("drawn.csv", "--labelled", read, "--random", "-n", 10)
    assert not set(others.text) & set(likely.text)
    found += list(others.text.map(truth)).count("fruit")
    counts = as_json(cli, "count", task, source, "--labelled", read, "--checked", drawn)
    (left,) = (entry for entry in counts["remaining"] if entry["label"] == "fruit")
    assert left["found"] == found
    assert 40 - found <= left["at_most"] <= 110 - len(likely)
    assert "Did you mean 'fruit'" in cli("suggest", task, source, "--most-likely", "friut").err
