"""Excel workbooks, read with openpyxl and written with XlsxWriter, which can hold any character."""

import datetime
import logging
import math
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import openpyxl
import xlsxwriter
from openpyxl.utils.escape import unescape
from xlsxwriter.exceptions import FileCreateError

from taskfit.errors import TaskfitError, first_line, listing
from taskfit.tables.header import enough, find_header, header_of, recognised, stream_from
from taskfit.tables.source import Source
from taskfit.tables.stream import Numbered, Stream
from taskfit.tables.table import EMPTY, Typed, check_cell_count, check_unpacked_size
from taskfit.text.names import column_key

log = logging.getLogger(__name__)

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_DIGITS = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)")
_SAMPLE_ROWS = 50


@dataclass(frozen=True)
class _Style:
    number_format: str


def read(source: Source, sheet: str | None, wanted: Collection[str], limit: int | None) -> Stream:
    with _reading(source), source.open() as data, zipfile.ZipFile(data) as archive:
        check_unpacked_size(source.name, sum(entry.file_size for entry in archive.infolist()))
    with _book(source, computed=False) as book:
        title = _choose_sheet(source.name, book.worksheets, sheet, wanted).title

    def records() -> Iterator[Numbered]:
        return enough(_records(source, title), limit)

    header, _ = header_of(records(), wanted) or (None, [])
    return stream_from(source.name, records, header, "row")


def check_fits(table: Stream) -> None:
    remedy, header = "Write CSV or Parquet instead.", table.header
    if table.count >= MAX_ROWS or len(header.columns) > MAX_COLUMNS:
        raise TaskfitError(
            f"The result has {table.count:,} rows and {len(header.columns):,} columns, and an "
            f"xlsx sheet holds {MAX_ROWS - 1:,} and {MAX_COLUMNS:,}. {remedy}"
        )
    for line, row in chain([(0, header.columns)], table.numbered()):
        if any(len(cell) > MAX_CHARACTERS for cell in row):
            raise TaskfitError(
                f"{header.source}, {f'{header.unit} {line}' if line else 'header'}: a cell is "
                f"longer than the {MAX_CHARACTERS:,} characters that xlsx holds. {remedy}"
            )


def write(table: Stream, file: BinaryIO) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        packed = Path(scratch, "book.xlsx")
        book = xlsxwriter.Workbook(packed, {"tmpdir": scratch, "constant_memory": True})
        sheet, formats = book.add_worksheet(), {}
        for number, row in enumerate(chain([table.header.columns], table.rows())):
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
        with packed.open("rb") as done:
            shutil.copyfileobj(done, file)


def _stored(cell: str) -> tuple[Any, str]:
    """A number or date only where the sheet will show what the input showed."""
    if isinstance(cell, Typed):
        if isinstance(cell.native, _Style):
            return cell.value, cell.native.number_format
        number = isinstance(cell.value, int | float) and abs(cell.value) < 1e15
        if isinstance(cell.value, bool) or (number and _shown(cell.value, "General") == cell):
            return cell.value, "General"
    return str(cell), "General"


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        yield
    except (TaskfitError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no one error for a damaged file.
        raise TaskfitError(
            f"{source.name} is not a readable xlsx workbook ({first_line(error)}). Open it in a "
            "spreadsheet program and save it again as xlsx or CSV."
        ) from error


@contextmanager
def _book(source: Source, *, computed: bool) -> Iterator[Any]:
    with _reading(source), source.open() as data:
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions that we skip.
            book = openpyxl.load_workbook(data, read_only=True, data_only=computed)
        with closing(book):
            yield book


def _records(source: Source, title: str) -> Iterator[Numbered]:
    """Without the empty rows at the end."""
    results = enumerate(_computed(source, title), start=1)
    blanks: list[int] = []
    cells = 0
    with _book(source, computed=False) as book:
        for line, found in enumerate(_rows(book[title]), start=1):
            row = [_cell(cell) for cell in found]
            if source.held:
                check_cell_count(source.name, cells := cells + len(row), 1)
            if any(cell.data_type == "f" for cell in found):
                # A formula reads as its result. One that was never calculated keeps its own text.
                computed = next(own for number, own in results if number == line)
                for column, cell in enumerate(computed[: len(row)]):
                    if cell.value is not None or cell.data_type == "str":
                        row[column] = _cell(cell)
            if not any(row):
                blanks.append(min(len(row), 2))  # A blank of one cell may be an empty text.
                continue
            yield from enumerate(([EMPTY] * width for width in blanks), start=line - len(blanks))
            yield line, row
            blanks = []


def _computed(source: Source, title: str) -> Iterator[Any]:
    with _book(source, computed=True) as book:
        yield from _rows(book[title])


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
        rows = [[_cell(cell) for cell in row] for row in _rows(sheet, _SAMPLE_ROWS)]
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


def _rows(sheet: Any, most: int | None = None) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    rows = sheet.iter_rows(max_row=most)
    for _ in range(MAX_ROWS + 1):
        with warnings.catch_warnings(action="ignore"):
            row = next(rows, None)
        if row is None:
            return
        yield row
    raise ValueError(f"more than the {MAX_ROWS:,} rows that a sheet can have")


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
