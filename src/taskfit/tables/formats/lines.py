"""Plain text, one text a line."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

from taskfit.tables.decoding import TextFile
from taskfit.tables.stream import Numbered, Stream
from taskfit.tables.table import Table


def read(file: TextFile, limit: int | None) -> Stream:
    """Blank lines stay, so that output row N is input line N."""

    def numbered() -> Iterator[Numbered]:
        return enumerate(([line.rstrip("\r\n")] for line in islice(file.lines(), limit)), start=1)

    header = Table(file.source, ["text"], [], (), has_header=False)
    return Stream(header, sum(1 for _ in numbered()), numbered)


def write(table: Stream, file: BinaryIO) -> None:
    """A table of one column. A line break in a cell becomes a space, so that rows stay lines."""
    for (cell,) in table.rows():
        file.write(re.sub("[\r\n]+", " ", cell).encode(errors="backslashreplace") + b"\n")
