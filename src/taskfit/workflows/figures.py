"""Small tables of results, for a terminal, a notebook, a page or a workbook."""

from collections.abc import Sequence
from dataclasses import dataclass


class Share(float):
    """A number that is shown as a percentage."""

    def __str__(self) -> str:
        return f"{self:.1%}"


class Points(float):
    """A difference of shares, which is shown in percentage points with its sign."""

    def __str__(self) -> str:
        return f"{100 * self:+z.1f}"


Figure = str | int | Share | Points | None


@dataclass(frozen=True)
class Figures:
    """A table with a title. None is an empty cell."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Figure]]

    @property
    def align(self) -> str:
        """For each column, `>` if it has numbers, and else `<`."""
        columns = zip(self.columns, *self.rows, strict=True)
        return "".join(
            ">" if any(isinstance(c, int | float) for c in col) else "<" for col in columns
        )

    def as_text(self) -> list[list[str]]:
        """Return the rows as they are shown."""
        return [["" if cell is None else str(cell) for cell in row] for row in self.rows]

    def without_empty_columns(self) -> "Figures":
        """Return the table without the columns in which no row has anything."""
        kept = [n for n in range(len(self.columns)) if any(row[n] is not None for row in self.rows)]
        rows = [[row[n] for n in kept] for row in self.rows]
        return Figures(self.title, [self.columns[n] for n in kept], rows)


def share_of(value: float | None) -> Share | None:
    """Return a share that may be missing as a cell."""
    return None if value is None else Share(value)
