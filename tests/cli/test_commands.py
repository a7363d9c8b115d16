import csv
import json
import random
import shutil

import pytest
import tiny

from taskfit import load
from taskfit.tables.io import read_table, write_table
from taskfit.tables.table import Table


@pytest.fixture
def fit(cli, backbone, tmp_path):
    return lambda *flags: cli("fit", *flags, "--backbone", backbone, "-o", tmp_path / "task")


def write(path, content):
    path.write_text(content, encoding="utf-8")
    return path


@pytest.mark.parametrize("arguments", ["--help", "fit no.csv -o t", "predict t a.csv --limit 0"])
def test_help_and_a_mistake_wait_for_no_heavy_library(arguments, run_alone):
    outcome, imported = run_alone(*arguments.split())
    assert outcome.status == (0 if "--help" in arguments else 2)
    assert not imported & {"torch", "transformers", "sklearn", "scipy", "numpy", "onnxruntime"}


def test_fit_reports_counts_confusions_and_an_estimate(fit, examples):
    outcome = fit(
        examples, "--label", "fruit", "--label", "tool", "--label", "animal", "--label=pet"
    )
    assert "  5  animal\n  5  fruit\n  0  pet\n  5  tool\n" in outcome.out
    assert "Most often confused:" in outcome.out
    assert "95% interval" in outcome.out
    assert "on 15 held-out examples" in outcome.out


def test_fit_from_names_says_that_there_are_too_few(fit, tmp_path):
    outcome = fit("--labels", write(tmp_path / "labels.txt", "fruit\n"), "--label", "tool=a saw")
    assert "Too few examples" in outcome.out
    assert load(tmp_path / "task").labels == {"fruit": "", "tool": "a saw"}


def test_flags_reach_the_classifier(fit, examples, tmp_path):
    flags = "--steps 1 --control shared --max-length 9 --seed 3 --no-estimate --threads 1"
    assert "accuracy" not in fit(examples, *flags.split()).out
    options = {"steps": 1, "control": "shared", "max_length": 9, "seed": 3}
    assert options.items() <= load(tmp_path / "task").get_params().items()


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "json", "xlsx", "parquet", "csv.gz"])
@pytest.mark.parametrize("seed", range(3))
def test_rows_and_their_order_survive_predict(cli, task, tmp_path, kind, seed):
    rng = random.Random(seed)
    pool = [*tiny.sentences(5, seed)[0], "", "  ", 'a,"b"\r\nc', "=cat", "NA"]
    rows = [[f"{number:03}", rng.choice(pool)] for number in range(rng.randint(1, 80))]
    source, output = tmp_path / f"in.{kind}", tmp_path / f"out.{kind}"
    write_table(Table("", ["id", "text"], rows, []), source, raw=True)
    assert cli("predict", task, source, "-o", output, "--raw").status == 0
    table, classifier = read_table(output), load(task)
    assert table.columns == ["id", "text", "prediction", "confidence"]
    assert [row[:2] for row in table.rows] == rows
    for _, text, label, confidence in table.rows:
        if text.strip():
            assert label == classifier.predict([text])[0]
            expected = classifier.predict_proba([text]).max()
            assert float(confidence) == pytest.approx(expected, abs=1e-4)
        else:
            assert label == confidence == ""


def test_plain_lines_in_and_out(cli, task, tmp_path):
    source = write(tmp_path / "in.txt", "a cat\n\nmy saw, old\n")
    first, last = load(task).predict(["a cat", "my saw, old"])
    rows = [row[:2] for row in cli("predict", task, source).rows]
    assert rows == [["text", "prediction"], ["a cat", first], ["", ""], ["my saw, old", last]]
    cli("predict", task, source, "-o", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == f"{first}\n\n{last}\n"


def test_a_header_alone_gives_a_header(cli, task, tmp_path):
    outcome = cli("predict", task, write(tmp_path / "in.csv", "id,text\n"))
    assert outcome.rows == [["id", "text", "prediction", "confidence"]]


def test_an_existing_prediction_column_is_kept(cli, task, tmp_path):
    header, row = cli("predict", task, write(tmp_path / "a.csv", "text,Prediction\ncat,old\n")).rows
    assert header == ["text", "Prediction", "prediction_2", "confidence_2"]
    assert row[1] == "old"


def test_several_tasks_are_prefixed(cli, task, examples, tmp_path):
    header, *rows = cli("predict", task, shutil.copytree(task, tmp_path / "b"), examples).rows
    assert header[2:] == ["topics_prediction", "topics_confidence", "b_prediction", "b_confidence"]
    assert [row[2:4] for row in rows] == [row[4:] for row in rows]


def test_a_task_remembers_its_columns(cli, fit, tmp_path):
    source = write(tmp_path / "a.csv", "head,rest,text,queue\nold,apple,cat,x\nnew,saw,cat,y\n")
    fit(source, "--text-column", "head", "--text-column", "rest", "--label-column", "queue")
    assert [row[4] for row in cli("predict", tmp_path / "task", source).rows[1:]] == ["x", "y"]
    assert json.loads(cli("evaluate", tmp_path / "task", source, "--json").out)["accuracy"] == 1
    outcome = cli("predict", tmp_path / "task", write(tmp_path / "b.csv", "rest,text\napple,cat\n"))
    assert (outcome.status, "no column 'head'" in outcome.err) == (2, True)


def test_evaluate_counts_unknown_labels_as_wrong(cli, task, tmp_path):
    texts = ["apple", "saw", "cat", "dog"]
    labels = [*(label.upper() for label in load(task).predict(texts[:3])), "spaceship"]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])
    outcome = cli("evaluate", task, tmp_path / "a.csv", "--json")
    scores = json.loads(outcome.out)
    assert (scores["accuracy"], scores["unknown_labels"]) == (0.75, ["spaceship"])
    assert 0 < scores["macro_f1"] < 0.76
    assert "does not know 'spaceship'" in outcome.err
    assert "Accuracy: 75.0%" in cli("evaluate", task, tmp_path / "a.csv").out


def test_markup_shows_literally(fit):
    outcome = fit("--label", "[bold red]x[/]", "--label", "<b>y</b>\x1b[2J")
    assert "[bold red]x[/]" in outcome.out
    assert "<b>y</b>\\x1b[2J" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err
