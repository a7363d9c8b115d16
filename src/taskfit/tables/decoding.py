"""From a file's bytes to lines of text."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

from charset_normalizer import from_bytes

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.tables.source import Source, in_memory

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
    data: Source
    encoding: str

    @property
    def source(self) -> str:
        return self.data.name

    def open(self) -> io.TextIOWrapper:
        """Splits at LF, CRLF and CR, and leaves those as they are."""
        return io.TextIOWrapper(self.data.open(), self.encoding, newline="")

    def lines(self) -> Iterator[str]:
        with self.open() as text:
            for number, line in enumerate(iter(partial(text.readline, limits.LINE_CHARACTERS), "")):
                if len(line) == limits.LINE_CHARACTERS:
                    raise TaskfitError(
                        f"{self.source}, line {number + 1}: the line is longer than the limit of "
                        f"{limits.LINE_CHARACTERS:,} characters. Put each row on a line of its own."
                    )
                yield line

    @cached_property
    def head(self) -> "TextFile":
        """Enough of the start to tell the layout, in memory."""
        with self.open() as text:
            return TextFile(in_memory(self.source, text.read(1_000_000).encode()), "utf-8")


def text_file(data: Source, encoding: str | None) -> TextFile:
    start = data.start()
    marked = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    encoding = marked or encoding or _unmarked_encoding(data, start)
    line = 1
    try:
        with suppress(UnicodeError):
            b"?".decode(encoding)  # Refuses codecs that are not for text, such as hex.
        decoder = codecs.getincrementaldecoder(encoding)()
        for block in chain(data.blocks(), [b""]):
            line += decoder.decode(block, final=not block).count("\n")
    except LookupError:
        raise TaskfitError(f"{encoding!r} is no encoding. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise TaskfitError(f"{data.name}, line {line}: not valid {encoding}. {_REMEDY}") from None
    return TextFile(data, encoding)


def _unmarked_encoding(data: Source, start: bytes) -> str:
    source = data.name
    if _WIDE_START.match(start):
        decoder = partial(from_bytes, cp_isolation=["utf_16_le", "utf_16_be"], threshold=0.5)
        # The block may end in the middle of a surrogate pair.
        wide = decoder(start).best() or decoder(start[:-2]).best()
        if wide is None:
            raise TaskfitError(f"{source} is not a text file. Save it as CSV or xlsx.")
        return wide.encoding
    lenient = codecs.getincrementaldecoder("utf-8")("ignore")
    size = stray = accents = 0
    for block in data.blocks():
        valid = lenient.decode(block)
        size += len(block)
        stray += len(block) - len(valid.encode())
        accents += len(valid) - len(valid.encode("ascii", "ignore"))
    # UTF-8 with a few stray bytes is refused by line: as Windows-1252 every accent would be wrong.
    if stray <= accents:
        return "utf-8"
    if stray > size / 4:  # Too many for a language that Windows-1252 can write.
        guess = from_bytes(start).best()
        hint = f" It may be {guess.encoding}." if guess else ""
        raise TaskfitError(f"{source} is not UTF-8, UTF-16 or Windows-1252.{hint} {_REMEDY}")
    log.warning("%s is not UTF-8, so it is read as Windows-1252. --encoding names another.", source)
    return "cp1252"
