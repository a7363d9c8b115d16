import errno
import json
import shutil
from pathlib import Path

import pytest

from taskfit.labelling.errors import DiskFull
from taskfit.labelling.workspace import EXAMPLES, TASK, Workspace
from taskfit.serving.schemas import Definition

RENAMES = 5
"""That one replacement makes: the examples' file, the draft, the old task, and the two parts."""


def put(workspace, label):
    def save_task(folder):
        folder.mkdir()
        (folder / "label").write_text(label)

    workspace.replace_task("t", save_task, Definition(labels=[label]))


def read_both(workspace):
    """Return the label that the task has, and the one that its examples have."""
    in_task = (workspace.path("t", TASK) / "label").read_text()
    return {in_task, workspace.read("t", EXAMPLES, Definition.model_validate).labels[0]}


def before_rename(monkeypatch, number, action):
    calls = []
    for name in ("rename", "replace"):

        def counted(path, target, original=getattr(Path, name)):  # noqa: B008
            calls.append(path)
            if len(calls) == number:
                action()
            return original(path, target)

        monkeypatch.setattr(Path, name, counted)


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    put(workspace, "old")
    yield workspace
    workspace.close()


@pytest.mark.parametrize("step", range(1, RENAMES + 1))
def test_a_kill_at_any_step_leaves_a_task_with_its_own_examples(
    workspace, tmp_path, monkeypatch, step
):
    killed = tmp_path / "killed"
    with monkeypatch.context() as patch:
        ignore = shutil.ignore_patterns(".lock")
        before_rename(
            patch, step, lambda: shutil.copytree(tmp_path / "workspace", killed, ignore=ignore)
        )
        put(workspace, "new")
    restarted = Workspace(killed)
    assert read_both(restarted) == {"old" if step <= 2 else "new"}
    assert sorted(path.name for path in (killed / "tasks").glob("*/*")) == [EXAMPLES, TASK]
    restarted.close()


@pytest.mark.parametrize("step", range(1, RENAMES + 1))
def test_a_replacement_takes_effect_exactly_if_it_raises_no_error(
    workspace, tmp_path, monkeypatch, step
):
    def fill_disk():
        raise OSError(errno.ENOSPC, "No space left on device")

    expected = {"new"}
    with monkeypatch.context() as patch:
        before_rename(patch, step, fill_disk)
        try:
            put(workspace, "new")
        except DiskFull:
            expected = {"old"}
    assert read_both(workspace) == expected
    put(workspace, "newest")
    assert read_both(workspace) == {"newest"}


@pytest.mark.parametrize(
    "definition",
    [
        {"labels": ["a", "b"], "clean": False},
        {"labels": ["a", "b"], "other": "b"},
        {"fields": {"day": "The day"}, "examples": [{"text": "a", "values": {"day": "a"}}]},
        {"fields": {"day": {"description": "The day", "type": "date"}}},
    ],
)
def test_a_definition_is_written_in_the_newest_version_and_read_back(workspace, definition):
    sent = Definition(**definition)
    workspace.write("t", EXAMPLES, sent.model_dump(mode="json"))
    assert json.loads(workspace.path("t", EXAMPLES).read_bytes())["format_version"] == 3
    assert workspace.read("t", EXAMPLES, Definition.model_validate) == sent
