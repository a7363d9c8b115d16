"""The columns by which Results splits, compares and weighs, which Review's links follow too."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import NonNegativeInt

from taskfit.errors import TaskfitError
from taskfit.labelling.sheet import Sheet
from taskfit.schema import Record
from taskfit.workflows.count_columns import Breakdown, read_weights
from taskfit.workflows.groups import group_names

BATCH = "batch"
_Column = NonNegativeInt | Literal["batch"] | None


class Split(Record):
    """Columns by their numbers. `dates` says which of day and month is first, or `no` months."""

    by: _Column = None
    also_by: _Column = None
    compare: _Column = None
    weight: NonNegativeInt | None = None
    dates: Literal["", "no", "dmy", "mdy"] = ""

    def read(self, sheet: Sheet) -> tuple[list[int], Breakdown]:
        """Return the rows that have a text, and each one's group, wave and weight."""
        rows = [row for row, text in enumerate(sheet.texts) if text]
        columns = [self._name(sheet, rows, by) for by in (self.by, self.also_by) if by is not None]
        return rows, Breakdown(
            groups=list(map(" / ".join, zip(*columns, strict=True))) if columns else None,
            waves=None if self.compare is None else self._name(sheet, rows, self.compare),
            weights=None if self.weight is None else _read_weights(sheet, rows, self.weight),
        )

    def _name(self, sheet: Sheet, rows: Sequence[int], column: int | str) -> list[str]:
        if not isinstance(column, int):
            names = name_batches(sheet)
            return [names[sheet.upload.batch_of(row)] for row in rows]
        sheet.upload.check_columns([column])
        cells = [sheet.upload.table.rows[row][column] for row in rows]
        if self.dates == "no":
            return group_names(cells, by_month=False)
        try:
            return group_names(cells, date_order=self.dates or None)
        except TaskfitError as error:
            message = str(error).replace("Add --date-order dmy or mdy", "Say which under 'Dates'")
            raise TaskfitError(message) from None


def name_batches(sheet: Sheet) -> list[str]:
    """Return each batch's file name, with a number where one repeats."""
    seen: Counter[str] = Counter()
    names = []
    for title in (batch.title for batch in sheet.batches):
        seen[title] += 1
        names.append(title if seen[title] == 1 else f"{title} ({seen[title]})")
    return names


def name_column(sheet: Sheet, column: int | str | None) -> str | None:
    """Return what a report calls a column."""
    return sheet.upload.table.columns[column] if isinstance(column, int) else column


def _read_weights(sheet: Sheet, rows: Sequence[int], column: int) -> list[float]:
    sheet.upload.check_columns([column])
    table = sheet.upload.table
    name, cells = table.columns[column], [[table.rows[row][column]] for row in rows]
    own = replace(table, columns=[name], rows=cells, lines=[n + 1 for n in rows], unit="row")
    return read_weights(own, name)
