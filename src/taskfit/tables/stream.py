"""A table that is read anew for each pass, so that its size does not matter."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from taskfit.tables.table import Table

Numbered = tuple[int, list[str]]
"""A row, after the line that it starts on."""
_PART_SIZE = 4_000_000
"""Characters, and ten for each cell."""


@dataclass(frozen=True)
class Stream:
    """`header` is the table without its rows. Every fault was found when it was opened."""

    header: Table
    count: int
    numbered: Callable[[], Iterable[Numbered]]

    @classmethod
    def of(cls, table: Table | Self) -> Self:
        if not isinstance(table, Table):
            return table
        lines = table.lines or range(2, len(table.rows) + 2)
        header = replace(table, rows=[], lines=())
        return cls(header, len(table.rows), lambda: zip(lines, table.rows, strict=False))

    def rows(self) -> Iterator[list[str]]:
        return (row for _, row in self.numbered())

    def first(self, count: int | None) -> Self:
        if count is None or count >= self.count:
            return self
        return replace(self, count=count, numbered=lambda: islice(self.numbered(), count))

    def parts(self, most: int) -> Iterator[Table]:
        """In order, of `most` rows each, or fewer where the rows are large."""
        rows: list[list[str]] = []
        lines: list[int] = []
        size = 0
        for line, row in self.numbered():
            rows.append(row)
            lines.append(line)
            size += sum(map(len, row)) + 10 * len(row)
            if len(rows) == most or size > _PART_SIZE:
                yield replace(self.header, rows=rows, lines=lines)
                rows, lines, size = [], [], 0
        if rows:
            yield replace(self.header, rows=rows, lines=lines)
