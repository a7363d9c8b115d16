"""Reading a worksheet's cells from its XML.

Only the parser's C code meets every element: a library that makes an object for each cell takes
several times as long.
"""

import datetime
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import digits
from typing import Any, final
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import WorkSheetParser
from openpyxl.xml.constants import SHEET_MAIN_NS

from taskfit.tables.formats.number_formats import GENERAL, NumberFormat, format_value
from taskfit.tables.table import EMPTY, Typed

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384

SparseRow = tuple[int, dict[int, str]]
"""A row's number, and its cells by column. Both count from 1."""

_CELL = f"{{{SHEET_MAIN_NS}}}c"
_VALUE = f"{{{SHEET_MAIN_NS}}}v"
_FORMULA = f"{{{SHEET_MAIN_NS}}}f"
_INLINE_STRING = f"{{{SHEET_MAIN_NS}}}is"
_RUN = f"{{{SHEET_MAIN_NS}}}r"
_TEXT = f"{{{SHEET_MAIN_NS}}}t"
_REMEMBERED_NUMBERS = 4_096
_REFERS_OR_CALLS = re.compile(r"(?<![\w.])\$?[A-Z]{1,3}\$?\d+\b|[A-Z]{2}\(|\w\[[@#\[]")


class Uncalculated(str):
    """The text of a formula whose result the file does not hold."""


@dataclass(frozen=True)
class Style:
    """What a cell's style says about the number that it holds."""

    number_format: NumberFormat = GENERAL
    is_date: bool = False
    is_duration: bool = False


_PLAIN = Style()


def stream_children(blocks: Iterable[bytes], path: str) -> Iterator[Element]:
    """Yield the children of the element at `path`, keeping no more than a block's worth.

    >>> [child.text for child in stream_children([b"<a><b>1</b><b", b">2</b></a>"], "a")]
    ['1', '2']
    """
    builder = TreeBuilder()
    document = builder.start("document", {})  # The parser shows its tree only at the end.
    parser = XMLParser(target=builder)
    for block in blocks:
        parser.feed(block)
        for parent in document.findall(path):
            finished = parent[:-1]
            del parent[:-1]
            yield from finished
    parser.close()
    for parent in document.findall(path):
        yield from parent


def read_string(element: Element) -> str:
    """Return a shared or inline string, without its formatting or its phonetic guides."""
    text = element.findtext(_TEXT, "")
    for run in element.findall(_RUN):
        text += run.findtext(_TEXT, "")
    return _unescape(text)


def _unescape(text: str) -> str:
    """Decode `_x000D_` and its like. An emoji may be escaped as two halves, which are joined."""
    if "_x" not in text:
        return text
    units: bytes = unescape(text).encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "surrogatepass")


@final
class RowReader:
    """Turns the rows of one sheet into cells.

    Args:
        strings: The workbook's shared strings.
        styles: Its cell styles, by their numbers.
        epoch: The day from which it counts its dates.
    """

    def __init__(
        self, strings: Sequence[str], styles: Mapping[int, Style], epoch: datetime.datetime
    ) -> None:
        self._strings = strings
        self._styles = styles
        self._epoch = epoch
        self._formulas = WorkSheetParser(None, strings)
        # Dates, ratings and prices repeat.
        self._read_number = lru_cache(_REMEMBERED_NUMBERS)(self._make_number)

    def read(self, rows: Iterable[Element]) -> Iterator[SparseRow]:
        """Yield each row's cells. A row or a cell that states no place follows the one before."""
        number = 0
        for row in rows:
            number = int(float(row.get("r", number + 1)))
            cells = {}
            column = 0
            for cell in row.findall(_CELL):
                place = cell.get("r")
                column = column_index_from_string(place.rstrip(digits)) if place else column + 1
                cells[column] = self._read_cell(cell)
            if number > MAX_ROWS or max(cells, default=0) > MAX_COLUMNS:
                raise ValueError("more rows or columns than a sheet can have")
            yield number, cells

    def _read_cell(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        if kind == "inlineStr":
            string = cell.find(_INLINE_STRING)
            if string is not None:
                return read_string(string)
        stored = cell.findtext(_VALUE)
        if not stored:
            if kind != "str" and cell.find(_FORMULA) is not None:
                formula = self._formulas.parse_formula(cell)
                text = str(getattr(formula, "text", formula))
                # Some programs store any text that starts with = as a formula.
                return Uncalculated(text) if _REFERS_OR_CALLS.search(text) else text
            return EMPTY
        if kind == "s":
            return self._strings[int(stored)]
        if kind == "n":
            return self._read_number(stored, cell.get("s"))
        if kind == "b":
            return _typed(bool(int(stored)), self._style(cell.get("s")))
        if kind == "d":
            return _typed(from_ISO8601(stored), self._style(cell.get("s")))
        return _unescape(stored)  # A formula's text, or an error such as #N/A.

    def _make_number(self, stored: str, style_number: str | None) -> str:
        value = int(stored) if stored.removeprefix("-").isdecimal() else float(stored)
        style = self._style(style_number)
        if not style.is_date:
            return _typed(value, style)
        try:
            return _typed(from_excel(value, self._epoch, timedelta=style.is_duration), style)
        except (OverflowError, ValueError):
            return "#VALUE!"

    def _style(self, number: str | None) -> Style:
        return self._styles.get(int(number or 0), _PLAIN)


def _typed(value: Any, style: Style) -> Typed:
    return Typed(format_value(value, style.number_format), value, style.number_format)
