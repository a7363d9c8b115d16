"""Finding the table in a grid of cells, from a sheet or a delimited file."""

import logging
from collections.abc import Collection, Mapping, Sequence
from statistics import median

from taskfit.data.names import KNOWN_NAMES, column_key
from taskfit.data.table import EMPTY, Table, check_cell_count
from taskfit.errors import TaskfitError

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


def table_from(
    source: str, rows: Rows, lines: Sequence[int], header: int | None, unit: str
) -> Table:
    """Without the title, rows that are wholly empty, and unnamed columns that are."""
    if header is None:
        raise TaskfitError(f"{source} is empty. Give a file with a header and rows.")
    if any(map(filled, rows[:header])):
        log.warning(
            "%s: the header is on %s %d; what is above it is left out.", source, unit, lines[header]
        )
    used = sorted({column for row in rows[header:] for column, cell in enumerate(row) if cell})
    # Where there is one column, an empty cell is an empty text, not spacing.
    kept = [n for n in range(header, len(rows)) if any(rows[n]) or len(rows[n]) == len(used) == 1]
    check_cell_count(source, len(kept), len(used))
    names, *body = ([rows[n][c] if c < len(rows[n]) else EMPTY for c in used] for n in kept)
    return Table(source, [str(name) for name in names], body, [lines[n] for n in kept[1:]], unit)
