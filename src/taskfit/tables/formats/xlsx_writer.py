"""Writing a table as an Excel workbook, in which text stays text."""

import datetime
import re
import shutil
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from taskfit.errors import TaskfitError
from taskfit.storage.atomic import scratch_folder
from taskfit.tables.formats.number_formats import GENERAL, NumberFormat, format_value
from taskfit.tables.formats.xlsx_cells import MAX_COLUMNS, MAX_ROWS
from taskfit.tables.table import Stream, Typed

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
    for _ in _checked_rows(table):
        pass


def _checked_rows(table: Stream) -> Iterator[list[str]]:
    """Yield the header and the rows, as long as a sheet can hold them."""
    header = table.header
    if table.count >= MAX_ROWS or len(header.columns) > MAX_COLUMNS:
        raise TaskfitError(
            f"The result has {table.count:,} rows and {len(header.columns):,} columns, and an "
            f"xlsx sheet holds {MAX_ROWS - 1:,} and {MAX_COLUMNS:,}. {_REMEDY}"
        )
    for line, row in chain([(0, header.columns)], table.numbered()):
        if sum(map(len, row)) > _MAX_CHARACTERS // 2 and any(map(_is_too_long, row)):
            place = f"{header.unit} {line}" if line else "header"
            raise TaskfitError(
                f"{header.source}, {place}: a cell is longer than the {_MAX_CHARACTERS:,} "
                f"characters that xlsx holds, where an emoji counts as two. {_REMEDY}"
            )
        yield row


def write(
    table: Stream, file: BinaryIO, *, beside: Path, others: Mapping[str, Stream] | None = None
) -> None:
    """Write a workbook, with `others` on further sheets. It is put together `beside` that path."""
    # Not in the system's temporary folder, where nobody would find the rows that a kill leaves.
    with scratch_folder(beside.resolve()) as scratch:
        scratch.mkdir(mode=0o700)
        packed = scratch / "book.xlsx"
        options = {"tmpdir": str(scratch), "constant_memory": True, "use_zip64": True}
        book = xlsxwriter.Workbook(packed, options)
        try:
            _write_sheet(book, book.add_worksheet(), table)
            for name, other in (others or {}).items():
                is_free = name.lower() not in {sheet.name.lower() for sheet in book.worksheets()}
                _write_sheet(book, book.add_worksheet(name if is_free else None), other)
        finally:
            try:
                book.close()
            except FileCreateError as error:
                raise OSError(str(error)) from error
        with packed.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def _write_sheet(book: Any, sheet: Any, table: Stream) -> None:
    for column in table.header.hidden:
        sheet.set_column(column, column, options={"hidden": True})
    styles: dict[NumberFormat, Any] = {GENERAL: None}
    for row_number, row in enumerate(_checked_rows(table)):
        for column, cell in enumerate(row):
            number_format = _number_format_of(cell) if isinstance(cell, Typed) else None
            if not isinstance(cell, Typed) or number_format is None:
                write_text(sheet, row_number, column, cell)
                continue
            if number_format not in styles:
                code = number_format.builtin_id or number_format.code
                styles[number_format] = book.add_format({"num_format": code})
            sheet.write(row_number, column, cell.value, styles[number_format])


def write_text(sheet: Any, row: int, column: int, cell: str) -> None:
    """Write a cell of an XlsxWriter sheet as text, whatever it looks like."""
    text = _encodable(cell)
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would paste such a string in as XML.
        sheet.write_rich_string(row, column, "<", "r", text[2:])
    elif text:
        sheet.write_string(row, column, text)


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
    if format_value(value, GENERAL) == cell:
        return GENERAL
    with_zeros = NumberFormat("0." + "0" * len(cell.partition(".")[2]))
    return with_zeros if format_value(value, with_zeros) == cell else None


def _encodable(cell: str) -> str:
    """Replace half of a surrogate pair, as from a cut emoji, which XML cannot hold."""
    if cell.isascii():
        return str(cell)
    return _HALF_PAIR.sub("\N{REPLACEMENT CHARACTER}", str(cell))


def _is_too_long(cell: str) -> bool:
    """Excel counts UTF-16 units."""
    return len(cell.encode("utf-16-le", "surrogatepass")) // 2 > _MAX_CHARACTERS
