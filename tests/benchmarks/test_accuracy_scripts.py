"""Each script behind the published scores runs from a clone, and prints its figures."""

import gzip
import json
import re

import cascades
import count_coverage
import count_designs
import discovery
import documents
import extraction
import fields
import fields_calibration
import fields_rivals
import held_out
import make_suite
import pytest
import questions
import questions_rivals
import situations
import suite
import survey
import tiny
from fields_suite import value_f1
from suite_tasks import SuiteTask

from taskfit import Classifier


def scores(lines, title):
    """Return the first number of each cell, in the one row that has the title."""
    (row,) = [line.split(title, 1)[1] for line in lines if line.lstrip("| ").startswith(title)]
    found = [float(number) for number in re.findall(r"\|[^|\d]*([\d.]+)", row)]
    assert found
    assert all(0 <= number <= 100 for number in found)
    return found


@pytest.mark.parametrize(
    ("many", "true", "given", "f1"),
    [
        (False, ["The U.S. Navy"], ["us  navy"], 100),
        (False, ["1.50"], ["150"], 0),
        (False, ["York", "City of York"], ["York"], 100),
        (True, ["York", "Leeds"], ["York", "york"], 200 / 3),
        (True, ["York"], ["York", "Hull", "Leeds"], 50),
        (False, [], ["York"], 0),
        (False, ["York"], [], 0),
    ],
)
def test_the_f1_of_values(many, true, given, f1):
    task = {"fields": {"city": {"many": many}}, "test": [{"values": {"city": true}}]}
    assert value_f1(task, [{"city": given}]) == pytest.approx(f1)


def test_a_suite_keeps_its_examples_out_of_its_test_rows(run, toys, tmp_path):
    run(make_suite, toys, tmp_path, "topics", "--classes", 2, "--test-rows", 10)
    task = SuiteTask(tmp_path / "topics")
    tested, examples = task.test()[0], task.examples(5, draw=2)[0]
    assert (len(task.labels), len(tested), len(examples)) == (2, 10, 10)
    assert not set(tested) & set(examples)


def test_classification(run, toys):
    methods = [method for method in suite.OPTIONS if method != "int8"]  # That is in `bench`.
    lines = run(suite, toys / "classification", "--shots", 1, "--draws", 1, "--methods", *methods)
    assert len(scores(lines, "topics")) == len(methods)


def test_unlabelled_rows(run, toys, monkeypatch):
    monkeypatch.setattr(survey, "CHECKED_DRAWS", 5)
    lines = run(survey, toys / "classification", "--shots", 1, "--draws", 1)
    before, after, gain, *_ = scores(lines, "topics")
    assert abs(after - before) == pytest.approx(gain, abs=0.2)


def test_discovery(run, toys):
    flags = ["--tasks", "topics", "--seeds", 1, "--no-bertopic"]
    lines = run(discovery, toys / "classification", *flags)
    for method in ("discover, fit with unlabelled", "k-means"):
        alone, mean = scores(lines, method)
        assert alone == mean


@pytest.mark.parametrize(
    ("part", "figures"), [("scope", 4), ("noise", 3), ("several", 3), ("languages", 4)]
)
def test_situations(run, toys, backbone, monkeypatch, part, figures):
    def make(*labels, generator, **options):
        return Classifier(*labels, generator=generator and "fast", **options)

    monkeypatch.setattr(situations, "Classifier", make)
    monkeypatch.setattr(situations, "MULTILINGUAL", backbone)
    lines = run(situations, part, "--data", toys, "--sets", "topics", "--generator", "fast")
    assert len(scores(lines[:1], "topics")) == figures


def test_long_texts(run, tmp_path, monkeypatch):
    monkeypatch.setattr(situations, "FIRST_TOKENS", 32)
    texts, labels = tiny.sentences(21)
    tiny.write_set(tmp_path / "long", [text + " the" * 300 for text in texts], labels)
    assert len(scores(run(situations, "long", "--data", tmp_path, "--sets", "long"), "long")) == 2


def test_questions(run, toys):
    lines = run(questions, toys / "questions")
    for examples in ("none", "the shots"):
        for variant in questions.OPTIONS:
            assert len(scores(lines, f"{examples} | {variant}")) == 2


