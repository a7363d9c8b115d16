import json
import re
import shutil
import zipfile

import pytest
import tiny

from taskfit import Classifier, load
from taskfit.tables.io import read_table, write_table
from taskfit.tables.table import Table

TEXTS, LABELS = tiny.sentences(12, seed=3)


@pytest.fixture
def table(tmp_path):
    def write(texts, labels, name="rows.csv"):
        rows = list(map(list, zip(texts, labels, strict=True)))
        write_table(Table("", ["text", "label"], rows, []), tmp_path / name)
        return tmp_path / name

    return write


def test_a_task_that_is_accurate_enough_is_given_no_cutoff(cli, task, tmp_path):
    rows = tmp_path / "rows.csv"
    pairs = zip(TEXTS, load(task).predict(TEXTS), strict=True)
    rows.write_text("\n".join(["text,label", *map(",".join, pairs)]))
    summary = cli("evaluate", task, rows).out
    assert "No cut-off is needed" in summary
    assert "--abstain-below" not in summary
    assert json.loads(cli("evaluate", task, rows, "--json").out)["cutoff"]["cutoff"] == 0


def test_the_cutoff_that_evaluate_gives_does_what_it_says(cli, task, table):
    rows = table(TEXTS, LABELS)
    whole = json.loads(cli("evaluate", task, rows, "--json").out)
    assert whole["majority_baseline"] == 1 / 3
    wanted = whole["accuracy"] + 0.01
    cutoff = json.loads(cli("evaluate", task, rows, "--json", "--wanted-accuracy", wanted).out)
    cutoff = cutoff["cutoff"]
    predicted = cli("predict", task, rows, "--abstain-below", cutoff["cutoff"]).rows[1:]
    right = [label == found for _, label, found, _ in predicted if found]
    assert len(right) / len(TEXTS) == cutoff["coverage"] < 1
    assert sum(right) / len(right) == cutoff["accuracy"] >= wanted
    assert all(confidence for *_, confidence in predicted)
    shown = cli("evaluate", task, rows, "--abstain-below", cutoff["cutoff"]).out
    assert f"so it answers {cutoff['coverage']:.0%}" in shown


def test_an_ordered_task_is_scored_by_how_far_off_it_is(cli, backbone, table, tmp_path):
    scale = ["tool", "fruit", "animal"]
    classifier = Classifier(scale, ordered=True, backbone=backbone, steps=0).fit()
    classifier.save(tmp_path / "scale")
    steps = []
    for label, predicted in zip(LABELS, classifier.predict(TEXTS), strict=True):
        steps.append(abs(scale.index(label) - scale.index(predicted)))
    scores = json.loads(cli("evaluate", tmp_path / "scale", table(TEXTS, LABELS), "--json").out)
    assert scores["mean_absolute_error"] == pytest.approx(sum(steps) / len(steps))


def test_rows_that_the_task_was_fitted_on_are_counted(cli, task, table):
    texts, labels = tiny.sentences(6)
    rows = table([*(f" {t.upper()}" for t in texts[:4]), "cat cat cat"], [*labels[:4], "animal"])
    outcome = cli("evaluate", task, rows, "--json")
    assert json.loads(outcome.out)["fitted_rows"] == 4
    assert "fitted on 4 of these 5 rows" in outcome.err


def test_the_report_stands_alone_and_shows_text_as_text(cli, task, table, tmp_path):
    rows = table([*TEXTS, "<script>cat</script>"], [*LABELS, '<img src="x">'])
    assert cli("evaluate", task, rows, "--report", tmp_path / "report.html").status == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*?)</h2>", page) == [
        *("Labels", "Confusion matrix", "Calibration", "Coverage", "Most confident mistakes")
    ]
    assert "&lt;script&gt;cat" in page
    assert not re.search("<script|<img|//", page)


