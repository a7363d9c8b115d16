"""An open workbook: its sheets and styles from openpyxl, and its cells in one streaming pass.

No library's reader of cells will do. openpyxl's is slow, makes every missing row and cell, gives a
formula's text or its result but not both, and spoils escaped strings. calamine's gives no number
formats, reads errors as empty, and holds the whole rectangle up to the farthest value.
"""

import datetime
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO, NamedTuple, final
from xml.etree.ElementTree import Element

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.cell import range_boundaries
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring, iterparse

from taskfit import limits
from taskfit.storage.sizes import check_unpacked_size, too_many
from taskfit.storage.source import Source
from taskfit.tables.formats.number_formats import GENERAL, NumberFormat
from taskfit.tables.formats.xlsx_cells import (
    MAX_COLUMNS,
    RowReader,
    SparseRow,
    Style,
    read_string,
    stream_children,
)

_STRINGS_PATH = f"{{{SHEET_MAIN_NS}}}sst"
_STRING_TAG = f"{{{SHEET_MAIN_NS}}}si"
_ROWS_PATH = f"*/{{{SHEET_MAIN_NS}}}sheetData"
_MERGED_RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
_LONGEST_MERGE_TAG = 100
_BLOCK = 1 << 13
"""With larger ones, elements live long enough for the garbage collector to triple the time."""
# Built-in dates and times of East Asian and Thai Excel (ECMA-376, 18.8.30), which openpyxl lacks.
_ASIAN_DATE_IDS = frozenset([*range(27, 37), *range(50, 59), *range(71, 82)])


@dataclass(frozen=True)
class SheetPart:
    """A worksheet, and the part of the archive that holds it."""

    title: str
    is_visible: bool
    part: str


class Merge(NamedTuple):
    """The first column of a merged range, which holds its value."""

    column: int
    first_row: int
    last_row: int


def is_hidden(columns: Element) -> bool:
    """Return whether a `col` element hides its columns."""
    return columns.get("hidden") in ("1", "true") or float(columns.get("width", 1)) == 0


