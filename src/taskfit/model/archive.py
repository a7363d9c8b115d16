"""Tasks in a zip file, as the page gives them: a folder for each."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from taskfit import limits
from taskfit.errors import TaskfitError, first_line
from taskfit.model.spec import TASKS

# zipfile raises the last two for an unknown compression and for a password.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError, RuntimeError)


def is_archive(path: Path) -> bool:
    """Return whether a path is a file that is named like a zip."""
    return path.suffix.lower() == ".zip" and path.is_file()


def holds_tasks(path: Path) -> bool:
    """Return whether a file is a zip with a saved task in it."""
    with suppress(*_ZIP_ERRORS), zipfile.ZipFile(path) as archive:
        return any(PurePosixPath(name).name == TASKS.file for name in archive.namelist())
    return False


def unpack_tasks(path: Path) -> list[Path]:
    """Return the folders of the zip's tasks, which last until this process ends."""
    status = path.stat()
    try:
        return _unpack(path.resolve(), status.st_mtime_ns, status.st_size)
    except _ZIP_ERRORS as error:
        raise TaskfitError(
            f"{path} cannot be unzipped ({first_line(error)}). Download it again."
        ) from None


@cache
def _unpack(path: Path, modified: int, size: int) -> list[Path]:
    """Unpack each version of a file once: `modified` and `size` only tell the versions apart."""
    with zipfile.ZipFile(path) as archive:
        members = []
        for member in archive.infolist():
            name = PurePosixPath(member.filename)
            if name.name == TASKS.file or name.suffix == ".safetensors":
                members.append(member)
        if not any(PurePosixPath(member.filename).name == TASKS.file for member in members):
            raise TaskfitError(f"{path} holds no task. Give the zip that the page saved.")
        if sum(member.file_size for member in members) > limits.UNPACKED_BYTES:
            raise TaskfitError(f"{path} is too large to use as it is. Unzip it first.")
        scratch = tempfile.mkdtemp(prefix="taskfit-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        # A task at the top of the zip takes the zip's name. zipfile keeps each path inside.
        folder = Path(scratch, path.stem)
        archive.extractall(folder, members)
    return sorted(file.parent for file in folder.rglob(TASKS.file))
