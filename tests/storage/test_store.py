import errno
import json
import os
import shutil
from pathlib import Path

import pytest
import torch

from taskfit import TaskfitError
from taskfit.schema import Record
from taskfit.storage.store import Store


class Note(Record):
    text: str


NOTES = Store("note", 1, Note)


def save(folder, number):
    NOTES.save(folder, Note(text=f"note {number}"), {"x": torch.tensor([number])})


def contents(folder):
    record, tensors = NOTES.load(folder)
    return record.text, tensors["x"].item()


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "note", 1)
    return tmp_path / "note"


def test_saving_again_drops_the_old_tensors_and_keeps_the_users_files(folder):
    (folder / "mine.txt").write_text("keep")
    save(folder, 2)
    assert contents(folder) == ("note 2", 2)
    assert sorted(path.suffix for path in folder.iterdir()) == [".json", ".safetensors", ".txt"]


def test_a_kill_at_any_moment_finds_the_old_contents_or_the_new(folder, tmp_path, monkeypatch):
    moments = []

    def watched(change):
        def run(*arguments, **options):
            moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))
            return change(*arguments, **options)

        return run

    for name in ("replace", "unlink", "rename"):
        monkeypatch.setattr(Path, name, watched(getattr(Path, name)))
    save(folder, 2)
    monkeypatch.undo()
    assert {contents(moment) for moment in moments} == {("note 1", 1), ("note 2", 2)}


@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize("existing", [True, False])
def test_a_full_disk_leaves_things_as_they_were(folder, monkeypatch, failing, existing):
    calls = iter(range(9))

    def fsync(_):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    before = sorted(folder.parent.rglob("*"))
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(TaskfitError, match="No space left"):
        save(folder if existing else folder.with_name("new"), 2)
    assert sorted(folder.parent.rglob("*")) == before
    assert contents(folder) == ("note 1", 1)


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("*.json", lambda data: data[:40], "note.json is cut short"),
        ("*.json", lambda data: b"[]", "note.json is cut short"),
        ("*.json", lambda data: data.replace(b"note 1", b"note 7"), "note.json was edited"),
        ("*.json", lambda data: data.replace(b'n": 1', b'n": 2'), "version 2.*Upgrade"),
        ("*.json", None, "has no note.json"),
        ("*.safetensors", lambda data: data[:-1], "cut short or edited"),
        ("*.safetensors", lambda data: data[:-1] + b"\x01", "cut short or edited"),
        ("*.safetensors", None, "is missing"),
    ],
)
def test_damage_is_refused_with_its_cause(folder, pattern, damage, message):
    (path,) = folder.glob(pattern)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(TaskfitError, match=message):
        NOTES.load(folder)


def test_other_line_ends_and_indentation_are_no_edit(folder):
    document = json.loads((folder / "note.json").read_text())
    (folder / "note.json").write_text(json.dumps(document, indent=4), newline="\r\n")
    assert contents(folder) == ("note 1", 1)


@pytest.mark.parametrize("litter", [".DS_Store", "Thumbs.db", "desktop.ini", "._notes"])
def test_a_folder_that_holds_only_a_file_managers_litter_counts_as_empty(tmp_path, litter):
    (tmp_path / litter).write_bytes(b"view settings")
    NOTES.check_output(tmp_path)
    save(tmp_path, 1)
    assert contents(tmp_path) == ("note 1", 1)


def test_a_folder_with_a_hidden_file_of_the_users_is_left_alone(tmp_path):
    (tmp_path / ".notes").write_text("mine")
    with pytest.raises(TaskfitError, match="is not a taskfit note"):
        NOTES.check_output(tmp_path)