def test_the_rivals_on_questions(run, toys, bart, t5, monkeypatch):
    monkeypatch.setattr(questions_rivals, "NLI_MODEL", bart)
    monkeypatch.setattr(questions_rivals, "PROMPTED_MODEL", t5)
    lines = run(questions_rivals, toys / "questions", "--one-in", 2)
    for way in ("taskfit, fast", "nli, wording 3, strict", "prompted, wording 3"):
        assert len(scores(lines, f"questions: {way}")) == 1


def test_held_out_questions(run, toys):
    flags = ["--generator", "fast", "--batches", 1, "--public", "asked"]
    lines = run(held_out, toys, *flags, "--parts", "answers", "examples")
    assert scores(lines, "asked")[0] == 1
    assert len(scores(lines, "written yes/no")) == len(scores(lines, "16 examples")) == 2


def test_cascades(run):
    lines = run(cascades, "--batches", 1)
    for title in ("`fast` keeps rows from 0.8", "`fast` chooses 2 windows, without"):
        assert len(scores(lines, title)) == 3


def test_fields(run, toys):
    methods = [method for method in fields.METHODS if method != "flan-t5-small"]
    lines = run(fields, toys, "--methods", *methods, "twelve-fields")
    assert [len(scores(lines, method)) for method in methods] == [2] * len(methods)
    assert lines[-1].startswith("Twelve fields")


def test_the_rivals_on_fields(run, toys, backbone, monkeypatch):
    monkeypatch.setattr(fields_rivals, "QUESTION_MODEL", backbone)
    monkeypatch.setattr(fields_rivals, "TAGGER_BACKBONE", backbone)
    monkeypatch.setattr(fields_rivals, "TAGGER_PASSES", 2)
    lines = run(fields_rivals, toys)
    assert len(scores(lines, "tagger")) == len(scores(lines, "questions")) == 2


def test_pages_beside_the_rival(run, toys, tmp_path):
    lines = [("fruit", "tool"), ("pear", "saw"), ("plum", "drill"), ("lemon", "chisel")]
    words = [
        [word, 50 + 200 * column, 50 + 20 * row, 90 + 200 * column, 62 + 20 * row]
        for row, line in enumerate(lines)
        for column, word in enumerate(line)
    ]
    rows = [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]
    page = {"width": 612, "height": 792, "words": words}
    document = {"pages": [page], "fields": {}, "records": {"rows": rows}}
    (tmp_path / "s.jsonl.gz").write_bytes(gzip.compress(json.dumps(document).encode()))
    names = {"fields": {}, "records": {"rows": {"fruit": "a fruit", "tool": "a tool"}}}
    (tmp_path / "s.fields.json").write_text(json.dumps(names))
    (line,) = run(documents, tmp_path, "s", "--rival")
    assert "rows of taskfit" in line
    assert "pdfplumber (text) 100.0" in line


def test_exact_match(run, toys):
    lines = run(extraction, toys / "extraction.jsonl", "--generator", toys / "field")
    mean, answerable, absent = scores(lines, "taskfit")
    assert mean == pytest.approx(0.8 * answerable + 0.2 * absent, abs=0.1)


def test_calibration(run, toys):
    flags = ["--data", toys, "--rows", 2]
    lines = run(fields_calibration, toys / "field.toml", toys / "field", *flags)
    assert sum(" = " in line for line in lines) == 4
    assert sum(": F1 " in line for line in lines) == len(fields_calibration.THRESHOLDS)


def test_counts(run):
    lines = run(count_coverage, "--draws", 2, "--checks", 10)
    assert all(scores(lines, f"{case} ") for case in count_coverage.CASES)
    lines = run(count_designs, "--draws", 4, "--checks", 30)
    assert all(scores(lines, f"{name} ") for name in count_designs.SURVEYS)


def test_held_out_evidence_and_length(run, toys):
    flags = ["--generator", "questions", "--batches", 4, "--parts", "evidence", "length"]
    lines = run(held_out, toys, *flags, "long")
    assert scores(lines, "37 long texts whose answer is a label")[0] <= 1
    for title in ("holds the written evidence", "share that gets a yes"):
        assert [0 <= share <= 1 for share in scores(lines, title)] == [True, True]
