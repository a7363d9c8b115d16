"""A file's bytes, which can be read more than once."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from taskfit.errors import TaskfitError, first_line
from taskfit.tables.table import check_unpacked_size

STANDARD_STREAM = Path("-")
_BLOCK = 1 << 20
_COPIED = 100_000_000
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Source:
    """`open` gives the bytes from their start, unpacked. `held`: they are in memory."""

    name: str
    open: Callable[[], BinaryIO]
    held: bool

    def blocks(self) -> Iterator[bytes]:
        try:
            with self.open() as file:
                yield from iter(partial(file.read, _BLOCK), b"")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise TaskfitError(
                f"{self.name} is a damaged or cut gzip file. Copy it again."
            ) from error

    def start(self) -> bytes:
        return next(self.blocks(), b"")


def name_of(path: Path) -> str:
    return "Standard input" if path == STANDARD_STREAM else str(path)


def in_memory(name: str, data: bytes) -> Source:
    return Source(name, partial(io.BytesIO, data), held=True)


def read_whole(path: Path) -> Source:
    with _reading(path):
        data = sys.stdin.buffer.read() if path == STANDARD_STREAM else path.read_bytes()
    if data.startswith(_GZIP):
        data = whole(Source(name_of(path), lambda: _unpacking(io.BytesIO(data)), held=False))
    return in_memory(name_of(path), data)


def whole(source: Source) -> bytes:
    """Measured first, because the size that a gzip file states cannot be trusted."""
    size = 0
    for block in () if source.held else source.blocks():
        check_unpacked_size(source.name, size := size + len(block))
    return b"".join(source.blocks())


@contextmanager
def on_disk(path: Path) -> Iterator[Source]:
    """A pipe is copied to a temporary file. So is a small file, which may then be edited."""
    name = name_of(path)
    with ExitStack() as stack:
        with _reading(path):
            if path == STANDARD_STREAM or not path.is_file() or path.stat().st_size <= _COPIED:
                piped = path == STANDARD_STREAM
                given = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
                path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
                with path.open("wb") as copy:
                    shutil.copyfileobj(given, copy)
            with path.open("rb") as file:
                packed = file.read(2) == _GZIP
            first = _state(path)

        def reopen() -> BinaryIO:
            with _reading(path):
                if _state(path) != first:
                    raise TaskfitError(f"{name} changed while it was read. Run this on a copy.")
                return _unpacking(path) if packed else path.open("rb")

        yield Source(name, reopen, held=False)


def _state(path: Path) -> tuple[int, int]:
    return (found := path.stat()).st_size, found.st_mtime_ns


def _unpacking(packed: Path | BinaryIO) -> BinaryIO:
    return cast(BinaryIO, gzip.open(packed))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TaskfitError(f"Cannot read {path} ({first_line(error)}). Check the path.") from None
