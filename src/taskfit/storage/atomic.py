"""Files that appear whole or not at all, and checks of an output before the work starts."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO

from taskfit.errors import TaskfitError, first_line

_LITTER = (".ds_store", "._*", "thumbs.db", "desktop.ini", "__pycache__", ".taskfit-*.tmp")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of the file system inside the block into a message about `path`."""
    try:
        yield
    except OSError as error:
        raise TaskfitError(
            f"Cannot write {path} ({first_line(error)}). Check the path, its permissions, the "
            "free space, and that no other program has it open."
        ) from error


def scratch_beside(path: Path) -> Path:
    """Return a free name in the same folder: a rename is atomic only within a file system."""
    return path.with_name(f".taskfit-{secrets.token_hex(6)}.tmp")


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Yield a free name for a folder, which is removed afterwards unless it has been renamed."""
    scratch = scratch_beside(beside)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` if the block ends without an error."""
    target = path.resolve()
    scratch = scratch_beside(target)
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("xb") as file:
                if target.exists():
                    scratch.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def is_litter(path: Path) -> bool:
    """Return whether a file manager, Python or an interrupted save left this file or folder.

    >>> is_litter(Path("task/.DS_Store")), is_litter(Path("task/notes.txt"))
    (True, False)
    """
    return any(fnmatchcase(path.name.lower(), pattern) for pattern in _LITTER)


def is_empty_folder(path: Path) -> bool:
    """Return whether `path` is a folder that holds nothing of the user's."""
    return path.is_dir() and all(map(is_litter, path.iterdir()))


def check_writable_in(folder: Path, output: Path) -> None:
    """Try to write a file in `folder`, or in the nearest folder above it that exists."""
    with writing(output):
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"?")


def check_output_file(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse now an output that would fail, or overwrite an input, after the work is done."""
    with writing(path):
        if path.exists():
            if not path.is_file():
                raise TaskfitError(f"The output {path} is not a plain file. Give -o a file name.")
            check_not_an_input(path, inputs)
            path.open("ab").close()
    check_writable_in(path.resolve().parent, path)


def check_not_an_input(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs, or a file in one of them, under any name."""
    if not output.exists():
        return
    status = output.stat()
    if any(_is_same(status, file) for source in inputs for file in list_files(source)):
        raise TaskfitError(f"The output {output} is also an input. Give it another name.")


def _is_same(status: os.stat_result, path: Path) -> bool:
    with suppress(OSError, ValueError):  # What cannot be read is no input.
        other = os.fstat(sys.stdin.fileno()) if path == Path("-") else path.stat()
        return os.path.samestat(status, other)
    return False


def list_files(path: Path) -> Iterator[Path]:
    """Yield the path itself and, of a folder, all that is in it."""
    yield path
    for parent, folders, files in os.walk(path):
        yield from (Path(parent, name) for name in (*folders, *files))
