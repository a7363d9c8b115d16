"""The folder in which a server keeps what it is taught.

    workspace.json              the format's mark
    token                       what clients must send, unless the server is given another
    tasks/NAME/task/            the task, which the other commands can use too
    tasks/NAME/examples.json    what it was fitted from
    tasks/NAME/upload.*         the page's file, as it came
    tasks/NAME/sheet.json       its name and age
    tasks/NAME/rows.json        its rows, as they were read when it came
    tasks/NAME/batch-N.*        a further file as it came, and batch-N-rows.json its rows
    tasks/NAME/start.zip        the saved tasks that the sheet was started from
    tasks/NAME/changes.jsonl    every question and answer that the user gave, in order
    tasks/NAME/incoming/        for a moment, the task and examples that replace those above

Users keep these folders. A change of meaning needs a new version, and an upgrade from the last.
"""

import json
import re
import secrets
import shutil
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, final

from filelock import FileLock, Timeout

from taskfit.errors import TaskfitError, brief, first_line
from taskfit.labelling.errors import writing_to_disk
from taskfit.schema import Record
from taskfit.storage.atomic import atomic_file, scratch_folder, writing

T = TypeVar("T")
Document = dict[str, Any]
Upgrades = Mapping[int, Callable[[Document], Document]]
"""By version, what turns a file into the next. Between other versions it stays the same."""

TASK = "task"
EXAMPLES = "examples.json"
SHEET = "sheet.json"
ROWS = "rows.json"
START = "start.zip"
JOURNAL = "changes.jsonl"
_INCOMING = "incoming"
_MARK = "workspace.json"
_VERSION = 3
_SAFE_NAME = re.compile(
    r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[^\W_][\w-]{0,63}", re.IGNORECASE | re.ASCII
)
"""Safe as a folder's name on every system. The exceptions are devices on Windows."""


@final
class Workspace:
    """A workspace folder, private to its owner and locked against other servers until closed."""

    def __init__(self, folder: Path) -> None:
        self._tasks = folder / "tasks"
        with writing(folder):
            _mark_if_new(folder)
            mark = _read_json(folder / _MARK)
            if folder.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
                folder.chmod(stat.S_IRWXU)
            self._lock = FileLock(folder / ".lock", thread_local=False)
            try:
                self._lock.acquire(timeout=0)
            except Timeout:
                raise TaskfitError(
                    f"Another server is using {folder}. Stop that one first."
                ) from None
            if mark["format_version"] < _VERSION:
                _write_json(folder / _MARK, mark)
            self._recover()

    def token(self) -> str:
        """Return the workspace's secret. It is kept, so that open pages outlive a restart."""
        path = self._tasks.with_name("token")
        with writing(path):
            path.touch(stat.S_IRUSR | stat.S_IWUSR)
            if not path.read_bytes().strip():
                with atomic_file(path) as file:
                    file.write(secrets.token_hex(16).encode())
            return path.read_text("utf-8-sig", "replace").strip()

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

    def read(
        self, name: str, part: str, load: Callable[[Document], T], upgrades: Upgrades | None = None
    ) -> T | None:
        """Return one of a name's JSON files in today's version, or None if it has no such file."""
        path = self.path(name, part)
        if not path.exists():
            return None
        document = _read_json(path)
        try:
            for version in range(document.pop("format_version"), _VERSION):
                document = (upgrades or {}).get(version, dict)(document)
            return load(document)
        except TaskfitError:
            raise
        except (ValueError, TypeError, KeyError):
            raise TaskfitError(f"{path} was edited and cannot be read. Restore a copy.") from None

    def write(self, name: str, part: str, document: Document) -> None:
        """Replace one of a name's JSON files in one step."""
        path = self.path(name, part)
        with writing_to_disk():
            _write_json(path, document)

    def replace_task(self, name: str, save_task: Callable[[Path], None], examples: Record) -> None:
        """Replace a name's task and its examples together, or raise and replace neither.

        Both are written to a draft, and the rename of the draft to `incoming` is the one step that
        counts. If the moves after it are cut short, `path` reads from there until they are redone.
        """
        self.check_name(name)
        folder = self._tasks / name
        with writing_to_disk(), scratch_folder(folder) as draft:
            self._move_incoming_into_place(folder)
            _write_json(draft / EXAMPLES, examples.model_dump(mode="json"))
            save_task(draft / TASK)
            folder.mkdir(exist_ok=True)
            draft.rename(folder / _INCOMING)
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
        with scratch_folder(self._tasks / folder.name) as discarded:
            folder.rename(discarded)


def _mark_if_new(folder: Path) -> None:
    if (folder / _MARK).exists():
        return
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise TaskfitError(
            f"{folder} exists and is not a taskfit workspace, so it is left alone. "
            "Choose a new or an empty folder."
        )
    _write_json(folder / _MARK, {"format": "taskfit-workspace"})


def _write_json(path: Path, document: Document) -> None:
    with atomic_file(path) as file:
        # A cell's date or decimal is stored as its text.
        file.write(json.dumps(document | {"format_version": _VERSION}, default=str).encode())


def _read_json(path: Path) -> Document:
    """Return a file's contents, if this version of taskfit can read them."""
    try:
        document = dict(json.loads(path.read_bytes()))
        is_newer = document["format_version"] > _VERSION
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise TaskfitError(
            f"{path} cannot be read ({first_line(error)}). Restore a copy."
        ) from None
    if is_newer:
        raise TaskfitError(f"{path} was written by a newer taskfit. Upgrade taskfit.")
    return document
