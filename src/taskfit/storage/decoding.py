"""From a file's bytes to lines of text."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import chardet

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.storage.source import Source

log = logging.getLogger(__name__)

_DETECTED_BYTES = 100_000_000
_HEAD_CHARACTERS = 1_000_000
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class TextFile:
    """Bytes with the encoding in which they are read."""

    data: Source
    encoding: str

    @property
    def source(self) -> str:
        """The file's name, for messages."""
        return self.data.name

    @cached_property
    def head(self) -> str:
        """Enough of the start to tell the layout."""
        return self.read(_HEAD_CHARACTERS)

    def read(self, size: int = -1) -> str:
        """Return the text, or its first `size` characters."""
        with self._open() as text:
            return text.read(size).removeprefix(_BYTE_ORDER_MARK)

    def lines(self) -> Iterator[str]:
        """Yield the lines, which keep their ends: LF, CRLF or CR."""
        with self._open() as text:
            line = text.readline(limits.LINE_CHARACTERS).removeprefix(_BYTE_ORDER_MARK)
            number = 1
            while line:
                if len(line) >= limits.LINE_CHARACTERS - 1:
                    raise TaskfitError(
                        f"{self.source}, line {number}: the line is longer than the limit of "
                        f"{limits.LINE_CHARACTERS:,} characters. Put each row on a line of its own."
                    )
                yield line
                line = text.readline(limits.LINE_CHARACTERS)
                number += 1

    def open(self) -> io.StringIO:
        """Return the whole text as a file in memory."""
        return io.StringIO(self.read(), newline="")

    @contextmanager
    def _open(self) -> Iterator[io.TextIOWrapper]:
        try:
            with self.data.unpacking(), self.data.open() as file:
                yield io.TextIOWrapper(file, self.encoding, newline="")
        except LookupError:
            raise TaskfitError(
                f"{self.encoding!r} is no encoding. Try utf-8, utf-16 or cp1252."
            ) from None
        except UnicodeError:
            raise TaskfitError(
                f"{self.source} is not valid {self.encoding} text. Save it as UTF-8, or name its "
                "encoding with --encoding."
            ) from None


def text_file(data: Source, encoding: str | None) -> TextFile:
    """Return `data` as text in `encoding`, or else in the encoding that chardet detects."""
    if encoding is not None:
        return TextFile(data, encoding)
    detected = chardet.detect(
        data.start(_DETECTED_BYTES),
        max_bytes=_DETECTED_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
    )["encoding"]
    if detected is None or detected == "ascii":
        return TextFile(data, "utf-8")
    if not detected.lower().startswith("utf"):
        log.warning("%s is read as %s. --encoding names another.", data.name, detected)
    return TextFile(data, detected)
