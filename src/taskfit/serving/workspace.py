"""The folder in which a server keeps what it is taught.

    workspace.json              the format's mark
    tasks/NAME/task/            the task, which the other commands can use too
    tasks/NAME/examples.json    what it was fitted from
    tasks/NAME/upload.*         the page's file, as it came
    tasks/NAME/sheet.json       how to read that file
    tasks/NAME/changes.jsonl    every question and answer that the user gave, in order
    tasks/NAME/incoming/        for a moment, the task and examples that replace those above

Users keep these folders. A change of meaning needs a new version and a migration.
"""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, final

from filelock import FileLock, Timeout
from pydantic import ValidationError

from taskfit.errors import TaskfitError, brief, first_line
from taskfit.schema import Record
from taskfit.serving.errors import writing_to_disk
from taskfit.storage.atomic import atomic_file, scratch_beside, writing

R = TypeVar("R", bound=Record)

TASK = "task"
EXAMPLES = "examples.json"
SHEET = "sheet.json"
JOURNAL = "changes.jsonl"
_INCOMING = "incoming"
_MARK = "workspace.json"
_NEWEST_VERSION = 2
_SAFE_NAME = re.compile(
    r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[^\W_][\w-]{0,63}", re.IGNORECASE | re.ASCII
)
"""Safe as a folder's name on every system. The exceptions are devices on Windows."""


@final
class Workspace:
    """A workspace folder, locked against other servers until it is closed."""

    def __init__(self, folder: Path) -> None:
        self._tasks = folder / "tasks"
        with writing(folder):
            _mark_if_new(folder)
            _read_json(folder / _MARK)
            self._lock = FileLock(folder / ".lock", thread_local=False)
            try:
                self._lock.acquire(timeout=0)
            except Timeout:
                raise TaskfitError(
                    f"Another server is using {folder}. Stop that one first."
                ) from None
            self._recover()

    def names(self) -> list[str]:
        """Return the names that have a task or a sheet, sorted."""
        names = []
        for path in self._tasks.glob("*"):
            if path.is_dir() and _SAFE_NAME.fullmatch(path.name):
                names.append(path.name)
        return sorted(names)

    def check_name(self, name: str) -> None:
        """Refuse a name that could not have a folder of its own on every system."""
        if not _SAFE_NAME.fullmatch(name):
            raise TaskfitError(
                f"{brief(name)} cannot name a task. Use up to 64 ASCII letters, digits, - and _."
            )
        names = self.names()
        if name in names:
            return
        for taken in names:
            if taken.lower() == name.lower():
                raise TaskfitError(
                    f"{name!r} differs from {taken!r} only in case. Use another name."
                )

    def path(self, name: str, part: str) -> Path:
        """Return where the current version of one of a name's files is, or would be."""
        self.check_name(name)
        incoming = self._tasks / name / _INCOMING / part
        return incoming if incoming.exists() else self._tasks / name / part

    def read(self, name: str, part: str, kind: type[R]) -> R | None:
        """Return one of a name's JSON files, or None if it has no such file."""
        path = self.path(name, part)
        if not path.exists():
            return None
        document = _read_json(path)
        del document["format_version"]
        try:
            return kind.model_validate(document)
        except ValidationError:
            raise TaskfitError(f"{path} was edited and cannot be read. Restore a copy.") from None

    def write(self, name: str, part: str, record: Record) -> None:
        """Replace one of a name's JSON files in one step."""
        path = self.path(name, part)
        with writing_to_disk():
            _write_record(path, record)

    def replace_task(self, name: str, save_task: Callable[[Path], None], examples: Record) -> None:
        """Replace a name's task and its examples together, or raise and replace neither.

        Both are written to a draft, and the rename of the draft to `incoming` is the one step that
        counts. If the moves after it are cut short, `path` reads from there until they are redone.
        """
        self.check_name(name)
        folder = self._tasks / name
        draft = scratch_beside(folder)
        with writing_to_disk():
            self._move_incoming_into_place(folder)
            try:
                _write_record(draft / EXAMPLES, examples)
                save_task(draft / TASK)
                folder.mkdir(exist_ok=True)
                draft.rename(folder / _INCOMING)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            self._move_incoming_into_place(folder)

    def remove(self, name: str) -> None:
        """Remove all that belongs to a name, in one step."""
        self.check_name(name)
        with writing_to_disk():
            self._discard(self._tasks / name)

    def close(self) -> None:
        self._lock.release()

    def _recover(self) -> None:
        """Finish what a server that was killed left half done."""
        for leftover in self._tasks.glob(".taskfit-*.tmp"):
            shutil.rmtree(leftover, ignore_errors=True)
        for name in self.names():
            with suppress(OSError):
                self._move_incoming_into_place(self._tasks / name)

    def _move_incoming_into_place(self, folder: Path) -> None:
        incoming = folder / _INCOMING
        if not incoming.exists():
            return
        if (incoming / TASK).exists():
            if (folder / TASK).exists():
                self._discard(folder / TASK)
            (incoming / TASK).rename(folder / TASK)
        if (incoming / EXAMPLES).exists():
            (incoming / EXAMPLES).replace(folder / EXAMPLES)
        shutil.rmtree(incoming)

    def _discard(self, folder: Path) -> None:
        """Rename a folder first, so that nobody finds half of it."""
        discarded = folder.rename(scratch_beside(self._tasks / folder.name))
        shutil.rmtree(discarded, ignore_errors=True)


def _mark_if_new(folder: Path) -> None:
    if (folder / _MARK).exists():
        return
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise TaskfitError(
            f"{folder} exists and is not a taskfit workspace, so it is left alone. "
            "Choose a new or an empty folder."
        )
    _write_json(folder / _MARK, {"format": "taskfit-workspace", "format_version": 1})


def _write_record(path: Path, record: Record) -> None:
    _write_json(path, {"format_version": record.format_version, **record.model_dump(mode="json")})


def _write_json(path: Path, document: dict[str, object]) -> None:
    with atomic_file(path) as file:
        file.write(json.dumps(document).encode())


def _read_json(path: Path) -> dict[str, object]:
    """Return a file's contents, if this version of taskfit can read them."""
    try:
        document = dict(json.loads(path.read_bytes()))
        is_newer = document["format_version"] > _NEWEST_VERSION
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise TaskfitError(
            f"{path} cannot be read ({first_line(error)}). Restore a copy."
        ) from None
    if is_newer:
        raise TaskfitError(f"{path} was written by a newer taskfit. Upgrade taskfit.")
    return document
