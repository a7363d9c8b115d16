"""Adding columns to one sheet of a user's workbook, and leaving all else in it as it is.

Only that sheet's XML and the styles are touched. openpyxl would save the workbook anew, without its
charts, its pictures and the results of its formulas.
"""

import datetime
import re
import zipfile
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from lxml import etree
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import to_excel

from taskfit.errors import TaskfitError
from taskfit.tables import source as sources
from taskfit.tables.formats.workbook import Workbook
from taskfit.tables.formats.xlsx_cells import MAX_COLUMNS
from taskfit.tables.table import Table, Typed

_STYLES_PART = "xl/styles.xml"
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
        (part,) = [sheet.part for sheet in book.sheets() if sheet.title == table.sheet]
    new_cells = dict(zip([table.header_line, *table.lines], [names, *cells], strict=True))
    with source.open() as file, zipfile.ZipFile(file) as old:
        changed = {part: _parse(old.read(part))}
        date_style = None
        if _STYLES_PART in old.namelist():
            changed[_STYLES_PART] = _parse(old.read(_STYLES_PART))
            date_style = _add_date_style(changed[_STYLES_PART])
        _fill_sheet(changed[part], new_cells, date_style=date_style, epoch=book.epoch)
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


def _fill_sheet(
    sheet: Any,
    new_cells: dict[int, Sequence[str]],
    *,
    date_style: str | None,
    epoch: datetime.datetime,
) -> None:
    rows = sheet.findall("{*}sheetData/{*}row")
    last_column = 0
    for row in rows:
        for column, cell in _number_cells(row):
            if len(cell):
                last_column = max(last_column, column)
    width = last_column + max(map(len, new_cells.values()))
    if width > MAX_COLUMNS:
        raise TaskfitError("The worksheet has no free columns for the results. Remove some.")
    number = 0
    for row in rows:
        number = int(float(row.get("r", number + 1)))
        if number not in new_cells:
            continue
        row.attrib.pop("spans", None)
        for column, cell in _number_cells(row):
            if column > last_column:  # It is empty, and only had a style.
                row.remove(cell)
        for column, text in enumerate(new_cells[number], start=last_column + 1):
            if text:
                cell = _add_child(row, "c", {"r": f"{get_column_letter(column)}{number}"})
                _set_value(cell, text, date_style=date_style, epoch=epoch)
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
