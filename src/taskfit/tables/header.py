"""Finding the table in a grid of cells, from a sheet or a delimited file."""

import logging
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import dropwhile, islice
from statistics import median

from taskfit.errors import TaskfitError
from taskfit.tables.stream import Numbered, Stream
from taskfit.tables.table import EMPTY, Table
from taskfit.text.names import KNOWN_NAMES, column_key

log = logging.getLogger(__name__)

Rows = Sequence[Sequence[str]]
_TITLE_ROWS = 30
_LONGEST_NAME = 200


def filled(row: Sequence[str]) -> list[int]:
    return [column for column, cell in enumerate(row) if cell.strip()]


def recognised(row: Sequence[str], wanted: Collection[str]) -> tuple[int, int]:
    """How many of the `wanted` names, and of the usual ones, a row holds."""
    keys = {column_key(cell) for cell in row if len(cell) <= _LONGEST_NAME}
    return len(keys & set(map(column_key, wanted))), len(keys & KNOWN_NAMES)


def find_header(rows: Rows, wanted: Collection[str]) -> int | None:
    """The header's position, under any title and notes; None when every row is empty."""
    start = next((number for number, row in enumerate(rows) if filled(row)), None)
    if start is None:
        return None
    top = {n: cells for n in range(start, len(rows))[:_TITLE_ROWS] if (cells := filled(rows[n]))}
    usual_width = median(map(len, top.values()))
    best, best_score, widest = None, ((0, 0), 0), 0
    for number, cells in top.items():
        names = recognised(rows[number], wanted)
        # Data can hold a word such as "message" too, so a header must also stand out by its shape.
        stands_out = len(cells) > widest or number - 1 not in top or max(names) == len(cells)
        if any(names) and stands_out and (names, len(cells)) > best_score:
            if len(cells) >= usual_width or _spans_the_rest(number, top):
                return number
            best, best_score = number, (names, len(cells))
        widest = max(widest, len(cells))
    if best is not None:
        return best
    return next(number for number, cells in top.items() if len(cells) >= min(2, usual_width))


def _spans_the_rest(number: int, top: Mapping[int, list[int]]) -> bool:
    """True of a header whose first names are blank, as over an index column; not of a title."""
    return top[number][-1] >= median(cells[-1] for cells in top.values())


def stream_from(
    source: str, records: Callable[[], Iterable[Numbered]], header: int | None, unit: str
) -> Stream:
    """Without the title, rows that are wholly empty, and unnamed columns that are.

    `header` is the line that `header_of` found.
    """
    if header is None:
        raise TaskfitError(f"{source} is empty. Give a file with a header and rows.")
    columns: set[int] = set()
    names: list[str] = []
    titled, count, lone_blanks = False, 0, 0
    for line, row in records():
        if line < header:
            titled |= bool(filled(row))
            continue
        if line == header:
            names = row
        columns.update(column for column, cell in enumerate(row) if cell)
        count += any(row)
        lone_blanks += row == [""]
    if titled:
        log.warning(
            "%s: the header is on %s %d; what is above it is left out.", source, unit, header
        )
    used = sorted(columns)

    def cells(row: list[str]) -> list[str]:
        return [row[column] if column < len(row) else EMPTY for column in used]

    def numbered() -> Iterator[Numbered]:
        for line, row in records():
            # Where there is one column, an empty cell is an empty text, not spacing.
            if line > header and (any(row) or len(row) == len(used) == 1):
                yield line, cells(row)

    count += lone_blanks * (len(used) == 1) - 1
    return Stream(Table(source, list(map(str, cells(names))), [], (), unit), count, numbered)


def header_of(records: Iterable[Numbered], wanted: Collection[str]) -> Numbered | None:
    top = list(islice(dropwhile(lambda record: not filled(record[1]), records), _TITLE_ROWS))
    position = find_header([row for _, row in top], wanted)
    return None if position is None else top[position]


def enough(records: Iterable[Numbered], limit: int | None) -> Iterator[Numbered]:
    """Stops once `limit` rows under any header are certain to have been seen."""
    left = math.inf if limit is None else limit + _TITLE_ROWS
    for record in records:
        yield record
        left -= limit is not None and bool(filled(record[1]))
        if not left:
            return
