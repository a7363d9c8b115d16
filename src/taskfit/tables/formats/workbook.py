"""The cells of a workbook, from the parts of openpyxl that parse them.

Its `load_workbook` will not do. In read-only mode it makes every missing row and cell, gives a
formula's text or its result but not both, knows no merged cells, and spoils escaped strings.
"""

import datetime
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple, final

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from taskfit import limits
from taskfit.tables.formats.number_formats import GENERAL, NumberFormat, format_value
from taskfit.tables.sizes import check_unpacked_size, too_many
from taskfit.tables.source import Source
from taskfit.tables.table import EMPTY, Typed

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384

SparseRow = tuple[int, dict[int, str]]
"""A row's number, and its cells by column. Both count from 1."""

_STRING_TAG = f"{{{SHEET_MAIN_NS}}}si"
_MERGED_RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
_LONGEST_MERGE_TAG = 100
_BLOCK = 1 << 20
# Built-in dates and times of East Asian and Thai Excel (ECMA-376, 18.8.30), which openpyxl lacks.
_ASIAN_DATE_IDS = frozenset([*range(27, 37), *range(50, 59), *range(71, 82)])


@dataclass(frozen=True)
class Sheet:
    """A worksheet, and the part of the archive that holds it."""

    title: str
    is_visible: bool
    part: str


class Merge(NamedTuple):
    """The first column of a merged range, which holds its value."""

    column: int
    first_row: int
    last_row: int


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
        self._strings = self._read_shared_strings()
        self._formats = self._read_number_formats()

    @property
    def epoch(self) -> datetime.datetime:
        """The day from which the workbook counts its dates."""
        epoch: datetime.datetime = self._reader.wb.epoch
        return epoch

    def sheets(self) -> list[Sheet]:
        """Return the sheets that hold cells, in their order."""
        sheets = []
        with warnings.catch_warnings(action="ignore"):  # Of entries that name no part.
            entries = list(self._reader.parser.find_sheets())
        for sheet, relation in entries:
            if relation.target in self._reader.valid_files and "chartsheet" not in relation.Type:
                sheets.append(Sheet(sheet.name, sheet.state == "visible", relation.target))
        return sheets

    def rows(self, sheet: Sheet) -> Iterator[SparseRow]:
        """Yield the rows that the file stores, which leaves out most empty rows and cells."""
        parser = self._make_parser()
        with self._archive.open(sheet.part) as xml:
            for _, element in iterparse(xml):
                if element.tag != ROW_TAG:
                    continue
                with warnings.catch_warnings(action="ignore"):  # Of dates out of range.
                    number, parsed_cells = parser.parse_row(element)
                parser.row_dimensions.clear()
                cells = {}
                for parsed, cell_element in zip(parsed_cells, element, strict=True):
                    cells[parsed["column"]] = self._make_cell(parser, parsed, cell_element)
                element.clear()
                if number > MAX_ROWS or max(cells, default=0) > MAX_COLUMNS:
                    raise ValueError("more rows or columns than a sheet can have")
                yield number, cells

    def merges(self, sheet: Sheet) -> list[Merge]:
        """Return the merged ranges of several rows.

        They are listed after all the rows, so the bytes are searched, which is a hundred times
        quicker than parsing them.
        """
        references = set()
        tail = b""
        for block in self._blocks(sheet):
            references.update(_MERGED_RANGE.findall(tail + block))
            tail = block[-_LONGEST_MERGE_TAG:]
        merges = []
        for reference in references:
            column, first_row, _, last_row = range_boundaries(reference.decode())
            if last_row > first_row:
                merges.append(Merge(column, first_row, last_row))
        return sorted(merges)

    def check_size(self, sheet: Sheet) -> None:
        """Refuse a sheet that is plainly too large for memory, before it is parsed."""
        limit = self._source.limit
        if limit is None:
            return
        rows = 0
        cells = 0
        stored_cells = 0
        for block in self._blocks(sheet):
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

    def _blocks(self, sheet: Sheet) -> Iterator[bytes]:
        with self._archive.open(sheet.part) as xml:
            yield from iter(lambda: xml.read(_BLOCK), b"")

    def _read_shared_strings(self) -> list[str]:
        """Return the strings still escaped, as those that are stored in their cells are."""
        part = self._reader.package.find(SHARED_STRINGS)
        if part is None:
            return []
        strings = []
        with self._archive.open(part.PartName.removeprefix("/")) as xml:
            for _, element in iterparse(xml):
                if element.tag == _STRING_TAG:
                    strings.append(Text.from_tree(element).content)
                    element.clear()
        return strings

    def _read_number_formats(self) -> dict[int, NumberFormat]:
        """Return the number format of each cell style."""
        book = self._reader.wb
        formats = {}
        for style_id, style in enumerate(book._cell_styles):
            format_id = style.numFmtId
            custom = format_id - BUILTIN_FORMATS_MAX_SIZE
            if 0 <= custom < len(book._number_formats):
                formats[style_id] = NumberFormat(book._number_formats[custom])
            elif custom < 0 < format_id:
                formats[style_id] = NumberFormat(BUILTIN_FORMATS.get(format_id, ""), format_id)
        return formats

    def _make_parser(self) -> Any:
        book = self._reader.wb
        date_styles = set(book._date_formats)
        for style_id, number_format in self._formats.items():
            if number_format.builtin_id in _ASIAN_DATE_IDS:
                date_styles.add(style_id)
        return WorkSheetParser(
            None,
            self._strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=date_styles,
            timedelta_formats=book._timedelta_formats,
        )

    def _make_cell(self, parser: Any, parsed: dict[str, Any], element: Any) -> str:
        value = parsed["value"]
        if isinstance(value, str):
            return _unescape(value)
        if value is not None:
            number_format = self._formats.get(parsed["style_id"], GENERAL)
            return Typed(format_value(value, number_format), value, number_format)
        # A formula reads as its result. One that was never calculated keeps its own text.
        if parsed["data_type"] != "str" and element.find(FORMULA_TAG) is not None:
            formula = parser.parse_formula(element)
            return str(getattr(formula, "text", formula))
        return EMPTY


def _unescape(text: str) -> str:
    """Decode `_x000D_` and its like. An emoji may be escaped as two halves, which are joined."""
    if "_x" not in text:
        return text
    units: bytes = unescape(text).encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "surrogatepass")