@final
class Workbook:
    """An open xlsx file. A damaged one raises whatever the libraries raise."""

    def __init__(self, source: Source, file: BinaryIO) -> None:
        self._source = source
        self._reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        self._archive = self._reader.archive
        check_unpacked_size(source.name, sum(part.file_size for part in self._archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions that we skip.
            self._reader.read_manifest()
            self._reader.read_workbook()
            apply_stylesheet(self._archive, self._reader.wb)
        self._styles = self._read_styles()

    @property
    def epoch(self) -> datetime.datetime:
        """The day from which the workbook counts its dates."""
        epoch: datetime.datetime = self._reader.wb.epoch
        return epoch

    def sheets(self) -> list[SheetPart]:
        """Return the sheets that hold cells, in their order."""
        sheets = []
        with warnings.catch_warnings(action="ignore"):  # Of entries that name no part.
            entries = list(self._reader.parser.find_sheets())
        for sheet, relation in entries:
            if relation.target in self._reader.valid_files and "chartsheet" not in relation.Type:
                sheets.append(SheetPart(sheet.name, sheet.state == "visible", relation.target))
        return sheets

    def rows(self, sheet: SheetPart) -> Iterator[SparseRow]:
        """Yield the rows that the file stores, which leaves out most empty rows and cells."""
        reader = RowReader(self._strings, self._styles, self.epoch)
        return reader.read(self._children(sheet.part, _ROWS_PATH))

    def merges(self, sheet: SheetPart) -> list[Merge]:
        """Return the merged ranges of several rows.

        They are listed after all the rows, so the bytes are searched, which is many times
        quicker than parsing them.
        """
        references = set()
        tail = b""
        for block in self._blocks(sheet.part):
            references.update(_MERGED_RANGE.findall(tail + block))
            tail = block[-_LONGEST_MERGE_TAG:]
        merges = []
        for reference in references:
            column, first_row, _, last_row = range_boundaries(reference.decode())
            if last_row > first_row:
                merges.append(Merge(column, first_row, last_row))
        return sorted(merges)

    def table_parts(self, sheet: SheetPart) -> list[str]:
        """Return the parts of the archive that define the sheet's formatted tables."""
        path = get_rels_path(sheet.part)
        relations = get_dependents(self._archive, path) if path in self._reader.valid_files else ()
        return [relation.target for relation in relations if relation.Type.endswith("/table")]

    def totals(self, sheet: SheetPart) -> dict[int, range]:
        """Return the rows that sum up a formatted table, each with that table's columns."""
        totals = {}
        for part in self.table_parts(sheet):
            table = fromstring(self._archive.read(part))
            if int(table.get("totalsRowCount", 0)):
                first_column, _, last_column, last_row = range_boundaries(table.get("ref"))
                totals[last_row] = range(first_column, last_column + 1)
        return totals

    def hidden_columns(self, sheet: SheetPart) -> set[int]:
        """Return the numbers of the columns that a spreadsheet program does not show."""
        hidden: set[int] = set()
        with self._archive.open(sheet.part) as xml:
            for _, element in iterparse(xml, events=["start"]):
                if element.tag.endswith("}sheetData"):
                    break
                if element.tag.endswith("}col") and is_hidden(element):
                    last = min(int(element.get("max")), MAX_COLUMNS)
                    hidden.update(range(max(int(element.get("min")), 1), last + 1))
        return hidden

    def check_size(self, sheet: SheetPart) -> None:
        """Refuse a sheet that is plainly too large for memory, before it is parsed."""
        limit = self._source.limit
        if limit is None:
            return
        rows = 0
        cells = 0
        stored_cells = 0
        for block in self._blocks(sheet.part):
            # A cell or a row that holds nothing ends in "/>".
            rows += block.count(b"</c></row>")
            cells += block.count(b"</c>")
            stored_cells += block.count(b"<c ") + block.count(b"<c/")
            if rows > limit.rows + 1:
                raise too_many(self._source.name, "rows", limit.rows)
            if cells > limit.cells + MAX_COLUMNS:
                raise too_many(self._source.name, "cells", limit.cells)
            if stored_cells > limits.CELLS + MAX_COLUMNS:
                raise too_many(self._source.name, "cells, empty or not,", limits.CELLS)

    def _blocks(self, part: str) -> Iterator[bytes]:
        with self._archive.open(part) as xml:
            yield from iter(lambda: xml.read(_BLOCK), b"")

    def _children(self, part: str, path: str) -> Iterator[Element]:
        # Entities are declared before the root. This slower parser, defusedxml's, refuses them.
        with self._archive.open(part) as xml:
            next(iterparse(xml, events=["start"]))
        return stream_children(self._blocks(part), path)

    @cached_property
    def _strings(self) -> list[str]:
        part = self._reader.package.find(SHARED_STRINGS)
        if part is None:
            return []
        elements = self._children(part.PartName.removeprefix("/"), _STRINGS_PATH)
        return [read_string(element) for element in elements if element.tag == _STRING_TAG]

    def _read_styles(self) -> dict[int, Style]:
        book = self._reader.wb
        styles = {}
        for number, style in enumerate(book._cell_styles):
            format_id = style.numFmtId
            custom = format_id - BUILTIN_FORMATS_MAX_SIZE
            number_format = GENERAL
            if 0 <= custom < len(book._number_formats):
                number_format = NumberFormat(book._number_formats[custom])
            elif custom < 0 < format_id:
                number_format = NumberFormat(BUILTIN_FORMATS.get(format_id, ""), format_id)
            styles[number] = Style(
                number_format,
                is_date=number in book._date_formats or format_id in _ASIAN_DATE_IDS,
                is_duration=number in book._timedelta_formats,
            )
        return styles
