import gzip
import io
import os
import sys

import pyarrow.parquet as pq
import pytest
import tiny

from taskfit import Classifier, limits
from taskfit.model.spec import TaskSpec
from taskfit.storage import source as sources
from taskfit.tables.formats import parquet
from taskfit.tables.io import read_table, write_table
from taskfit.workflows import parts


@pytest.fixture
def computed(monkeypatch):
    """The texts of each part. Setting `computed.stop` interrupts at that part."""

    class Parts(list):
        stop = None
        during = staticmethod(lambda: None)

    seen, answer = Parts(), parts.predict_together

    def spy(tasks, texts, on_progress):
        seen.during()
        if len(seen) == seen.stop:
            seen.stop = None
            raise KeyboardInterrupt
        seen.append(texts[0])
        return answer(tasks, texts, on_progress)

    monkeypatch.setattr(parts, "predict_together", spy)
    return seen


def labels(rows):
    return [row[:3] for row in rows]


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "jsonl", "json", "xlsx", "parquet"])
def test_a_file_beyond_the_limits_of_memory_streams(cli, task, source, monkeypatch, kind):
    write_table(read_table(source), given := source.with_name(f"given.{kind}"))
    with monkeypatch.context() as patch:
        patch.setattr(TaskSpec, "rows_per_part", 1000)
        expected = labels(cli("predict", task, source).rows)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "CELLS", 10)
        patch.setattr(sources, "_COPIED", 0)
        patch.setattr(parquet, "_GROUP_ROWS", 9)
        assert cli("predict", task, given, "-o", given.with_name(f"out.{kind}")).status == 0
    assert labels(read_table(given.with_name(f"out.{kind}")).rows) == expected[1:]
    assert labels(cli("predict", task, given, "--limit", 9).rows) == expected[:10]


def test_a_trial_does_not_read_the_rest(cli, task, source):
    source.write_bytes(source.read_bytes() + b'"unclosed')
    assert len(cli("predict", task, source, "--limit", 3).rows) == 4
    outcome = cli("predict", task, source)
    assert (outcome.status, outcome.out, "line 62" in outcome.err) == (2, "", True)


def test_standard_output_gets_each_part_when_it_is_done(cli, task, source, computed, monkeypatch):
    packed = gzip.compress(source.read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    computed.stop = 2
    outcome = cli("predict", task, "-", "-o", "-")
    assert (outcome.status, len(outcome.out.splitlines())) == (130, 15)
    assert "cannot be resumed" in cli("predict", task, source, "--resume").err


def test_a_text_is_computed_once_in_whichever_part(cli, task, source, computed):
    header, rows = source.read_text().split("\n", 1)
    source.write_text(f"{header}\n{rows}{rows}")
    found = cli("predict", task, source).rows[1:]
    assert (sum(map(len, computed)), found[:60]) == (60, found[60:])


@pytest.fixture
def short_task(backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_TOKENS", 2000)
    Classifier(backbone=backbone, steps=0).fit(*tiny.sentences(2)).save(tmp_path / "topics")
    return tmp_path / "topics"


def test_cut_texts_are_marked_and_get_one_warning(cli, short_task, source):
    source.write_text("text\ncat\n" + "".join(f"{'cat ' * (2100 + n)}\n" for n in range(20)))
    outcome = cli("predict", short_task, source)
    warning, tally, _ = outcome.err.splitlines()
    assert "20 of the texts" in warning
    assert tally.startswith("topics: ")
    cut = "Only the first 2048 tokens of the text were read."
    assert [row[-1] for row in outcome.rows] == ["problem", "", *[cut] * 20]


def test_a_problem_in_a_late_part_is_marked_in_a_file_and_named_on_a_stream(
    cli, short_task, source, computed
):
    source.write_text("text\n" + "cat\n" * 30 + "cat " * 2100)
    assert "after the header was written: 31." in cli("predict", short_task, source).err
    cli("predict", short_task, source, "-o", source.with_name("out.csv"))
    assert source.with_name("out.csv").read_text().strip().endswith("of the text were read.")


@pytest.mark.parametrize("kind", ["csv", "parquet", "txt"])
def test_a_resumed_run_does_the_rest_and_writes_the_same(cli, task, source, computed, kind):
    whole, output = source.with_name(f"whole.{kind}"), source.with_name(f"out.{kind}")
    cli("predict", task, source, "-o", whole, "--resume")
    output.write_text("earlier")
    computed.clear()
    for computed.stop in (2, 5):
        outcome = cli("predict", task, source, "-o", output, "--resume")
        assert (outcome.status, output.read_text()) == (130, "earlier")
        (journal,) = source.parent.glob("*.taskfit-progress")
        journal.write_bytes(journal.read_bytes() + b'[["cut by a kill')
    assert "35 rows are done and kept" in outcome.err
    assert "after row 35 of 60" in cli("predict", task, source, "-o", output, "--resume").err
    assert (sum(map(len, computed)), output.read_bytes()) == (60, whole.read_bytes())
    assert not journal.exists()


def test_another_run_is_not_resumed(cli, task, backbone, source, computed, tmp_path):
    computed.stop, output = 2, ("-o", tmp_path / "out.csv")
    cli("predict", task, source, *output)
    tiny.adapted_task(backbone).save(tmp_path / "other")
    (tmp_path / "edited.csv").write_text(source.read_text().replace("cat", "dog"))
    for arguments, cause in [
        ((tmp_path / "other", source), "the tasks changed"),
        ((task, tmp_path / "edited.csv"), "the input"),
        ((task, source, "--limit", 20), "--limit changed"),
    ]:
        outcome = cli("predict", *arguments, *output, "--resume")
        assert (outcome.status, cause in outcome.err) == (2, True)
    assert "--resume would go on" in cli("predict", task, source, *output).err
    assert sum(map(len, computed)) == 14 + 60


def test_a_full_disk_at_the_end_loses_no_work(cli, task, source, computed, monkeypatch):
    command = ("predict", task, source, "-o", source.with_name("out.csv"))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: os.write(-1, b""))
        assert cli(*command).status == 2
    assert (cli(*command, "--resume").status, sum(map(len, computed))) == (0, 60)


def test_an_input_that_changes_is_never_paired_with_wrong_results(
    cli, task, source, computed, monkeypatch
):
    content, output = source.read_text(), source.with_name("out.csv")
    computed.during = lambda: source.write_text("id,text\n1,saw\n")
    cli("predict", task, source, "-o", output)
    assert len(read_table(output).rows) == 60
    source.write_text(content)
    monkeypatch.setattr(sources, "_COPIED", 0)
    assert "changed while it was read" in cli("predict", task, source, "-o", output).err


def test_a_parquet_column_has_one_type_in_every_part(cli, task, source, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_ROWS", 1)
    given, output = source.with_name("in.jsonl"), source.with_name("out.parquet")
    given.write_text('{"text": "", "a": 1, "b": null}\n{"text": "cat", "a": "x", "b": 2}')
    cli("predict", task, given, "-o", output)
    types = [str(kind) for kind in pq.read_schema(output).types]
    assert types == ["string", "string", "int64", "string", "double"]
