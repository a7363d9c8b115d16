"""The labelled rows of a table field: in a cell, in a sheet or file of their own, or flat."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from taskfit.errors import TaskfitError, brief, listing
from taskfit.tables.columns import column_named
from taskfit.tables.io import STANDARD_STREAM, ReadOptions, list_sheets, read_table
from taskfit.tables.label_cells import plain_text
from taskfit.tables.nested import count_column, file_beside, sheet_name
from taskfit.tables.table import Table
from taskfit.text.fields import ABSENT, TableRow, rows_in
from taskfit.text.names import column_key

RowsByPosition = dict[int, list[TableRow] | None]
"""By a row of the main table, where it is labelled. None: its text has no such rows."""


def main_sheet(path: Path, options: ReadOptions, tables: Collection[str]) -> ReadOptions:
    """Return options that pass over a workbook's sheets for these tables."""
    if not tables or options.sheet is not None or path == STANDARD_STREAM:
        return options
    theirs = {column_key(sheet_name(name)) for name in tables}
    others = [sheet for sheet in list_sheets(path) if column_key(sheet) not in theirs]
    return replace(options, sheet=others[0]) if len(others) == 1 else options


def read_nested(
    table: Table, path: Path, name: str, columns: Sequence[str], skip: Collection[int]
) -> tuple[RowsByPosition, list[int]]:
    """Return one table field's rows, and the positions of the main table's columns that hold them.

    `skip` has the positions of the columns that are other fields'.
    """
    position = column_named(table, name)
    if position is not None:
        cells = enumerate(map(plain_text, table.column(position)))
        return {n: _read_cell(table, n, cell, columns) for n, cell in cells if cell}, [position]
    own = _open_own_table(table, path, name, columns)
    if own is not None:
        return _join(table, own, name, columns), []
    flat = {key: n for key, n in _find_columns(table, columns).items() if n not in skip}
    rows = {n: rows_in([_cells(row, flat)]) for n, row in enumerate(table.rows)}
    return {n: row for n, row in rows.items() if row}, list(flat.values())


def _read_cell(table: Table, row: int, cell: str, columns: Sequence[str]) -> list[TableRow] | None:
    try:
        records = (
            [] if cell.casefold() == ABSENT else json.loads(cell, parse_int=str, parse_float=str)
        )
    except (ValueError, RecursionError):
        records = None
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise TaskfitError(
            f"{table.source}, {table.place(row)}: {brief(cell)} is not a list of rows. Write it as "
            f"{json.dumps([dict.fromkeys(columns[:2], '...')])}, or n/a."
        )
    return rows_in({key: str(each.get(key) or "") for key in columns} for each in records)


def _open_own_table(main: Table, path: Path, name: str, columns: Sequence[str]) -> Table | None:
    options = ReadOptions(wanted=columns)
    if path == STANDARD_STREAM:
        return None
    for sheet in list_sheets(path) if main.sheet else ():
        if column_key(sheet) == column_key(sheet_name(name)) and sheet != main.sheet:
            return read_table(path, replace(options, sheet=sheet))
    beside = file_beside(path, name)
    return read_table(beside, options) if beside.is_file() else None


def _join(main: Table, own: Table, name: str, columns: Sequence[str]) -> RowsByPosition:
    found = _find_columns(own, columns)
    shared = (n for n, key in enumerate(own.columns) if column_named(main, key) is not None)
    key = next((n for n in shared if n not in found.values()), None)
    if key is None or not found:
        raise TaskfitError(
            f"The rows of {name!r} in {own.source} need the columns {listing(columns)}, and one "
            f"such as 'file' that {main.source} has too. Theirs are {listing(own.columns)}."
        )
    by_key = defaultdict(list)
    last = ""
    for row in own.rows:
        # People often name the file in its first row only.
        last = plain_text(row[key]) or last
        by_key[last].append(_cells(row, found))
    keys = list(map(plain_text, main.column(column_named(main, own.columns[key]) or 0)))
    counts = column_named(main, count_column(name))
    joined: RowsByPosition = {}
    for number, row in enumerate(main.rows):
        if keys[number] in by_key:
            joined[number] = rows_in(by_key[keys[number]])
        elif counts is not None and plain_text(row[counts]).casefold() in ("0", ABSENT):
            joined[number] = None
    return joined


def _find_columns(table: Table, columns: Sequence[str]) -> dict[str, int]:
    positions = {name: column_named(table, name) for name in columns}
    return {name: position for name, position in positions.items() if position is not None}


def _cells(row: Sequence[str], columns: Mapping[str, int]) -> TableRow:
    return {name: plain_text(row[position]) for name, position in columns.items()}
