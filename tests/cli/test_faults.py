"""One message, exit status 2, and every file as it was."""

import errno
import os
import shutil

import pytest

from taskfit.model.task import Task
from taskfit.storage import hub


@pytest.fixture
def place(tmp_path, task, examples, monkeypatch):
    shutil.copytree(task, tmp_path / "task")
    (tmp_path / "one.csv").write_text("text,label\na,x\nb,x\n")
    (tmp_path / "long.csv").write_text("text\n" + "x" * 40_000)
    (tmp_path / "bare.csv").write_text("my old cat is here\na saw\n")
    (tmp_path / "earlier.csv").write_text("earlier")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("mine")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit missing.csv -o new", "Cannot read missing.csv"),
        ("fit mine -o new", "Cannot read mine"),
        ("fit examples.csv --text-column nope -o new", "no column 'nope'"),
        ("fit one.csv -o task", "only one class"),
        ("fit -o new", "nothing to fit"),
        ("fit --label =x -o new", "has no name"),
        ("fit examples.csv --steps some -o new", "steps is 'some'"),
        ("fit examples.csv --encoding klingon -o new", "no encoding"),
        ("fit examples.csv --generator minlm -o new", "Did you mean 'minilm'"),
        ("fit examples.csv --backbone nobody/nothing -o new", "could not be fetched"),
        ("fit examples.csv --backbone ./no/such/folder -o new", "neither a folder"),
        ("fit examples.csv -o mine", "is not a taskfit task"),
        ("fit examples.csv -o examples.csv", "is not a taskfit task"),
        ("fit examples.csv -o examples.csv/task", "Cannot write"),
        ("predict nothing examples.csv", "is not a folder"),
        ("predict mine examples.csv", "has no task.json"),
        ("predict task missing.csv -o new.csv", "Cannot read missing.csv"),
        ("predict task bare.csv", "reads like a text"),
        ("predict task examples.csv -o mine/../examples.csv", "also an input"),
        ("predict task examples.csv -o task/task.json", "also an input"),
        ("predict task examples.csv -o mine", "not a plain file"),
        ("predict task examples.csv -o one.csv/new.csv", "Cannot write"),
        ("predict task examples.csv -o new.pdf", "known format"),
        ("predict task long.csv -o new.xlsx", "that xlsx holds"),
        ("evaluate task long.csv", "--label-column"),
        ("train missing.toml --data mine -o new", "Cannot read the recipe"),
    ],
)
def test_mistakes(cli, place, monkeypatch, command, message):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(hub, "snapshot_download", unreachable)
    monkeypatch.setattr(Task, "restore", lambda *_: pytest.fail("the work had started"))
    before = files(place)
    outcome = cli(*command.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert len(outcome.err.splitlines()) == 1
    assert message in outcome.err
    assert files(place) == before


@pytest.mark.skipif(os.name != "posix", reason="Needs links.")
@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_the_output_is_never_a_link_to_the_input(cli, place, make_link):
    make_link("examples.csv", "link.csv")
    before = files(place)
    assert "also an input" in cli("predict", "task", "examples.csv", "-o", "link.csv").err
    assert files(place) == before


@pytest.mark.parametrize(
    ("fault", "status"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
@pytest.mark.parametrize("command", ["fit", "predict"])
def test_a_fault_while_writing_leaves_the_earlier_output(
    cli, place, backbone, monkeypatch, command, fault, status
):
    def fail(_):
        raise fault

    before = files(place)
    monkeypatch.setattr(os, "fsync", fail)
    if command == "fit":
        outcome = cli(
            "fit", "--label", "fruit", "--label", "tool", "--backbone", backbone, "-o", "task"
        )
    else:
        outcome = cli("predict", "task", "examples.csv", "-o", "earlier.csv")
    assert outcome.status == status
    assert files(place) == before
