"""Finding the table in a grid of cells, from a sheet or a delimited file."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, dropwhile, islice
from statistics import median
from typing import NamedTuple

from taskfit.errors import TaskfitError
from taskfit.storage.sizes import check_size
from taskfit.storage.source import Source
from taskfit.tables.table import EMPTY, Numbered, Stream, Table
from taskfit.text.names import KNOWN_NAMES, column_key

log = logging.getLogger(__name__)

TITLE_ROWS = 30
"""The header is looked for in this many rows."""
_COMPARED_COLUMNS = 1_000
_LONGEST_NAME = 200
_CELLS_BETWEEN_CHECKS = 10_000


class NameCount(NamedTuple):
    """How many of a row's cells are column names that were asked for, and how many usual ones."""

    wanted: int = 0
    usual: int = 0


def count_names(row: Sequence[str], wanted: Collection[str]) -> NameCount:
    """Count the cells of a row that read like the names of columns."""
    keys = {column_key(cell) for cell in row[:_COMPARED_COLUMNS] if len(cell) <= _LONGEST_NAME}
    return NameCount(len(keys.intersection(map(column_key, wanted))), len(keys & KNOWN_NAMES))


def has_content(row: Sequence[str]) -> bool:
    """Return whether any cell holds more than spaces."""
    return any(row) and any(map(str.strip, row))


def is_code_fence(line: str) -> bool:
    """Return whether this is what stands round a file that was copied from a chat or Markdown."""
    return bool(re.fullmatch(r"(`{3,}|~{3,})\s*[\w-]*", line.strip()))


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int | None:
    """Return the header's position, under any title and notes, or None if every row is empty.

    >>> find_header([["Tickets"], [], ["id", "text"], ["1", "hello"]], wanted=())
    2
    """
    filled = _filled_columns_by_row(rows)
    if not filled:
        return None
    usual_width = median(map(len, filled.values()))
    best = None
    best_score = (NameCount(), 0)
    widest = 0
    for position, columns in filled.items():
        names = count_names(rows[position], wanted)
        width = len(columns)
        # Data can hold a word such as "message" too, so a header must also stand out by its shape.
        stands_out = width > widest or position - 1 not in filled or max(names) == width
        if any(names) and stands_out and (names, width) > best_score:
            if width >= usual_width or _reaches_the_last_column(position, filled):
                return position
            best = position
            best_score = (names, width)
        widest = max(widest, width)
    if best is not None:
        return best
    return next(row for row, columns in filled.items() if len(columns) >= min(2, usual_width))


def header_record(records: Iterable[Numbered], wanted: Collection[str]) -> Numbered | None:
    """Return the record that is the header, reading no further than it may be."""
    from_content = dropwhile(lambda record: not has_content(record[1]), records)
    top = list(islice(from_content, TITLE_ROWS))
    position = find_header([row for _, row in top], wanted)
    return None if position is None else top[position]


def stop_after(records: Iterable[Numbered], limit: int | None) -> Iterable[Numbered]:
    """Return the records until `limit` rows under any header are certain to have been seen."""
    return records if limit is None else _first_filled(records, limit + TITLE_ROWS)


def _first_filled(records: Iterable[Numbered], remaining: int) -> Iterator[Numbered]:
    for record in records:
        yield record
        if has_content(record[1]):
            remaining -= 1
        if remaining == 0:
            return


def stream_from_grid(
    source: Source,
    records: Callable[[], Iterable[Numbered]],
    header: Numbered | None,
    unit: str,
    hidden: Collection[int] = (),
) -> Stream:
    """Return the table under `header`, without empty rows, or empty columns that have no name."""
    if header is None:
        raise TaskfitError(f"{source.name} is empty. Give a file with a header and rows.")
    header_line, names = header
    extent = _measure(source, records(), header)
    if extent.above_header:
        log.warning(
            "%s: the header is on %s %d; what is above it is left out.",
            source.name,
            unit,
            header_line,
        )
    columns = sorted(extent.columns)
    full_width = columns[-1] + 1
    # Where there is one column, an empty cell is an empty text, not spacing.
    keeps_blanks = len(columns) == 1

    def used_cells(row: list[str]) -> list[str]:
        if len(row) == full_width == len(columns):
            return row
        return [row[column] if column < len(row) else EMPTY for column in columns]

    def numbered() -> Iterator[Numbered]:
        for line, row in records():
            if line > header_line and (any(row) or (keeps_blanks and len(row) == 1)):
                yield line, used_cells(row)

    count = extent.rows + extent.lone_blanks if keeps_blanks else extent.rows
    table = Table(source.name, list(map(str, used_cells(names))), rows=[], lines=(), unit=unit)
    stream = Stream(table, count, numbered)
    kept_hidden = [position for position, column in enumerate(columns) if column in hidden]
    return stream.with_header(
        header_line=header_line, above_header=extent.above_header, hidden=kept_hidden
    )


@dataclass
class _Extent:
    """What a grid holds. `lone_blanks` counts the rows that are a single empty cell."""

    columns: set[int] = field(default_factory=set)
    rows: int = 0
    lone_blanks: int = 0
    above_header: list[list[str]] = field(default_factory=list)


def _measure(source: Source, records: Iterable[Numbered], header: Numbered) -> _Extent:
    header_line, names = header
    extent = _Extent(columns=set(compress(range(len(names)), names)))
    is_all_named = all(names)
    unchecked_cells = 0
    for line, row in records:
        if line <= header_line:
            if line < header_line and (extent.above_header or has_content(row)):
                extent.above_header.append(row)
        elif any(row):
            extent.rows += 1
            if not is_all_named or len(row) > len(names):
                extent.columns.update(compress(range(len(row)), row))
            unchecked_cells += len(row)
            if unchecked_cells > _CELLS_BETWEEN_CHECKS:
                check_size(source.name, source.limit, rows=extent.rows, columns=len(extent.columns))
                unchecked_cells = 0
        elif len(row) == 1:
            extent.lone_blanks += 1
    return extent


def _filled_columns_by_row(rows: Sequence[Sequence[str]]) -> dict[int, list[int]]:
    """Return the columns that hold something, for each row that may be the header."""
    filled: dict[int, list[int]] = {}
    for position, row in enumerate(rows):
        if filled and position >= min(filled) + TITLE_ROWS:
            break
        if has_content(row):
            filled[position] = list(compress(range(len(row)), map(str.strip, row)))
    return filled


def _reaches_the_last_column(position: int, filled: Mapping[int, list[int]]) -> bool:
    """True of a header whose first names are blank, as over an index column; not of a title."""
    return filled[position][-1] >= median(columns[-1] for columns in filled.values())
