"""From a file's bytes to lines of text."""

import codecs
import gzip
import io
import logging
import re
import zlib
from dataclasses import dataclass

from charset_normalizer import from_bytes

from taskfit.data.table import check_unpacked_size
from taskfit.errors import TaskfitError

log = logging.getLogger(__name__)

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_WIDE_START = re.compile(rb"([^\0]\0){4}|(\0[^\0]){4}")
"""A header's first letters in UTF-16."""
_REMEDY = "Save it as UTF-8, or name its encoding with --encoding."


@dataclass(frozen=True)
class TextFile:
    source: str
    data: bytes
    encoding: str

    def open(self) -> io.TextIOWrapper:
        """Splits at LF, CRLF and CR, and leaves those as they are."""
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding, newline="")

    def head(self) -> "TextFile":
        """Enough of the start to tell the layout."""
        return TextFile(self.source, self.open().read(1_000_000).encode(), "utf-8")


def gunzip(source: str, data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            # Measured first, because the size that a gzip file states cannot be trusted.
            while file.read(1 << 22):
                check_unpacked_size(source, file.tell())
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise TaskfitError(f"{source} is a damaged or cut gzip file. Copy it again.") from error


def text_file(source: str, data: bytes, encoding: str | None) -> TextFile:
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    encoding = marked or encoding or _unmarked_encoding(source, data)
    try:
        data.decode(encoding)
    except LookupError:
        raise TaskfitError(f"{encoding!r} is no encoding. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TaskfitError(f"{source}, line {line}: not valid {encoding}. {_REMEDY}") from None
    return TextFile(source, data, encoding)


def _unmarked_encoding(source: str, data: bytes) -> str:
    if _WIDE_START.match(data):
        wide = from_bytes(data, cp_isolation=["utf_16_le", "utf_16_be"], threshold=0.5).best()
        if wide is None:
            raise TaskfitError(f"{source} is not a text file. Save it as CSV or xlsx.")
        return wide.encoding
    if data.isascii():
        return "utf-8"
    valid = data.decode("utf-8", "ignore")
    stray = len(data) - len(valid.encode())
    # UTF-8 with a few stray bytes is refused by line: as Windows-1252 every accent would be wrong.
    if stray <= len(valid) - len(valid.encode("ascii", "ignore")):
        return "utf-8"
    if stray > len(data) / 4:  # Too many for a language that Windows-1252 can write.
        guess = from_bytes(data).best()
        hint = f" It may be {guess.encoding}." if guess else ""
        raise TaskfitError(f"{source} is not UTF-8, UTF-16 or Windows-1252.{hint} {_REMEDY}")
    log.warning("%s is not UTF-8, so it is read as Windows-1252. --encoding names another.", source)
    return "cp1252"
