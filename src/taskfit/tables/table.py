"""Tables in memory, tables that are streamed, and their cells.

Every cell is a string, exactly as the user would read it. One that its file stored as something
else is a `Typed` string, which remembers the value.
"""

import datetime
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from typing import Any, Self, final

CellValue = str | bool | int | float | Decimal | datetime.date | None
Numbered = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

_PART_CHARACTERS = 4_000_000
_CELL_OVERHEAD = 10
"""What an empty cell counts for in the size of a part, in characters."""


class Typed(str):
    """The text of a cell that is stored as something else: a number, a date, a list, a null.

    Attributes:
        value: Its Python value.
        native: What the format that it came from needs to write it back unchanged.
    """

    __slots__ = ("native", "value")
    value: Any
    native: Any

    def __new__(cls, text: str, value: Any = None, native: Any = None) -> Self:
        cell = super().__new__(cls, text)
        cell.value = value
        cell.native = native
        return cell

    def __reduce__(self) -> tuple[Any, ...]:
        """A streamed sheet's cells wait in pickles, and the default for slots is slow."""
        return type(self), (str(self), self.value, self.native)


@final
class Annotation(Typed):
    """A cell whose labels are not what its text says, such as a code or a rejected suggestion.

    It is written back as the cell that it was made from.

    Attributes:
        labels: A cell for each label, or None if the row is not labelled.
        reason: Why it is not labelled, worded to follow "skipped 3 rows".
    """

    __slots__ = ("labels", "reason")
    labels: list[str] | None
    reason: str

    def __reduce__(self) -> tuple[Any, ...]:
        slots = {"labels": self.labels, "reason": self.reason}
        return Annotation, (str(self), self.value, self.native), (None, slots)

    @classmethod
    def of(cls, cell: str, labels: list[str] | None, reason: str = "without a label") -> Self:
        """Return `cell` with another meaning."""
        if isinstance(cell, Typed):
            annotation = cls(cell, cell.value, cell.native)
        else:
            annotation = cls(cell, cell)
        annotation.labels = labels
        annotation.reason = reason
        return annotation


EMPTY = Typed("")


def cell_of(value: CellValue) -> str:
    """Return the cell that holds `value`.

    xlsx and Parquet store it as a real number or date. CSV and JSON get an ISO date or a plain
    number.

    >>> [str(cell_of(value)) for value in (Decimal("1.2E+3"), datetime.date(2031, 3, 4), None)]
    ['1200', '2031-03-04', '']
    """
    if isinstance(value, str):
        return value
    if value is None:
        return EMPTY
    if isinstance(value, Decimal):
        return Typed(format(value, "f"), value)
    return Typed(str(value), value)


@dataclass(frozen=True)
class Table:
    """A table in memory.

    Attributes:
        source: The file's name, for messages.
        columns: The names in the header.
        rows: The cells, as many in each row as there are columns.
        lines: Where each row starts in the file, counted from 1.
        unit: What `lines` counts: "line", "row" or "item".
        has_header: False for plain lines, whose one column has a name of our choosing.
        titles: A second name for each column, such as the wording of a survey's question.
        text_hint: The column of texts, if the tool that exported the file says which it is.
        label_hint: Likewise the column of labels.
        native: What the file's format needs to write the columns back unchanged.
        delimiter: What stands between the cells of a delimited file.
        sheet: The name of the workbook's sheet that holds the table.
        header_line: Where the header is, counted like `lines`.
        above_header: The rows of any title or notes, from the first that holds something.
        hidden: The positions of the columns that a workbook hides.
    """

    source: str
    columns: list[str]
    rows: list[list[str]]
    lines: Sequence[int]
    unit: str = "line"
    has_header: bool = True
    titles: Sequence[str] = ()
    text_hint: int | None = None
    label_hint: int | None = None
    native: Any = None
    delimiter: str | None = None
    sheet: str | None = None
    header_line: int = 1
    above_header: Sequence[list[str]] = ()
    hidden: Sequence[int] = ()

    def place(self, row: int) -> str:
        """Return where a row is in the file, such as "line 7"."""
        return f"{self.unit} {self.lines[row]}"

    def column(self, position: int) -> list[str]:
        """Return the cells of one column."""
        return [row[position] for row in self.rows]

    def unique_columns(self) -> list[str]:
        """Return the names with repeats numbered, for formats that key cells by name.

        >>> Table("a.csv", ["a", "a", "a_2"], [], ()).unique_columns()
        ['a', 'a_3', 'a_2']
        """
        taken = set(self.columns)
        last_number: dict[str, int] = {}
        names = []
        for name in self.columns:
            if name not in last_number:
                last_number[name] = 1
                names.append(name)
                continue
            unique = name
            while unique in taken:
                last_number[name] += 1
                unique = f"{name}_{last_number[name]}"
            taken.add(unique)
            names.append(unique)
        return names


@dataclass(frozen=True)
class Stream:
    """A table that is read anew for each pass, so that its size does not matter.

    Attributes:
        header: The table without its rows.
        count: The number of rows.
        numbered: Starts a pass over the rows.
    """

    header: Table
    count: int
    numbered: Callable[[], Iterable[Numbered]]

    @classmethod
    def of(cls, table: Table | Self) -> Self:
        """Return a table as a stream."""
        if not isinstance(table, Table):
            return table
        lines = table.lines or range(2, len(table.rows) + 2)
        header = replace(table, rows=[], lines=())
        return cls(header, len(table.rows), lambda: zip(lines, table.rows, strict=False))

    def rows(self) -> Iterator[list[str]]:
        """Start a pass over the rows, without their line numbers."""
        return (row for _, row in self.numbered())

    def collect(self) -> Table:
        """Return the whole table in memory."""
        numbered = list(self.numbered())
        rows = [row for _, row in numbered]
        return replace(self.header, rows=rows, lines=[line for line, _ in numbered])

    def first(self, count: int | None) -> Self:
        """Return the first `count` rows, or all of them for None."""
        if count is None or count >= self.count:
            return self
        return replace(self, count=count, numbered=lambda: islice(self.numbered(), count))

    def after(self, count: int) -> Self:
        """Return the stream without its first `count` rows."""
        return replace(
            self,
            count=max(self.count - count, 0),
            numbered=lambda: islice(self.numbered(), count, None),
        )

    def with_header(self, **changes: Any) -> Self:
        """Return the same rows under a changed header."""
        return replace(self, header=replace(self.header, **changes))

    def map_rows(self, change: Callable[[list[str]], list[str]]) -> Self:
        """Return the stream with `change` applied to each row."""

        def numbered() -> Iterator[Numbered]:
            for line, row in self.numbered():
                yield line, change(row)

        return replace(self, numbered=numbered)

    def parts(self, most: int) -> Iterator[Table]:
        """Yield the table in order, in parts of `most` rows, or fewer where the rows are large."""
        rows: list[list[str]] = []
        lines: list[int] = []
        size = 0
        for line, row in self.numbered():
            rows.append(row)
            lines.append(line)
            size += sum(map(len, row)) + _CELL_OVERHEAD * len(row)
            if len(rows) == most or size > _PART_CHARACTERS:
                yield replace(self.header, rows=rows, lines=lines)
                rows = []
                lines = []
                size = 0
        if rows:
            yield replace(self.header, rows=rows, lines=lines)
