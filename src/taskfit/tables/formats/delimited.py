"""CSV and TSV."""

import codecs
import csv
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

from taskfit import limits
from taskfit.errors import TaskfitError, listing
from taskfit.tables.decoding import TextFile
from taskfit.tables.header import enough, find_header, header_of, recognised, stream_from
from taskfit.tables.stream import Numbered, Stream
from taskfit.tables.table import oversized_cell

log = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS, _LINES_NAMED = 200, 5
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"\s*[+-]?(\d+([.,]\d+)*\.?|\.\d+)([eE][+-]?\d+)?%?\s*")


def read(
    file: TextFile, wanted: Collection[str], limit: int | None, usual_delimiter: str = ","
) -> Stream:
    candidates = dict.fromkeys(usual_delimiter + _DELIMITERS)  # The first wins a tie.
    delimiter = _stated_delimiter(file) or max(
        candidates, key=lambda candidate: _fit(file, candidate, wanted)
    )
    try:
        return _table(file, wanted, limit, delimiter=delimiter)
    except TaskfitError as error:
        # Programs that write tabs often do not quote; people who type commas add a space.
        other = {"quoting": csv.QUOTE_NONE} if delimiter == "\t" else {"skipinitialspace": True}
        try:
            table = _table(file, wanted, limit, delimiter=delimiter, **other)
        except TaskfitError:
            raise error from None
        if delimiter == "\t":
            log.warning("%s For now, every quote is read as part of the text.", error)
        return table


def has_known_header(file: TextFile, wanted: Collection[str]) -> bool:
    """Whether a file of unknown format is a table of several columns, rather than plain lines."""
    first = file.head.open().readline(10_000)
    # A space after the delimiter is a sign of prose.
    fits = (_fit(file, mark, wanted) for mark in _DELIMITERS if f"{mark} " not in first)
    return any(any(fit.names) and fit.splits for fit in fits)


def write(table: Stream, file: BinaryIO, delimiter: str, *, raw: bool, mark: bool) -> None:
    """`mark`: start with a BOM if there are accents, without which Excel garbles them."""
    columns = table.header.columns
    if mark and not all(cell.isascii() for row in chain([columns], table.rows()) for cell in row):
        file.write(codecs.BOM_UTF8)
    write_rows(chain([columns], table.rows()), file, delimiter, raw=raw)


def write_rows(rows: Iterable[list[str]], file: BinaryIO, delimiter: str, *, raw: bool) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"), delimiter=delimiter)
    for row in rows:
        writer.writerow(row if raw else map(neutralised, row))


def neutralised(cell: str) -> str:
    """A spreadsheet shows a cell that starts with an apostrophe, and does not run it."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _stated_delimiter(file: TextFile) -> str | None:
    stated = _SEP_LINE.fullmatch(file.head.open().readline(100))
    return stated[1] if stated and stated[1] not in '"\r' else None


def _records(file: TextFile, **dialect: Any) -> Iterator[Numbered]:
    """Each record with the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    lines: Iterator[str] = file.lines()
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
        rows = [row for _, row in islice(_records(file.head, delimiter=delimiter), _SAMPLE_ROWS)]
    except TaskfitError:
        return _Fit()
    header = find_header(rows, wanted)
    if header is None:
        return _Fit()
    width, *widths = (len(row) for row in rows[header:] if row)
    evenness = widths.count(width) / len(widths) if widths else float(header == 0)
    splits = width > 1 and (evenness > 0.5 or header == 0)
    return _Fit(recognised(rows[header], wanted), splits, evenness, -header, width)


def _table(file: TextFile, wanted: Collection[str], limit: int | None, **dialect: Any) -> Stream:
    def raw() -> Iterator[Numbered]:
        return enough(_records(file, strict=True, **dialect), limit)

    header, names = header_of(raw(), wanted) or (None, [])
    if header is not None:
        _check_widths(file.source, len(names), (r for r in raw() if r[0] > header))

    def records() -> Iterator[Numbered]:
        for line, row in raw():
            # Among several columns, a line of spaces is no row.
            yield line, [] if len(names) > 1 and len(row) == 1 and row[0].isspace() else row

    return stream_from(file.source, records, header, "line")


def _check_widths(source: str, width: int, records: Iterable[Numbered]) -> None:
    counts: Counter[int] = Counter()
    first: dict[tuple[int, bool], int] = {}
    short: list[int] = []
    for line, row in records:
        if any(cell.strip() for cell in row):
            counts[len(row)] += 1
            if len(row) > width:
                first.setdefault((len(row), any(row[width:])), line)
            elif len(row) < width and len(short) < _LINES_NAMED:
                short.append(line)
    for (cells, overflows), line in first.items():
        # Some programs end every row but the header with a delimiter.
        if overflows or counts[cells] <= counts.total() / 2:
            raise TaskfitError(
                f"{source}, line {line}: the row has {cells} cells and the header {width}. "
                "Put quotes around a text that holds the delimiter."
            )
    if short:
        more = sum(rows for cells, rows in counts.items() if cells < width) - len(short)
        log.warning(
            "%s, line %s: fewer cells than the header's %d. The missing ones are read as empty.",
            source,
            listing(short) + f" and {more} more" * bool(more),
            width,
        )
