"""Making a sheet's formatted table and its filter take in new columns.

A spreadsheet program sorts only what is in such a range, so results outside it would come to
stand beside other rows.
"""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, final

from lxml import etree
from openpyxl.utils.cell import absolute_coordinate
from openpyxl.worksheet.cell_range import CellRange

from taskfit.tables.formats.workbook import is_hidden

_DEFAULT_WIDTH = "12"
_ESCAPED_IN_A_NAME = re.compile(r"[\x00-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")


@final
@dataclass(frozen=True)
class SheetRanges:
    """The XML of a sheet and of its formatted tables. `rows` are the header and the data."""

    sheet: Any
    tables: Sequence[Any]
    rows: range

    @property
    def filter(self) -> Any:
        """The sheet's own filter, or None."""
        return self.sheet.find("{*}autoFilter[@ref]")

    def last_column(self) -> int:
        """Return how far merged cells and tables reach beside the rows, even where empty."""
        ranges = map(_range_of, [*self.sheet.iterfind("{*}mergeCells/{*}mergeCell"), *self.tables])
        return max((cells.max_col for cells in ranges if self._is_beside(cells)), default=0)

    def grow(self, columns: range, header: Mapping[int, str]) -> dict[int, str]:
        """Take in the `columns`, and show them. Return the header cells that a table then needs."""
        self._show(columns)
        for auto_filter in self.sheet.iter("{*}autoFilter"):
            if auto_filter.get("ref") and self._is_beside(_range_of(auto_filter)):
                _widen(auto_filter, columns[-1])
        tables = [table for table in self.tables if self._is_beside(_range_of(table))]
        table = max(tables, key=lambda table: _range_of(table).max_col, default=None)
        if table is None or not self._can_grow(table, columns[-1]):
            return {}
        added = range(_range_of(table).max_col + 1, columns.stop)
        names = _add_table_columns(table, {column: header.get(column, "") for column in added})
        _widen(table, columns[-1])
        return names if table.get("headerRowCount") != "0" else {}

    def update_filter_name(self, workbook: Any, title: str) -> None:
        """Excel keeps a filter's range a second time, as a hidden name."""
        titles = [sheet.get("name") for sheet in workbook.iterfind("{*}sheets/{*}sheet")]
        for name in workbook.iterfind("{*}definedNames/*[@name='_xlnm._FilterDatabase']"):
            if name.get("localSheetId") == str(titles.index(title)):
                quoted = title.replace("'", "''")
                name.text = f"'{quoted}'!{absolute_coordinate(self.filter.get('ref'))}"

    def _is_beside(self, cells: CellRange) -> bool:
        return bool(cells.min_row < self.rows.stop and self.rows.start <= cells.max_row)

    def _can_grow(self, table: Any, last_column: int) -> bool:
        """A table holds no merged cell and no other table, and a query decides its own columns."""
        cells = _range_of(table)
        has_our_header = table.get("headerRowCount") == "0" or cells.min_row == self.rows.start
        cells.expand(right=last_column - cells.max_col)
        others = [*self.sheet.iterfind("{*}mergeCells/{*}mergeCell"), *self.tables]
        is_free = all(cells.isdisjoint(_range_of(other)) for other in others if other is not table)
        return has_our_header and is_free and table.get("tableType", "worksheet") == "worksheet"

    def _show(self, columns: range) -> None:
        """Cut the `columns` out of each hidden run of columns."""
        for run in list(filter(is_hidden, self.sheet.iterfind("{*}cols/{*}col"))):
            start, stop = int(run.get("min")), int(run.get("max")) + 1
            cuts = sorted(
                {start, stop, *(c for c in (columns.start, columns.stop) if start < c < stop)}
            )
            for first, after_last in pairwise(cuts):
                piece = deepcopy(run)
                piece.attrib.update({"min": str(first), "max": str(after_last - 1)})
                if first in columns:
                    piece.attrib.update({"hidden": "0", "width": _DEFAULT_WIDTH})
                run.addprevious(piece)
            run.getparent().remove(run)


def _range_of(element: Any) -> CellRange:
    return CellRange(element.get("ref"))


def _widen(element: Any, last_column: int) -> None:
    """Widen the range of a table or a filter, and of the filter and the sorting within it."""
    for part in (element, *element.iter("{*}autoFilter", "{*}sortState")):
        cells = _range_of(part)
        cells.expand(right=max(last_column - cells.max_col, 0))
        part.set("ref", cells.coord)


def _add_table_columns(table: Any, names: Mapping[int, str]) -> dict[int, str]:
    """Add columns, and return their names: in a table, none is empty or repeated."""
    columns = table.find("{*}tableColumns")
    taken = {column.get("name").casefold() for column in columns}
    last_id = max(int(column.get("id")) for column in columns)
    unique = {}
    for number, (column, name) in enumerate(names.items(), start=last_id + 1):
        name = str(name) or f"Column{column}"
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        unique[column] = name
        escaped = _ESCAPED_IN_A_NAME.sub(lambda match: f"_x{ord(match[0]):04x}_", name)
        etree.SubElement(columns, columns[0].tag, id=str(number), name=escaped)
    columns.set("count", str(len(columns)))
    return unique