@pytest.mark.parametrize("pair", ["fruit; tool", "fruit|tool", "Fruit,tool", "['fruit', 'tool']"])
def test_several_labels_in_a_cell(cli, backbone, table, tmp_path, pair):
    rows = table([*TEXTS[::4], "pear saw", "is", "the"], [*LABELS[::4], pair, "n/a", ""])
    fitted = cli("fit", rows, "--multi-label", "--backbone", backbone, "-o", tmp_path / "task")
    assert "Write n/a where no label applies" in fitted.err
    classes = load(tmp_path / "task").task_.spec.labelling().classes
    assert [(c.label, c.examples) for c in classes] == [("animal", 3), ("fruit", 4), ("tool", 4)]
    mark = next(mark for mark in ("|", "t,t", ";") if mark in pair + ";").strip("t")
    every = cli("predict", tmp_path / "task", rows, "--threshold", 0).rows
    assert every[1][2] == mark.join(["animal", "fruit", "tool"])
    assert cli("predict", tmp_path / "task", rows, "--threshold", 1).rows[1][2] == ""
    flags = ("--json", "--threshold", 1, "--report", tmp_path / "page.html")
    scores = json.loads(cli("evaluate", tmp_path / "task", rows, *flags).out)
    assert (scores["accuracy"], scores["micro_f1"], scores["unknown_labels"]) == (1 / 11, 0, [])


def test_lists_of_numbers_in_json(cli, backbone, tmp_path):
    rows = [{"text": t, "label": own} for t, own in (("cat", [1]), ("saw", [1, 2]), ("is", []))]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    cli(
        "fit", tmp_path / "rows.json", "--multi-label", "--backbone", backbone, "-o", tmp_path / "t"
    )
    assert load(tmp_path / "t").classes_.tolist() == [1, 2]


def test_a_yes_no_task_and_cleaning_leave_the_input_as_it_was(cli, backbone, table, tmp_path):
    flags = ("--label", "fruit=apple pear", "--other", "no", "--clean", "--backbone", backbone)
    assert cli("fit", *flags, "-o", tmp_path / "task").status == 0
    texts = ["<p>pear</p><blockquote>saw</blockquote>", "pear"]
    _, noisy, plain = cli("predict", tmp_path / "task", table(texts, "ab")).rows
    assert (noisy[0], noisy[2:]) == (texts[0], plain[2:])
    assert load(tmp_path / "task").classes_.tolist() == ["fruit", "no"]


def test_mistakes(cli, task, backbone, table, tmp_path):
    rows = table(["pear", "saw", "pear saw"], ["fruit", "tool", "fruit;tool"])
    fit = ("fit", rows, "--backbone", backbone, "-o", tmp_path / "task")
    for arguments, message in [
        (fit, "add --multi-label"),
        ((*fit, "--separator", ";"), "--multi-label beside it"),
        ((*fit, "--field", "a=b", "--abstain-below", 0), "--abstain-below is for classifiers"),
        (("predict", task, rows, "--threshold", 0.2), "is for multi-label"),
        (("predict", task, rows, "--abstain-below", 80), "from 0 to 1"),
        (("evaluate", task, rows, "--wanted-accuracy", 90), "such as 0.9"),
        (("evaluate", task, rows, "--report", rows), "in .html"),
    ]:
        assert message in cli(*arguments).err


def evaluate_own_output(cli, task, documents, output):
    assert cli("predict", task, documents, "-o", output).status == 0
    scores = cli("evaluate", task, output, "--documents-in", documents, "--json")
    assert scores.status == 0, scores.err
    return json.loads(scores.out)


@pytest.mark.parametrize("source", ["letters", "letters.zip"])
@pytest.mark.parametrize("output", ["out.csv", "out.xlsx"])
def test_documents_of_any_name_go_back_from_predict(cli, span_task, tmp_path, source, output):
    names = ["-minus.txt", "@at.txt", "=1+1.txt", " lead.txt", "lead.txt"]
    (tmp_path / "letters").mkdir()
    for name, text in zip(names, tiny.sentences(4)[0][::2], strict=False):
        (tmp_path / "letters" / name).write_text(text)
    shutil.make_archive(tmp_path / "letters", "zip", tmp_path / "letters")
    scores = evaluate_own_output(cli, span_task, tmp_path / source, tmp_path / output)
    assert (scores["rows"], scores["accuracy"]) == (5, 1)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_two_documents_of_one_name_stay_apart(cli, span_task, tmp_path):
    names = ["a.txt", "a.txt", "a (2).txt", "a.txt"]
    with zipfile.ZipFile(tmp_path / "letters.zip", "w") as archive:
        for name, text in zip(names, tiny.sentences(4)[0][::3], strict=True):
            archive.writestr(name, text)
    scores = evaluate_own_output(cli, span_task, tmp_path / "letters.zip", tmp_path / "out.csv")
    assert (scores["rows"], scores["accuracy"]) == (4, 1)
    written = [row[0] for row in read_table(tmp_path / "out.csv").rows]
    assert sorted(written) == ["a (2).txt", "a (3).txt", "a (4).txt", "a.txt"]
