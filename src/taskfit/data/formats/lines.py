"""Plain text, one text a line."""

import re
from typing import BinaryIO

from taskfit.data.decoding import TextFile
from taskfit.data.table import Table


def read(file: TextFile) -> Table:
    """Blank lines stay, so that output row N is input line N."""
    rows = [[line.rstrip("\r\n")] for line in file.open()]
    return Table(file.source, ["text"], rows, range(1, len(rows) + 1), has_header=False)


def write(table: Table, file: BinaryIO) -> None:
    """A table of one column. A line break in a cell becomes a space, so that rows stay lines."""
    for (cell,) in table.rows:
        file.write(re.sub("[\r\n]+", " ", cell).encode(errors="backslashreplace") + b"\n")
