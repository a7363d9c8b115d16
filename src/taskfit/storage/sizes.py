"""The limits on a table's size, and the words in which they are refused."""

from dataclasses import dataclass

from taskfit import limits
from taskfit.errors import TaskfitError

_REMEDY = "Split the file, or remove the rows and columns that you do not need."


@dataclass(frozen=True)
class SizeLimit:
    """The most rows and cells that a table in memory may have."""

    rows: int
    cells: int


def check_size(source: str, limit: SizeLimit | None, *, rows: int, columns: int) -> None:
    """Refuse a table that is too large. `limit` is None for one that is streamed.

    Readers call this as they count, so that they stop at the limit and not at the file's end.
    """
    if columns > limits.COLUMNS:
        raise too_many(source, "columns", limits.COLUMNS)
    if limit is not None:
        if rows > limit.rows:
            raise too_many(source, "rows", limit.rows)
        if rows * columns > limit.cells:
            raise too_many(source, "cells", limit.cells)
    # A small file of short rows under a huge header would take hours to fill in.
    elif columns > limits.STREAMED_COLUMNS and rows * columns > limits.CELLS:
        raise too_many(source, "cells", limits.CELLS)


def check_unpacked_size(source: str, size: int) -> None:
    """Refuse a compressed file that holds too many bytes."""
    if size > limits.UNPACKED_BYTES:
        raise TaskfitError(
            f"{source} unpacks to more than the limit of {limits.UNPACKED_BYTES // 10**6} MB. "
            "Split it into smaller files."
        )


def too_many(source: str, things: str, limit: int) -> TaskfitError:
    """Return the error for a file with more than `limit` rows, columns, cells or lines."""
    return TaskfitError(f"{source} has more {things} than the limit of {limit:,}. {_REMEDY}")


def oversized_cell(source: str, place: str) -> TaskfitError:
    """Return the error for a cell that is too long."""
    return TaskfitError(
        f"{source}, {place}: a cell is longer than the limit of {limits.CELL_CHARACTERS:,} "
        "characters. Shorten or split it, or look for an unclosed quote."
    )
