"""A table in memory. Every cell is text, exactly as the user would read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, final

from taskfit import limits
from taskfit.errors import TaskfitError


@final
class Typed(str):
    """The text of a cell that its file stored as something else: a number, a date, a null.

    `value` is its Python value. `native` is what its own format needs to write it back unchanged.
    """

    __slots__ = ("native", "value")
    value: Any
    native: Any

    def __new__(cls, text: str, value: Any = None, native: Any = None) -> Self:
        cell = super().__new__(cls, text)
        cell.value, cell.native = value, native
        return cell


EMPTY = Typed("")


def cell_of(value: str | float | None) -> str:
    """The cell for a label or a number."""
    if isinstance(value, str):
        return value
    return EMPTY if value is None else Typed(str(value), value)


@dataclass(frozen=True)
class Table:
    """`lines[i]` is where row i starts in `source`, counted in `unit`s from 1, for messages."""

    source: str
    columns: list[str]
    rows: list[list[str]]
    lines: Sequence[int]
    unit: str = "line"
    has_header: bool = True

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def unique_columns(self) -> list[str]:
        """For formats that key cells by name, where a repeated name would lose a column."""
        names: list[str] = []
        for name in self.columns:
            repeated, unique, number = name in names, name, 1
            while repeated and (unique in names or unique in self.columns):
                number += 1
                unique = f"{name}_{number}"
            names.append(unique)
        return names


def check_cell_count(source: str, rows: int, columns: int) -> None:
    if rows * columns > limits.CELLS:
        raise TaskfitError(
            f"{source} has more cells than the limit of {limits.CELLS:,}. Split the file, or "
            "remove the columns that you do not need."
        )


def check_width(source: str, rows: int, columns: int) -> None:
    """A small file of short rows under a huge header would take hours to fill in."""
    if columns > limits.STREAMED_COLUMNS:
        check_cell_count(source, rows, columns)


def check_unpacked_size(source: str, size: int) -> None:
    if size > limits.UNPACKED_BYTES:
        raise TaskfitError(
            f"{source} unpacks to more than the limit of {limits.UNPACKED_BYTES // 10**6} MB. "
            "Split it into smaller files."
        )


def oversized_cell(source: str, place: str) -> TaskfitError:
    return TaskfitError(
        f"{source}, {place}: a cell is longer than the limit of {limits.CELL_CHARACTERS:,} "
        "characters. Shorten or split it, or look for an unclosed quote."
    )
