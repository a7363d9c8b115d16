"""Reading the table in an Excel workbook. The sheet is parsed once, and its rows are kept."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile

from taskfit.errors import TaskfitError, first_line, listing
from taskfit.storage.sizes import check_size
from taskfit.storage.source import Source
from taskfit.tables.formats.workbook import Merge, SheetPart, Workbook
from taskfit.tables.formats.xlsx_cells import SparseRow, Uncalculated
from taskfit.tables.header import (
    TITLE_ROWS,
    count_names,
    header_record,
    stream_from_grid,
)
from taskfit.tables.table import EMPTY, Numbered, Stream
from taskfit.text.names import column_key

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 50


def read(
    source: Source,
    *,
    sheet: str | None,
    wanted: Collection[str],
    limit: int | None,
    every_cell: bool,
) -> Stream:
    """Return the table on the sheet of that name, or else on the one sheet that has a table.

    Totals and formulas without a result are left out, unless `every_cell` is wanted.
    """
    with _reading(source), source.open() as file:
        book = Workbook(source, file)
        if sheet is None:
            chosen = _sheet_with_a_table(source.name, book, wanted)
        else:
            chosen = _sheet_named(source.name, book.sheets(), sheet)
        book.check_size(chosen)
        rows = _filled_rows(book.rows(chosen), limit)
        if not every_cell:
            rows = _data_only(source.name, rows, book.totals(chosen))
        rows = _fill_merged_cells(rows, book.merges(chosen))
        columns: set[int] = set()
        replay = source.remember(_noting_columns(source, rows, columns))
        hidden = book.hidden_columns(chosen)

    def records() -> Iterator[Numbered]:
        return _dense_rows(replay(), sorted(columns))

    positions = {position for position, column in enumerate(sorted(columns)) if column in hidden}
    header = header_record(records(), wanted)
    stream = stream_from_grid(source, records, header, unit="row", hidden=positions)
    return stream.with_header(sheet=chosen.title)


def list_sheets(source: Source) -> list[str]:
    """Return the names of the visible sheets that hold anything like a table."""
    names = []
    with _reading(source), source.open() as file:
        book = Workbook(source, file)
        for sheet in book.sheets():
            if sheet.is_visible and _header_of(book, sheet, ()) is not None:
                names.append(sheet.title)
    return names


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


def _sheet_named(source: str, sheets: Sequence[SheetPart], name: str) -> SheetPart:
    matches = [sheet for sheet in sheets if column_key(sheet.title) == column_key(name)]
    if not matches:
        raise TaskfitError(
            f"{source} has no sheet {name!r}. Give --sheet one of "
            f"{listing(sheet.title for sheet in sheets)}."
        )
    return next((sheet for sheet in matches if sheet.title == name), matches[0])


def _sheet_with_a_table(source: str, book: Workbook, wanted: Collection[str]) -> SheetPart:
    sheets = book.sheets()
    if len(sheets) == 1:
        return sheets[0]
    with_data = []
    with_known_names = []
    for sheet in sheets:
        header = _header_of(book, sheet, wanted) if sheet.is_visible else None
        if header is not None:
            with_data.append(sheet)
            if any(count_names(header[1], wanted)):
                with_known_names.append(sheet)
    candidates = with_known_names or with_data or sheets[:1]
    if len(candidates) > 1:
        raise TaskfitError(
            f"{source} has several sheets with data: "
            f"{listing(sheet.title for sheet in candidates)}. Choose one with --sheet."
        )
    if len(with_data) > 1:
        log.warning("%s: reading the sheet %r. --sheet names another.", source, candidates[0].title)
    return candidates[0]


def _header_of(book: Workbook, sheet: SheetPart, wanted: Collection[str]) -> Numbered | None:
    top = islice(takewhile(lambda row: row[0] <= _SAMPLE_ROWS, book.rows(sheet)), _SAMPLE_ROWS)
    rows = list(_filled_rows(top, limit=None))
    columns: set[int] = set()
    for _, cells in rows:
        columns.update(cells)
    return header_record(_dense_rows(rows, sorted(columns)), wanted)


def _filled_rows(rows: Iterable[SparseRow], limit: int | None) -> Iterator[SparseRow]:
    """Yield the cells that hold something, until `limit` rows under any header have been seen.

    A row of no cells stands for one with only a blank in column A, which may be an empty text.
    Those at the end are left out.
    """
    blank_rows: list[int] = []
    count = 0
    for number, cells in rows:
        filled = {column: cell for column, cell in cells.items() if cell}
        if not filled:
            if list(cells) == [1]:
                blank_rows.append(number)
            continue
        for blank_row in blank_rows:
            yield blank_row, {}
        blank_rows.clear()
        yield number, filled
        count += 1
        if limit is not None and count >= limit + TITLE_ROWS:
            return


def _data_only(
    source: str, rows: Iterable[SparseRow], totals: Mapping[int, range]
) -> Iterator[SparseRow]:
    """Leave out the totals under formatted tables, and formulas that were never calculated."""
    uncalculated_rows = []
    for number, cells in rows:
        if number in totals and cells:
            log.warning("%s: row %d holds a table's totals, which are left out.", source, number)
            cells = {column: cell for column, cell in cells.items() if column not in totals[number]}
            if not cells:
                continue
        if Uncalculated in map(type, cells.values()):
            uncalculated_rows.append(number)
            cells = {
                column: cell for column, cell in cells.items() if type(cell) is not Uncalculated
            }
        yield number, cells
    if uncalculated_rows:
        log.warning(
            "%s, row %s: a formula has no stored result, and is read as empty. Open the workbook "
            "in a spreadsheet program, and save it.",
            source,
            listing(uncalculated_rows, 3),
        )


def _fill_merged_cells(rows: Iterable[SparseRow], merges: Iterable[Merge]) -> Iterator[SparseRow]:
    """Repeat a merged cell's value in each of its rows that holds anything else.

    It is not repeated across columns, where a title would come to look like a header.
    """
    starting_at = defaultdict(list)
    for merge in merges:
        starting_at[merge.first_row].append(merge)
    open_merges: dict[Merge, str] = {}
    for number, cells in rows:
        for merge, cell in list(open_merges.items()):
            if number > merge.last_row:
                del open_merges[merge]
            elif cells:
                cells.setdefault(merge.column, cell)
        for merge in starting_at.get(number, ()):
            if merge.column in cells:
                open_merges[merge] = cells[merge.column]
        yield number, cells


def _noting_columns(
    source: Source, rows: Iterable[SparseRow], columns: set[int]
) -> Iterator[SparseRow]:
    """Pass the rows on, adding the columns that they use to `columns`."""
    for count, (number, cells) in enumerate(rows):
        columns.update(cells)
        check_size(source.name, source.limit, rows=count - TITLE_ROWS, columns=len(columns))
        yield number, cells


def _dense_rows(rows: Iterable[SparseRow], columns: Sequence[int]) -> Iterator[Numbered]:
    """Yield a cell for each of `columns`, and one empty record for each gap between rows."""
    previous = 0
    for number, cells in rows:
        if number > previous + 1:
            yield number - 1, []
        if cells:
            yield number, [cells.get(column, EMPTY) for column in columns]
        else:
            yield number, [EMPTY]
        previous = number
