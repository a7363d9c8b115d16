"""A file's bytes, which can be read more than once."""

import gzip
import io
import pickle
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast, final

from taskfit.errors import TaskfitError, first_line
from taskfit.storage.sizes import SizeLimit, check_unpacked_size

STANDARD_STREAM = Path("-")

_Item = TypeVar("_Item")
_BLOCK = 1 << 20
_BATCH_ITEMS = 100
_COPIED = 100_000_000
"""Files of up to this many bytes are read from a copy, so that they may be edited meanwhile."""
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Source:
    """The bytes of a file or a pipe.

    Attributes:
        name: For messages.
        open: Opens the bytes at their start, unpacked.
        limit: The limit on a table that is to be held in memory, or None if it is streamed.
        packed: Whether the file is gzip.
        resources: What is closed when the stream is.
    """

    name: str
    open: Callable[[], BinaryIO]
    limit: SizeLimit | None = None
    packed: bool = False
    resources: ExitStack = field(default_factory=ExitStack)

    def blocks(self) -> Iterator[bytes]:
        """Yield the bytes a block at a time."""
        with self.unpacking(), self.open() as file:
            yield from iter(partial(file.read, _BLOCK), b"")

    def start(self, size: int = _BLOCK) -> bytes:
        """Return the first `size` bytes."""
        with self.unpacking(), self.open() as file:
            return file.read(size)

    def check_unpacked_size(self) -> None:
        """Refuse gzip that holds too much. It is measured: the size that it states may be wrong."""
        if not self.packed:
            return
        size = 0
        for block in self.blocks():
            size += len(block)
            check_unpacked_size(self.name, size)

    def has_more_than(self, most: int, marks: str) -> bool:
        """Return whether the characters in `marks` occur more than `most` times in all."""
        count = 0
        for block in self.blocks():
            count += sum(block.count(mark.encode()) for mark in marks)
            if count > most:
                return True
        return False

    def remember(self, items: Iterable[_Item]) -> Callable[[], Iterator[_Item]]:
        """Run through `items` once, and return a function that replays them.

        They wait in memory if the table is to be held there anyway, and otherwise on disk.
        """
        if self.limit is not None:
            return list(items).__iter__
        return self.resources.enter_context(replayed(items))

    @contextmanager
    def unpacking(self) -> Iterator[None]:
        """Word the faults that reading gzip may meet."""
        try:
            yield
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise TaskfitError(
                f"{self.name} is a damaged or cut gzip file. Copy it again."
            ) from error


def name_of(path: Path) -> str:
    """Return what messages call the file."""
    return "Standard input" if path == STANDARD_STREAM else str(path)


def in_memory(name: str, data: bytes, limit: SizeLimit | None = None) -> Source:
    """Return a source for bytes that are at hand."""
    return _unpacked(name, partial(io.BytesIO, data), limit)


def read_whole(path: Path, limit: SizeLimit | None = None) -> Source:
    """Read a file, or standard input, into memory."""
    with _reading(path):
        data = sys.stdin.buffer.read() if path == STANDARD_STREAM else path.read_bytes()
    return in_memory(name_of(path), data, limit)


@contextmanager
def on_disk(path: Path) -> Iterator[Source]:
    """Open a file of any size. A pipe or a small file is read from a temporary copy."""
    with _reading(path):
        is_large = path != STANDARD_STREAM and path.is_file() and path.stat().st_size > _COPIED
    with ExitStack() as stack:
        reopen = _watched(path) if is_large else stack.enter_context(spooled(_blocks_of(path)))
        source = _unpacked(name_of(path), reopen, None)
        with source.resources:
            yield source


@contextmanager
def replayed(
    items: Iterable[_Item], batch: int = _BATCH_ITEMS
) -> Iterator[Callable[[], Iterator[_Item]]]:
    """Write `items` to a temporary file, `batch` at a time, and give what reads them again."""
    remaining = iter(items)
    batches = iter(lambda: list(islice(remaining, batch)), [])
    with spooled(map(pickle.dumps, batches)) as reopen:

        def replay() -> Iterator[_Item]:
            with reopen() as file:
                while file.peek(1):
                    yield from pickle.load(file)

        yield replay


@contextmanager
def spooled(blocks: Iterable[bytes]) -> Iterator[Callable[[], io.BufferedReader]]:
    """Write `blocks` to a temporary file, and give a function that opens it for reading.

    The file has no name, so the system removes it however the process ends.
    """
    with ExitStack() as stack:
        try:
            file = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            for block in blocks:
                unwritten = memoryview(block)
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
        except OSError as error:
            raise TaskfitError(
                f"Cannot write to the temporary folder, {tempfile.tempdir or 'TMPDIR'} "
                f"({first_line(error)}). Free some space there, or set TMPDIR to another folder."
            ) from error
        lock = threading.Lock()
        yield lambda: io.BufferedReader(_Cursor(file, lock))


@final
class _Cursor(io.RawIOBase):
    """A position of its own in an open file, so that several passes can be under way at once."""

    def __init__(self, file: io.FileIO, lock: threading.Lock) -> None:
        self._file = file
        self._lock = lock
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._lock:
            self._file.seek(self._position)
            self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            self._file.seek(self._position)
            size = self._file.readinto(buffer)
        self._position += size
        return size


def _unpacked(name: str, reopen: Callable[[], BinaryIO], limit: SizeLimit | None) -> Source:
    with reopen() as file:
        is_packed = file.read(len(_GZIP)) == _GZIP
    if not is_packed:
        return Source(name, reopen, limit)

    def unpack() -> BinaryIO:
        return cast(BinaryIO, _ClosingGzipFile(reopen()))

    return Source(name, unpack, limit=limit, packed=True)


@final
class _ClosingGzipFile(gzip.GzipFile):
    """Unlike its parent, this closes the file that it was given."""

    def __init__(self, packed: BinaryIO) -> None:
        super().__init__(fileobj=packed, mode="rb")
        self._packed = packed

    def close(self) -> None:
        super().close()
        self._packed.close()


def _blocks_of(path: Path) -> Iterator[bytes]:
    with _reading(path), ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD_STREAM else stack.enter_context(path.open("rb"))
        yield from iter(partial(file.read, _BLOCK), b"")


def _watched(path: Path) -> Callable[[], BinaryIO]:
    """Return a function that opens the file, as long as it has not changed."""

    def fingerprint() -> tuple[int, int]:
        with _reading(path):
            status = path.stat()
        return status.st_size, status.st_mtime_ns

    original = fingerprint()

    def reopen() -> BinaryIO:
        if fingerprint() != original:
            raise TaskfitError(f"{path} changed while it was read. Run this on a copy.")
        with _reading(path):
            return path.open("rb")

    return reopen


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TaskfitError(f"Cannot read {path} ({first_line(error)}). Check the path.") from None
