"""CSV and TSV."""

import codecs
import csv
import io
import logging
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from taskfit import limits
from taskfit.errors import TaskfitError, listing
from taskfit.storage.decoding import TextFile
from taskfit.storage.sizes import oversized_cell, too_many
from taskfit.tables.header import (
    NameCount,
    count_names,
    find_header,
    has_content,
    header_record,
    stop_after,
    stream_from_grid,
)
from taskfit.tables.table import Numbered, Stream

log = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200
_SHORT_LINES_NAMED = 5
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*[^\S\r\n]*(?:[\r\n]|\Z)', re.IGNORECASE)
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"\s*[+-]?(\d+([.,]\d+)*\.?|\.\d+)([eE][+-]?\d+)?%?\s*")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    has_quotes: bool = True
    skips_spaces: bool = False


def read(
    file: TextFile, wanted: Collection[str], limit: int | None, *, usual_delimiter: str = ","
) -> Stream:
    """Return the table in a delimited file. The dialect is found from the content."""
    delimiter = _find_delimiter(file, wanted, usual_delimiter)
    if file.data.limit and file.data.has_more_than(limits.EMPTY_CELLS, delimiter):
        raise too_many(file.source, "cells, empty or not,", limits.EMPTY_CELLS)
    dialect = _choose_dialect(file, delimiter, wanted, min(limit or limits.ROWS, limits.ROWS))
    header = header_record(_parse(file, dialect), wanted)
    widths = _RowWidths(*(header or (0, [])))

    def records() -> Iterator[Numbered]:
        for line, row in widths.checking(stop_after(_parse(file, dialect), limit), file.source):
            # Among several columns, a line of spaces is no row.
            if len(widths.names) == 1 or len(row) != 1 or not row[0].isspace():
                yield line, row

    stream = stream_from_grid(file.data, records, header, unit="line")
    widths.warn_of_short_rows(file.source)
    return stream.with_header(delimiter=delimiter)


def has_known_header(file: TextFile, wanted: Collection[str]) -> bool:
    """Return whether a file of unknown format is a table of several columns, not plain lines."""
    first_line = io.StringIO(file.head, newline="").readline(10_000)
    for delimiter in _DELIMITERS:
        if f"{delimiter} " in first_line:  # A sign of prose.
            continue
        score = _score_delimiter(file, delimiter, wanted)
        if any(score.names) and score.splits:
            return True
    return False


def write(table: Stream, file: BinaryIO, delimiter: str, *, raw: bool, mark: bool) -> None:
    """Write a table. With `mark`, one with accents starts with the BOM that Excel needs."""
    header = [table.header.columns]
    if mark and not all(map(str.isascii, chain.from_iterable(chain(header, table.rows())))):
        file.write(codecs.BOM_UTF8)
    # Outside quotes, a first name's own U+FEFF would be read as the file's BOM.
    looks_marked = "".join(table.header.columns[:1]).startswith("\ufeff")
    write_rows(header, file, delimiter, raw=raw, quote_all=looks_marked)
    write_rows(table.rows(), file, delimiter, raw=raw)


def write_rows(
    rows: Iterable[list[str]], file: BinaryIO, delimiter: str, *, raw: bool, quote_all: bool = False
) -> None:
    """Write rows as UTF-8. A terminal is shown control characters, and does not obey them."""
    writer = csv.writer(
        codecs.getwriter("utf-8")(file, "backslashreplace"),
        delimiter=delimiter,
        quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL,
    )
    is_terminal = file.isatty()
    for row in rows:
        cells = row if raw else map(guard_formula, row)
        writer.writerow(map(_show_control_characters, cells) if is_terminal else cells)


