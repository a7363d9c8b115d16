"""A further file for a sheet: matching its columns, and leaving out the rows that are there."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from taskfit import limits
from taskfit.errors import TaskfitError, listing
from taskfit.tables.columns import column_named
from taskfit.tables.label_cells import plain_text
from taskfit.tables.table import EMPTY, Table

ColumnMatch = Sequence[int | None]
"""For each of the sheet's columns, the new file's, if it has one."""


def match_columns(sheet: Table, new: Table) -> list[int | None]:
    """Return the columns of the same name. Nothing is guessed from a position."""
    if not (sheet.has_header and new.has_header):
        return [0 if len(sheet.columns) == len(new.columns) == 1 else None] * len(sheet.columns)
    return [column_named(new, name) for name in sheet.columns]


def as_batch(sheet: Table, new: Table, match: ColumnMatch, *, text_columns: Sequence[int]) -> Table:
    """Return the new file's rows in the sheet's columns."""
    columns = range(len(new.columns))
    if len(match) != len(sheet.columns) or any(n not in (None, *columns) for n in match):
        raise TaskfitError("The columns do not suit these two files. Choose the file again.")
    if lacking := [sheet.columns[n] for n in text_columns if match[n] is None]:
        raise TaskfitError(f"The model reads {listing(lacking)}. Say which new column holds that.")
    rows = [[EMPTY if n is None else row[n] for n in match] for row in new.rows]
    return replace(new, columns=sheet.columns, rows=rows)


def drop_known(sheet: Table, batch: Table, compared: Collection[int]) -> Table:
    """Return the batch without the rows that the sheet has. One that it has twice goes twice."""

    def key(row: Sequence[str]) -> tuple[str, ...]:
        return tuple(" ".join(plain_text(row[column]).split()) for column in compared)

    known = Counter(map(key, sheet.rows))
    kept = []
    for number, row in enumerate(batch.rows):
        if known[key(row)] and any(key(row)):
            known[key(row)] -= 1
        else:
            kept.append(number)
    return replace(batch, rows=[batch.rows[n] for n in kept], lines=[batch.lines[n] for n in kept])


def check_room(sheet: Table, batch: Table) -> None:
    """Refuse a batch that adds nothing, or too much."""
    if not batch.rows:
        raise TaskfitError(f"Every row of {batch.source} is here already, so nothing is added.")
    rows = len(sheet.rows) + len(batch.rows)
    if rows > limits.SHEET_ROWS or rows * len(sheet.columns) > limits.SHEET_CELLS:
        raise TaskfitError(
            f"With {batch.source}, this would pass the limit of {limits.SHEET_ROWS:,} rows or "
            f"{limits.SHEET_CELLS:,} cells. Bring it as a new file, and start that from this one."
        )
