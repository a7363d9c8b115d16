"""CSV and TSV."""

import codecs
import csv
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

from taskfit import limits
from taskfit.data.decoding import TextFile
from taskfit.data.grid import find_header, recognised, table_from
from taskfit.data.table import Table, oversized_cell
from taskfit.errors import TaskfitError, listing

log = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"\s*[+-]?(\d+([.,]\d+)*\.?|\.\d+)([eE][+-]?\d+)?%?\s*")


def read(file: TextFile, wanted: Collection[str], usual_delimiter: str = ",") -> Table:
    candidates = dict.fromkeys(usual_delimiter + _DELIMITERS)  # The first wins a tie.
    delimiter = _stated_delimiter(file) or max(
        candidates, key=lambda candidate: _fit(file, candidate, wanted)
    )
    try:
        return _table(file, wanted, delimiter=delimiter)
    except TaskfitError as error:
        # Programs that write tabs often do not quote; people who type commas add a space.
        other = {"quoting": csv.QUOTE_NONE} if delimiter == "\t" else {"skipinitialspace": True}
        try:
            table = _table(file, wanted, delimiter=delimiter, **other)
        except TaskfitError:
            raise error from None
        if delimiter == "\t":
            log.warning("%s For now, every quote is read as part of the text.", error)
        return table


def has_known_header(file: TextFile, wanted: Collection[str]) -> bool:
    """Whether a file of unknown format is a table of several columns, rather than plain lines."""
    first = file.open().readline(10_000)
    # A space after the delimiter is a sign of prose.
    fits = (_fit(file, mark, wanted) for mark in _DELIMITERS if f"{mark} " not in first)
    return any(any(fit.names) and fit.splits for fit in fits)


def write(table: Table, file: BinaryIO, delimiter: str, *, raw: bool, mark: bool) -> None:
    """`mark`: start with a BOM if there are accents, without which Excel garbles them."""
    if mark and not all(cell.isascii() for row in (table.columns, *table.rows) for cell in row):
        file.write(codecs.BOM_UTF8)
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"), delimiter=delimiter)
    for row in (table.columns, *table.rows):
        writer.writerow(row if raw else map(neutralised, row))


def neutralised(cell: str) -> str:
    """A spreadsheet shows a cell that starts with an apostrophe, and does not run it."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _stated_delimiter(file: TextFile) -> str | None:
    stated = _SEP_LINE.fullmatch(file.open().readline(100))
    return stated[1] if stated and stated[1] not in '"\r' else None


def _records(file: TextFile, **dialect: Any) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    lines: Iterator[str] = file.open()
    if _stated_delimiter(file):
        lines = chain(["\n"], islice(lines, 1, None))
    reader, start = csv.reader(lines, **dialect), 1
    try:
        for record in reader:
            yield start, record
            start = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise oversized_cell(file.source, f"line {start}") from None
        raise TaskfitError(
            f"{file.source}, line {start}: a quote is unclosed, or text follows the closing one. "
            "Put the whole cell in quotes, and double each quote inside it."
        ) from None


class _Fit(NamedTuple):
    """How well a delimiter explains a file's first rows. Greater is better, field by field."""

    names: tuple[int, int] = (0, 0)
    splits: bool = False
    evenness: float = 0
    minus_title_rows: int = 0
    width: int = 0


def _fit(file: TextFile, delimiter: str, wanted: Collection[str]) -> _Fit:
    try:
        rows = [row for _, row in islice(_records(file.head(), delimiter=delimiter), _SAMPLE_ROWS)]
    except TaskfitError:
        return _Fit()
    header = find_header(rows, wanted)
    if header is None:
        return _Fit()
    width, *widths = (len(row) for row in rows[header:] if row)
    evenness = widths.count(width) / len(widths) if widths else float(header == 0)
    splits = width > 1 and (evenness > 0.5 or header == 0)
    return _Fit(recognised(rows[header], wanted), splits, evenness, -header, width)


def _table(file: TextFile, wanted: Collection[str], **dialect: Any) -> Table:
    records = list(_records(file, strict=True, **dialect))
    lines, rows = [line for line, _ in records], [row for _, row in records]
    header = find_header(rows, wanted)
    if header is not None:
        _check_widths(file.source, len(rows[header]), records[header + 1 :])
        if len(rows[header]) > 1:  # Then a line of spaces is no row.
            rows = [[] if len(row) == 1 and row[0].isspace() else row for row in rows]
    return table_from(file.source, rows, lines, header, "line")


def _check_widths(source: str, width: int, records: list[tuple[int, list[str]]]) -> None:
    records = [(line, row) for line, row in records if any(cell.strip() for cell in row)]
    counts = Counter(len(row) for _, row in records)
    for line, row in records:
        # Some programs end every row but the header with a delimiter.
        trailing = not any(row[width:]) and counts[len(row)] > len(records) / 2
        if len(row) > width and not trailing:
            raise TaskfitError(
                f"{source}, line {line}: the row has {len(row)} cells and the header {width}. "
                "Put quotes around a text that holds the delimiter."
            )
    if short := [line for line, row in records if len(row) < width]:
        log.warning(
            "%s, line %s: fewer cells than the header's %d. The missing ones are read as empty.",
            source,
            listing(short, 5),
            width,
        )
