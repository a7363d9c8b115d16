"""Excel workbooks, read with openpyxl and written with XlsxWriter, which can hold any character."""

import datetime
import io
import logging
import math
import re
import tempfile
import warnings
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, BinaryIO

import openpyxl
import xlsxwriter
from openpyxl.utils.escape import unescape
from xlsxwriter.exceptions import FileCreateError

from taskfit.data.grid import find_header, recognised, table_from
from taskfit.data.names import column_key
from taskfit.data.table import EMPTY, Table, Typed, check_cell_count, check_unpacked_size
from taskfit.errors import TaskfitError, first_line, listing

log = logging.getLogger(__name__)

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_DIGITS = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)")
_SAMPLE_ROWS = 50


@dataclass(frozen=True)
class _Style:
    number_format: str


def read(source: str, data: bytes, sheet: str | None, wanted: Collection[str]) -> Table:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_unpacked_size(source, sum(entry.file_size for entry in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions that we skip.
            rows = _grid(source, data, sheet, wanted)
    except (TaskfitError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no one error for a damaged file.
        raise TaskfitError(
            f"{source} is not a readable xlsx workbook ({first_line(error)}). Open it in a "
            "spreadsheet program and save it again as xlsx or CSV."
        ) from error
    return table_from(source, rows, range(1, len(rows) + 1), find_header(rows, wanted), "row")


def check_fits(table: Table) -> None:
    remedy = "Write CSV or Parquet instead."
    if len(table.rows) >= MAX_ROWS or len(table.columns) > MAX_COLUMNS:
        raise TaskfitError(
            f"The result has {len(table.rows):,} rows and {len(table.columns):,} columns, and an "
            f"xlsx sheet holds {MAX_ROWS - 1:,} and {MAX_COLUMNS:,}. {remedy}"
        )
    for number, row in enumerate((table.columns, *table.rows), start=-1):
        if any(len(cell) > MAX_CHARACTERS for cell in row):
            raise TaskfitError(
                f"{table.source}, {table.place(number) if number >= 0 else 'header'}: a cell is "
                f"longer than the {MAX_CHARACTERS:,} characters that xlsx holds. {remedy}"
            )


def write(table: Table, file: BinaryIO) -> None:
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(packed, {"tmpdir": scratch, "constant_memory": True})
        sheet, formats = book.add_worksheet(), {}
        for number, row in enumerate((table.columns, *table.rows)):
            for column, cell in enumerate(row):
                value, style = _stored(cell)
                if style not in formats:
                    formats[style] = book.add_format({"num_format": style})
                if not isinstance(value, str):
                    sheet.write(number, column, value, formats[style])
                elif value.startswith("<r>") and value.endswith("</r>"):
                    # XlsxWriter would paste such a string in as XML.
                    sheet.write_rich_string(number, column, "<", "r", value[2:])
                elif value:
                    sheet.write_string(number, column, value)
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from error
    file.write(packed.getbuffer())


def _stored(cell: str) -> tuple[Any, str]:
    """A number or date only where the sheet will show what the input showed."""
    if isinstance(cell, Typed):
        if isinstance(cell.native, _Style):
            return cell.value, cell.native.number_format
        number = isinstance(cell.value, int | float) and abs(cell.value) < 1e15
        if isinstance(cell.value, bool) or (number and _shown(cell.value, "General") == cell):
            return cell.value, "General"
    return str(cell), "General"


def _grid(source: str, data: bytes, name: str | None, wanted: Collection[str]) -> list[list[str]]:
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
    sheet = _choose_sheet(source, book.worksheets, name, wanted)
    rows = _rows(source, sheet)
    if any(cell.startswith("=") for row in rows for cell in row):
        # A formula reads as its result. One that was never calculated keeps its own text.
        results = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for row, computed in zip(rows, results[sheet.title].iter_rows(), strict=False):
            for column, cell in enumerate(computed[: len(row)]):
                if cell.value is not None or cell.data_type == "str":
                    row[column] = _cell(cell)
    return rows


def _choose_sheet(source: str, sheets: list[Any], name: str | None, wanted: Collection[str]) -> Any:
    if name is not None:
        named = [sheet for sheet in sheets if column_key(sheet.title) == column_key(name)]
        if not named:
            raise TaskfitError(
                f"{source} has no sheet {name!r}. Give --sheet one of "
                f"{listing(sheet.title for sheet in sheets)}."
            )
        return next((sheet for sheet in named if sheet.title == name), named[0])
    scores = {}
    for sheet in sheets:
        rows = _rows(source, sheet, _SAMPLE_ROWS)
        if sheet.sheet_state == "visible" and (header := find_header(rows, wanted)) is not None:
            scores[sheet] = any(recognised(rows[header], wanted))
    likely = [sheet for sheet, known in scores.items() if known] or list(scores) or sheets[:1]
    if len(likely) > 1:
        raise TaskfitError(
            f"{source} has several sheets with data: {listing(sheet.title for sheet in likely)}. "
            "Choose one with --sheet."
        )
    if len(scores) > 1:
        log.warning("%s: reading the sheet %r. --sheet names another.", source, likely[0].title)
    return likely[0]


def _rows(source: str, sheet: Any, most: int | None = None) -> list[list[str]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    rows, cells = [], 0
    for row in sheet.iter_rows(max_row=most):
        rows.append([_cell(cell) for cell in row])
        cells += len(row)
        check_cell_count(source, cells, 1)
        if len(rows) > MAX_ROWS:
            raise ValueError(f"more than the {MAX_ROWS:,} rows that a sheet can have")
    while rows and not any(rows[-1]):
        rows.pop()
    return rows


def _cell(cell: Any) -> str:
    value = cell.value
    if value is None:
        return EMPTY
    if cell.data_type == "f":
        return str(getattr(value, "text", value))
    if isinstance(value, str):
        return str(unescape(value))
    return Typed(_shown(value, cell.number_format), value, _Style(cell.number_format))


def _shown(value: Any, number_format: str) -> str:
    """Dates in ISO form; numbers with the zeros that their format adds, and never rounded."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value.date() if value.time() == datetime.time() else value)
    if not isinstance(value, int | float):
        return str(value)
    if digits := _DIGITS.fullmatch(number_format):
        _, whole, decimals, percent = digits.groups("")
        number = abs(value) * (100 if percent else 1)
        width = len(whole) + len(decimals) + bool(decimals)
        text = f"{number:0{width}.{len(decimals)}f}"
        if math.isclose(float(text), number, rel_tol=1e-15):
            return "-" * (value < 0) + text + percent
    return str(int(value) if value == int(value) and abs(value) < 1e16 else value)
