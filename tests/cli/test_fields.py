import json

import pytest

from taskfit import load

FLAGS = ["--field", "fruit=the fruit", "--field", "tool=the tool"]
ROWS = "note,Fruit,tool\nmy apple is red,apple,\na saw is here,n/a,saw\na big dog,,\n"


@pytest.fixture
def labelled(tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    return tmp_path / "rows.csv"


@pytest.fixture
def fields(cli, t5, tmp_path, labelled):
    outcome = cli(
        "fit", labelled, *FLAGS, "--backbone", t5, "--steps", 1, "-o", tmp_path / "things"
    )
    assert outcome.status == 0, outcome.err
    return tmp_path / "things"


def test_a_blank_is_unlabelled_and_na_is_absent(cli, fields, labelled):
    assert [field.examples for field in load(fields).task_.spec.fields] == [2, 1]
    scores = json.loads(cli("evaluate", fields, labelled, "--json").out)
    counts = [
        (field["field"], field["rows"], field["answerable_rows"]) for field in scores["fields"]
    ]
    assert counts == [("fruit", 2, 1), ("tool", 1, 1)]
    truth = [{"fruit": "apple"}, {"fruit": None, "tool": "saw"}]
    assert scores["accuracy"] == load(fields).score(["my apple is red", "a saw is here"], truth)
    assert "on 3 labelled cells" in cli("evaluate", fields, labelled).out


def test_predict_adds_two_columns_a_field(cli, fields, tmp_path):
    (tmp_path / "new.csv").write_text("id,note\n1,the old pear\n2,\n")
    header, first, second = cli("predict", fields, tmp_path / "new.csv").rows
    assert header == ["id", "note", "fruit", "fruit_confidence", "tool", "tool_confidence"]
    assert first[2::2] == [v or "" for v in load(fields).predict(["the old pear"])[0].values()]
    assert second == ["2", "", "", "", "", ""]


def test_predict_keeps_the_inputs_own_values_and_mixes_kinds_of_task(cli, fields, task, labelled):
    assert cli("predict", fields, labelled).rows[0][1:5] == [
        *("Fruit", "tool"),
        *("fruit_2", "fruit_confidence_2"),
    ]
    header = cli("predict", task, fields, labelled, "--text-column", "note").rows[0]
    assert header[3::2] == ["topics_prediction", "things_fruit", "things_tool"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--field", "day"], "'day' has no description"),
        (["--field", "day="], "'day' has no description"),
        (["--field", "=Date"], "A field is named ''"),
        (["--field", "day=a", "--field", "day=b"], "'day' is given twice"),
        (["--field", "day=a", "--label", "x"], "labels or fields"),
        (["--free-text", "--label", "x"], "Add --field"),
        (["--field", "day=a"], "no column named after a field ('day')"),
        (["--field", "note=a", "--text-column", "note"], "both the text and a field"),
    ],
)
def test_mistakes_are_named(cli, tmp_path, labelled, flags, message):
    outcome = cli("fit", labelled, *flags, "-o", tmp_path / "t")
    assert (outcome.status, (tmp_path / "t").exists()) == (2, False)
    assert message in outcome.err


def test_evaluate_gives_precision_and_recall_and_a_report_of_misses(cli, fields, tmp_path):
    rows, report = tmp_path / "checked.csv", tmp_path / "report.html"
    rows.write_text("note,fruit\nthe old pear,plum\n")
    scores = json.loads(cli("evaluate", fields, rows, "--json", "--report", report).out)
    assert scores["recall"] == scores["fields"][0]["recall"] == scores["value_f1"] == 0
    assert '<mark class="missed">plum</mark>' in report.read_text(encoding="utf-8")
    assert "Recall: 0.0%" in cli("evaluate", fields, rows).out
