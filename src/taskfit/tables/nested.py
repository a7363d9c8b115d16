"""A cell that holds the rows of a table, and the table that they are written as."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, final

from taskfit.tables.table import EMPTY, Numbered, Stream, Table, Typed, cell_of

ROW = "row"
"""The column that joins such a table to the main one, where that does not name files."""
_NOT_IN_A_NAME = re.compile(r"[^\w -]+")
_LONGEST_SHEET_NAME = 31


@final
class NestedRows(Typed):
    """Its text is JSON. `native` is a `Table` of the rows, whose cells `cell_of` made."""

    __slots__ = ()

    @classmethod
    def of(cls, columns: Sequence[str], rows: list[list[str]]) -> Self:
        """Return the cell for these rows."""
        records = [dict(zip(columns, map(_plain, row), strict=True)) for row in rows]
        text = json.dumps(records, ensure_ascii=False, default=str)
        return cls(text, records, Table("", list(columns), rows, ()))


def count_column(name: str) -> str:
    """Return the main table's column for the number of a nested table's rows."""
    return f"{name}_rows"


def sheet_name(name: str) -> str:
    """Return a table's name as that of a sheet, or as a part of a file's."""
    return _NOT_IN_A_NAME.sub("_", name)[:_LONGEST_SHEET_NAME]


def file_beside(path: Path, name: str) -> Path:
    """Return the file for a nested table.

    >>> file_beside(Path("out.csv.gz"), "line items").name
    'out_line items.csv.gz'
    """
    ending = "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix
    return path.with_name(f"{path.name.removesuffix(ending)}_{sheet_name(name)}{ending}")


def take_apart(
    table: Stream, nested: Mapping[int, Sequence[str]], *, key: int | None
) -> tuple[Stream, dict[str, Stream]]:
    """Return the table with a count in each nested cell, and those cells' rows by table.

    Args:
        table: The whole result.
        nested: By a column's position, the columns of the rows that it holds.
        key: The column that names a row. Without one, the rows are numbered in a new last column.
    """
    names = table.header.columns
    key_name = replace(table.header, columns=[*names, ROW]).unique_columns()[
        -1 if key is None else key
    ]

    def keyed() -> Iterator[tuple[int, str, list[str]]]:
        for number, (line, row) in enumerate(table.numbered(), start=1):
            yield line, cell_of(number) if key is None else row[key], row

    def main_rows() -> Iterator[Numbered]:
        for line, name, row in keyed():
            counted = [_count(cell) if n in nested else cell for n, cell in enumerate(row)]
            yield line, [*counted, name] if key is None else counted

    def inner_table(position: int) -> Stream:
        def rows() -> Iterator[Numbered]:
            for line, name, row in keyed():
                yield from ((line, [name, *inner]) for inner in _rows_in(row[position]))

        header = Table(
            table.header.source, [key_name, *nested[position]], [], (), table.header.unit
        )
        return Stream(
            replace(header, columns=header.unique_columns()), sum(1 for _ in rows()), rows
        )

    columns = [count_column(name) if n in nested else name for n, name in enumerate(names)]
    main = table.with_header(columns=[*columns, key_name] if key is None else columns)
    return replace(main, numbered=main_rows), {names[n]: inner_table(n) for n in nested}


def _rows_in(cell: str) -> list[list[str]]:
    return list(cell.native.rows) if isinstance(cell, NestedRows) else []


def _count(cell: str) -> str:
    return cell_of(len(_rows_in(cell))) if isinstance(cell, NestedRows) else EMPTY


def _plain(cell: str) -> Any:
    return cell.value if isinstance(cell, Typed) else cell
