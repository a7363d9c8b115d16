"""Writing a table as an Excel workbook, in which text stays text."""

import datetime
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from taskfit.errors import TaskfitError
from taskfit.storage.atomic import scratch_beside
from taskfit.tables.formats.number_formats import GENERAL, NumberFormat, format_value
from taskfit.tables.table import Stream, Typed

_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_EXACT_NUMBERS = 1e15
_FIRST_DAY = datetime.date(1900, 3, 1)
"""Excel has no days before 1900, and takes that year for a leap year."""
_DATE = NumberFormat("yyyy-mm-dd")
_DATE_AND_TIME = NumberFormat("yyyy-mm-dd hh:mm:ss")
_HALF_PAIR = re.compile("[\ud800-\udfff]")
_REMEDY = "Write CSV or Parquet instead."


def check_fits(table: Stream) -> None:
    """Refuse a table that is beyond Excel's own limits."""
    header = table.header
    if table.count >= _MAX_ROWS or len(header.columns) > _MAX_COLUMNS:
        raise TaskfitError(
            f"The result has {table.count:,} rows and {len(header.columns):,} columns, and an "
            f"xlsx sheet holds {_MAX_ROWS - 1:,} and {_MAX_COLUMNS:,}. {_REMEDY}"
        )
    for line, row in chain([(0, header.columns)], table.numbered()):
        if any(map(_is_too_long, row)):
            place = f"{header.unit} {line}" if line else "header"
            raise TaskfitError(
                f"{header.source}, {place}: a cell is longer than the {_MAX_CHARACTERS:,} "
                f"characters that xlsx holds, where an emoji counts as two. {_REMEDY}"
            )


def write(table: Stream, file: BinaryIO, *, beside: Path) -> None:
    """Write a workbook of one sheet. Its parts are put together in a folder `beside` that path."""
    with _scratch_folder(beside) as scratch:
        packed = scratch / "book.xlsx"
        options = {"tmpdir": str(scratch), "constant_memory": True, "use_zip64": True}
        book = xlsxwriter.Workbook(packed, options)
        try:
            _write_sheet(book, table)
        finally:
            try:
                book.close()
            except FileCreateError as error:
                raise OSError(str(error)) from error
        with packed.open("rb") as finished:
            shutil.copyfileobj(finished, file)


@contextmanager
def _scratch_folder(beside: Path) -> Iterator[Path]:
    """Not the system's temporary folder, where nobody would find the rows that a kill leaves."""
    folder = scratch_beside(beside.resolve())
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _write_sheet(book: Any, table: Stream) -> None:
    sheet = book.add_worksheet()
    styles = {}
    for row_number, row in enumerate(chain([table.header.columns], table.rows())):
        for column, cell in enumerate(row):
            number_format = _number_format_of(cell) if isinstance(cell, Typed) else None
            if isinstance(cell, Typed) and number_format is not None:
                if number_format not in styles:
                    code = number_format.builtin_id or number_format.code
                    styles[number_format] = book.add_format({"num_format": code})
                sheet.write(row_number, column, cell.value, styles[number_format])
                continue
            text = _encodable(cell)
            if text.startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter would paste such a string in as XML.
                sheet.write_rich_string(row_number, column, "<", "r", text[2:])
            elif text:
                sheet.write_string(row_number, column, text)


def _number_format_of(cell: Typed) -> NumberFormat | None:
    """Return the format under which the sheet shows the value as the cell's text, if any does."""
    value = cell.value
    if isinstance(cell.native, NumberFormat):
        return cell.native
    if isinstance(value, bool):
        return GENERAL
    if isinstance(value, datetime.datetime):
        fits = value.tzinfo is None and not value.microsecond and value.date() >= _FIRST_DAY
        return _DATE_AND_TIME if fits else None
    if isinstance(value, datetime.date):
        return _DATE if value >= _FIRST_DAY else None
    if isinstance(value, Decimal):
        value = float(value) if value.is_finite() else None
    if not isinstance(value, int | float) or not abs(value) < _EXACT_NUMBERS:
        return None
    decimals = len(cell.partition(".")[2])
    for number_format in (GENERAL, NumberFormat("0." + "0" * decimals)):
        if format_value(value, number_format) == cell:
            return number_format
    return None


def _encodable(cell: str) -> str:
    """Replace half of a surrogate pair, as from a cut emoji, which XML cannot hold."""
    return _HALF_PAIR.sub("\N{REPLACEMENT CHARACTER}", str(cell))


def _is_too_long(cell: str) -> bool:
    """Excel counts UTF-16 units."""
    if len(cell) <= _MAX_CHARACTERS // 2:
        return False
    return len(cell.encode("utf-16-le", "surrogatepass")) // 2 > _MAX_CHARACTERS
