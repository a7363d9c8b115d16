"""The folder in which a server keeps what it is taught. docs/serving.md describes it.

Users keep these folders. A change of meaning needs a new version and a migration.
"""

import json
import re
import shutil
from pathlib import Path
from typing import TypeVar, final

from filelock import FileLock, Timeout
from pydantic import ValidationError

from taskfit.errors import TaskfitError, brief, first_line
from taskfit.schema import Record
from taskfit.storage.atomic import atomic_file, scratch_beside, writing

R = TypeVar("R", bound=Record)

VERSION = 1
TASK, EXAMPLES, SHEET = "task", "examples.json", "sheet.json"
_MARK = "workspace.json"
_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[^\W_][\w-]{0,63}", re.IGNORECASE | re.ASCII)
"""Safe as a folder's name on every system. The exceptions are devices on Windows."""


@final
class Workspace:
    """`tasks/NAME/` holds all that belongs to a name, so that one rename removes it."""

    def __init__(self, folder: Path) -> None:
        self._tasks = folder / "tasks"
        with writing(folder):
            if not (folder / _MARK).exists():
                if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
                    raise TaskfitError(
                        f"{folder} exists and is not a taskfit workspace, so it is left alone. "
                        "Choose a new or an empty folder."
                    )
                _write(folder / _MARK, {"format": "taskfit-workspace", "format_version": VERSION})
            _check_version(folder / _MARK)
            self._lock = FileLock(folder / ".lock", thread_local=False)
            try:
                self._lock.acquire(timeout=0)
            except Timeout:
                raise TaskfitError(
                    f"Another server is using {folder}. Stop that one first."
                ) from None
            for leftover in self._tasks.glob(".taskfit-*.tmp"):  # Of a removal that was cut short.
                shutil.rmtree(leftover, ignore_errors=True)

    def names(self) -> list[str]:
        return sorted(
            p.name for p in self._tasks.glob("*") if p.is_dir() and _NAME.fullmatch(p.name)
        )

    def path(self, name: str, part: str = "") -> Path:
        if not _NAME.fullmatch(name):
            raise TaskfitError(
                f"{brief(name)} cannot name a task. Use up to 64 ASCII letters, digits, - and _."
            )
        # Some file systems would take the two for one.
        names = self.names()
        if name not in names and (twins := [n for n in names if n.lower() == name.lower()]):
            raise TaskfitError(
                f"{name!r} differs from {twins[0]!r} only in case. Use another name."
            )
        return self._tasks / name / part

    def write(self, name: str, part: str, record: Record) -> None:
        _write(self.path(name, part), {"format_version": VERSION, **record.model_dump(mode="json")})

    def read(self, name: str, part: str, kind: type[R]) -> R | None:
        path = self.path(name, part)
        if not path.exists():
            return None
        document = _check_version(path)
        try:
            return kind.model_validate({k: v for k, v in document.items() if k != "format_version"})
        except ValidationError:
            raise TaskfitError(f"{path} was edited and cannot be read. Restore a copy.") from None

    def remove(self, name: str) -> None:
        folder = self.path(name)
        with writing(folder):
            shutil.rmtree(folder.rename(scratch_beside(folder)))

    def close(self) -> None:
        self._lock.release()


def _write(path: Path, document: dict[str, object]) -> None:
    with atomic_file(path) as file:
        file.write(json.dumps(document).encode())


def _check_version(path: Path) -> dict[str, object]:
    try:
        document = dict(json.loads(path.read_bytes()))
        newer = document["format_version"] > VERSION
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise TaskfitError(
            f"{path} cannot be read ({first_line(error)}). Restore a copy."
        ) from None
    if newer:
        raise TaskfitError(f"{path} was written by a newer taskfit. Upgrade taskfit.")
    return document