def guard_formula(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run.

    >>> guard_formula("=1+1"), guard_formula("-1")
    ("'=1+1", '-1')
    """
    if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def remove_guard(cell: str) -> str:
    """Undo `guard_formula`, so that a cell that we wrote is the cell that we read.

    >>> remove_guard("'@acme hello"), remove_guard("'tis")
    ('@acme hello', "'tis")
    """
    if cell.startswith("'") and guard_formula(cell[1:]) == cell:
        return cell[1:]
    return cell


def _show_control_characters(cell: str) -> str:
    return _CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", cell)


class _Score(NamedTuple):
    """How well a delimiter explains a file's first rows. Greater is better, field by field."""

    names: NameCount = NameCount()
    splits: bool = False
    evenness: float = 0
    minus_title_rows: int = 0
    width: int = 0


def _find_delimiter(file: TextFile, wanted: Collection[str], usual: str) -> str:
    stated = _SEP_LINE.match(file.head)
    if stated:
        return stated[1]
    candidates = dict.fromkeys(usual + _DELIMITERS)  # The first wins a tie.
    return max(candidates, key=lambda delimiter: _score_delimiter(file, delimiter, wanted))


def _score_delimiter(file: TextFile, delimiter: str, wanted: Collection[str]) -> _Score:
    _allow_long_cells()
    reader = csv.reader(io.StringIO(file.head, newline=""), delimiter=delimiter)
    try:
        rows = list(islice(reader, _SAMPLE_ROWS))
    except csv.Error:
        return _Score()
    header = find_header(rows, wanted)
    if header is None:
        return _Score()
    width, *row_widths = [len(row) for row in rows[header:] if row]
    evenness = row_widths.count(width) / len(row_widths) if row_widths else float(header == 0)
    return _Score(
        names=count_names(rows[header], wanted),
        splits=width > 1 and (evenness > 0.5 or header == 0),
        evenness=evenness,
        minus_title_rows=-header,
        width=width,
    )


def _choose_dialect(file: TextFile, delimiter: str, wanted: Collection[str], rows: int) -> _Dialect:
    """Return the standard dialect, unless only a looser one explains the first `rows`."""
    standard = _Dialect(delimiter)
    fault = _find_fault(file, standard, wanted, rows)
    # Programs that write tabs often do not quote; people who type commas add a space.
    has_quotes = delimiter != "\t"
    loose = _Dialect(delimiter, has_quotes=has_quotes, skips_spaces=has_quotes)
    if fault is None or _find_fault(file, loose, wanted, rows):
        return standard
    if has_quotes:
        log.warning("%s has spaces after its delimiters, which are skipped.", file.source)
    else:
        log.warning("%s For now, every quote is read as part of the text.", fault)
    return loose


def _find_fault(
    file: TextFile, dialect: _Dialect, wanted: Collection[str], rows: int
) -> str | None:
    try:
        widths = _RowWidths(*(header_record(_parse(file, dialect), wanted) or (0, [])))
        deque(widths.checking(stop_after(_parse(file, dialect), rows), file.source), maxlen=0)
    except TaskfitError as error:
        return str(error)
    return None


def _parse(file: TextFile, dialect: _Dialect) -> Iterator[Numbered]:
    """Yield each record with the line that it starts on."""
    delimiters_in_record = 0

    def counted_lines() -> Iterator[str]:
        nonlocal delimiters_in_record
        lines = file.lines()
        if _SEP_LINE.match(file.head):
            next(lines)
            yield "\n"
        for line in lines:
            # The parser would make all of a record's cells before they could be counted.
            delimiters_in_record += line.count(dialect.delimiter)
            if delimiters_in_record > limits.COLUMNS + limits.CELL_CHARACTERS:
                raise too_many(file.source, "columns", limits.COLUMNS)
            yield line

    _allow_long_cells()
    reader = csv.reader(
        counted_lines(),
        strict=True,
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.has_quotes else csv.QUOTE_NONE,
        skipinitialspace=dialect.skips_spaces,
    )
    start = 1
    try:
        for record in reader:
            if len(record) > limits.COLUMNS:
                raise too_many(file.source, "columns", limits.COLUMNS)
            yield start, record
            start = reader.line_num + 1
            delimiters_in_record = 0
    except csv.Error as error:
        if "field limit" in str(error):
            raise oversized_cell(file.source, f"line {start}") from None
        raise TaskfitError(
            f"{file.source}, line {start}: a quote is unclosed, or text follows the closing one. "
            "Put the whole cell in quotes, and double each quote inside it."
        ) from None


def _allow_long_cells() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))


@dataclass
class _RowWidths:
    """Compares the widths of the rows with that of the header, in the first pass over them."""

    header_line: int
    names: list[str]
    short_lines: list[int] = field(default_factory=list)
    short_rows: int = 0
    is_checked: bool = False

    def checking(self, records: Iterable[Numbered], source: str) -> Iterator[Numbered]:
        """Pass the records on. At their end, refuse rows that are too long."""
        if self.is_checked:
            yield from records
            return
        expected = len(self.names)
        counts: Counter[int] = Counter()
        # By the row's width, and whether its extra cells hold anything.
        first_long_lines: dict[tuple[int, bool], int] = {}
        for line, row in records:
            if line > self.header_line and any(row) and (len(row) == expected or has_content(row)):
                counts[len(row)] += 1
                if len(row) > expected:
                    first_long_lines.setdefault((len(row), any(row[expected:])), line)
                elif len(row) < expected:
                    self.short_rows += 1
                    if len(self.short_lines) < _SHORT_LINES_NAMED:
                        self.short_lines.append(line)
            yield line, row
        for (width, overflows), line in first_long_lines.items():
            # Some programs end every row but the header with a delimiter.
            if overflows or counts[width] <= counts.total() / 2:
                raise TaskfitError(
                    f"{source}, line {line}: the row has {width} cells and the header "
                    f"{expected}. Put quotes around a text that holds the delimiter."
                )
        self.is_checked = True

    def warn_of_short_rows(self, source: str) -> None:
        if self.short_rows:
            more = self.short_rows - len(self.short_lines)
            log.warning(
                "%s, line %s: fewer cells than the header's %d. The missing ones are empty.",
                source,
                listing(self.short_lines) + (f" and {more} more" if more else ""),
                len(self.names),
            )
