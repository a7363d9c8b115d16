"""Plain text, one text a line."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

from taskfit.storage.decoding import TextFile
from taskfit.storage.sizes import check_size
from taskfit.tables.table import Numbered, Stream, Table

_LINE_BREAKS = re.compile("[\r\n]+")


def read(file: TextFile, limit: int | None) -> Stream:
    """Return a row for each line. Blank lines stay, so that output row N is input line N."""

    def numbered() -> Iterator[Numbered]:
        for number, line in enumerate(islice(file.lines(), limit), start=1):
            yield number, [line.rstrip("\r\n")]

    count = 0
    for count, _ in numbered():
        check_size(file.source, file.data.limit, rows=count, columns=1)
    header = Table(file.source, ["text"], rows=[], lines=(), has_header=False)
    return Stream(header, count, numbered)


def write(table: Stream, file: BinaryIO) -> None:
    """Write a table of one column. A line break becomes a space, so that rows stay lines."""
    for (cell,) in table.rows():
        file.write(_LINE_BREAKS.sub(" ", cell).encode(errors="backslashreplace") + b"\n")
