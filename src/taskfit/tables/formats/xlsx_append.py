"""Adding columns to one sheet of a user's workbook, and leaving all else in it as it is.

Only that sheet's XML, its ranges and the styles are touched. openpyxl would save the workbook anew,
without its charts, its pictures and the results of its formulas.
"""

import datetime
import re
import zipfile
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from lxml import etree
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import to_excel

from taskfit.errors import TaskfitError
from taskfit.storage import source as sources
from taskfit.tables.formats.workbook import Workbook
from taskfit.tables.formats.xlsx_cells import MAX_COLUMNS
from taskfit.tables.formats.xlsx_ranges import SheetRanges
from taskfit.tables.table import Table, Typed

_STYLES_PART = "xl/styles.xml"
_WORKBOOK_PART = "xl/workbook.xml"
_SHORT_DATE_FORMAT = "14"
"""The built-in format that shows a date as the reader's country writes it."""
_FIRST_YEAR = 1905
_KEEP_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LOOKS_ESCAPED = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


def append_columns(
    workbook: Path,
    output: Path,
    *,
    table: Table,
    names: Sequence[str],
    cells: Sequence[Sequence[str]],
) -> None:
    """Copy a workbook, with new columns to the right of all that the table's sheet holds.

    Args:
        workbook: The file that `table` was read from.
        output: Where the copy goes.
        table: Says which sheet, and which rows of it.
        names: The new columns' header.
        cells: The new cells of each of the table's rows.
    """
    source = sources.read_whole(workbook)
    with source.open() as file:
        book = Workbook(source, file)
        (sheet,) = [sheet for sheet in book.sheets() if sheet.title == table.sheet]
        table_parts = book.table_parts(sheet)
        header = next(row for number, row in book.rows(sheet) if number == table.header_line)
    new_cells = dict(zip([table.header_line, *table.lines], [names, *cells], strict=True))
    with source.open() as file, zipfile.ZipFile(file) as old:
        changed = {part: _parse(old.read(part)) for part in (sheet.part, *table_parts)}
        ranges = SheetRanges(
            changed[sheet.part],
            [changed[part] for part in table_parts],
            rows=range(table.header_line, max(new_cells) + 1),
        )
        first = max(_find_last_column(changed[sheet.part]), ranges.last_column()) + 1
        columns = range(first, first + len(names))
        if columns[-1] > MAX_COLUMNS:
            raise TaskfitError("The worksheet has no free columns for the results. Remove some.")
        by_column = {line: dict(zip(columns, row, strict=True)) for line, row in new_cells.items()}
        by_column[table.header_line] |= ranges.grow(columns, header | by_column[table.header_line])
        if ranges.filter is not None and _WORKBOOK_PART in old.namelist():
            changed[_WORKBOOK_PART] = _parse(old.read(_WORKBOOK_PART))
            ranges.update_filter_name(changed[_WORKBOOK_PART], sheet.title)
        date_style = None
        if _STYLES_PART in old.namelist():
            changed[_STYLES_PART] = _parse(old.read(_STYLES_PART))
            date_style = _add_date_style(changed[_STYLES_PART])
        _fill_sheet(changed[sheet.part], by_column, date_style=date_style, epoch=book.epoch)
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                if name in changed:
                    xml = etree.tostring(changed[name], xml_declaration=True, encoding="UTF-8")
                    new.writestr(name, xml)
                else:
                    new.writestr(name, old.read(name))


def _parse(xml: bytes) -> Any:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))


def _add_child(parent: Any, tag: str, attributes: dict[str, str] | None = None) -> Any:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


def _add_date_style(styles: Any) -> str | None:
    """Add a style for dates, and return its number."""
    cell_styles = styles.find("{*}cellXfs")
    if cell_styles is None:
        return None
    defaults = {"fontId": "0", "fillId": "0", "borderId": "0", "applyNumberFormat": "1"}
    _add_child(cell_styles, "xf", {"numFmtId": _SHORT_DATE_FORMAT, **defaults})
    cell_styles.set("count", str(len(cell_styles)))
    return str(len(cell_styles) - 1)


def _number_cells(row: Any) -> list[tuple[int, Any]]:
    """Return a row's cells with their columns. One that does not say follows the one before."""
    numbered = []
    column = 0
    for cell in row.iterchildren("{*}c"):
        column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
        numbered.append((column, cell))
    return numbered


def _find_last_column(sheet: Any) -> int:
    rows = sheet.iterfind("{*}sheetData/{*}row")
    return max(column for row in rows for column, cell in _number_cells(row) if len(cell))


def _fill_sheet(
    sheet: Any,
    new_cells: Mapping[int, Mapping[int, str]],
    *,
    date_style: str | None,
    epoch: datetime.datetime,
) -> None:
    """Write cells, given by row and then by column, in place of any that are there."""
    number = 0
    for row in sheet.iterfind("{*}sheetData/{*}row"):
        number = int(float(row.get("r", number + 1)))
        if number not in new_cells:
            continue
        row.attrib.pop("spans", None)
        cells = dict(_number_cells(row))
        for column, text in new_cells[number].items():
            cells.pop(column, None)
            if text:
                cells[column] = _add_child(row, "c")
                _set_value(cells[column], text, date_style=date_style, epoch=epoch)
        for column, cell in cells.items():
            cell.set("r", f"{get_column_letter(column)}{number}")
        row[:] = [cells[column] for column in sorted(cells)]
    width = max(map(max, new_cells.values()))
    for dimension in sheet.iterchildren("{*}dimension"):
        dimension.set("ref", f"A1:{get_column_letter(width)}{number}")


def _set_value(cell: Any, text: str, *, date_style: str | None, epoch: datetime.datetime) -> None:
    value = text.value if isinstance(text, Typed) else None
    if isinstance(value, datetime.date) and date_style and value.year >= _FIRST_YEAR:
        cell.set("s", date_style)
        _add_child(cell, "v").text = str(to_excel(value, epoch))
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        _add_child(cell, "v").text = str(value)
    else:
        cell.set("t", "inlineStr")
        escaped = _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", _LOOKS_ESCAPED.sub("_x005F_", text))
        _add_child(_add_child(cell, "is"), "t", _KEEP_SPACES).text = str(escaped)
