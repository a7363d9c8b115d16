"""Parquet. Columns that pass through keep their Arrow types."""

import json
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from taskfit.data.table import Table, Typed, check_cell_count, check_unpacked_size
from taskfit.errors import TaskfitError, first_line

_BATCH_ROWS = 64
"""Few, so that one huge value, repeated through a dictionary, is noticed before it fills memory."""


def read(source: str, data: bytes) -> Table:
    rows: list[list[str]] = []
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        layout, size = file.metadata, 0
        check_cell_count(source, layout.num_rows, layout.num_columns)
        groups = map(layout.row_group, range(layout.num_row_groups))
        check_unpacked_size(source, sum(group.total_byte_size for group in groups))
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            columns = [[_cell(scalar) for scalar in column] for column in batch.columns]
            size += sum(len(cell) for column in columns for cell in column)
            check_unpacked_size(source, size)
            rows += map(list, zip(*columns, strict=True))
    except (pa.ArrowException, OSError) as error:
        raise TaskfitError(
            f"{source} is not a readable Parquet file ({first_line(error)}). Export it again."
        ) from error
    return Table(source, file.schema_arrow.names, rows, range(1, len(rows) + 1), "row")


def write(table: Table, file: BinaryIO) -> None:
    columns = [_array([row[n] for row in table.rows]) for n in range(len(table.columns))]
    pq.write_table(pa.table(columns, names=table.unique_columns()), file)


def _cell(scalar: Any) -> str:
    if scalar.is_valid and scalar.type == pa.string():
        return str(scalar.as_py())
    try:
        value = scalar.as_py()
    except (ValueError, OverflowError):  # Nanoseconds, which Python's datetime cannot hold.
        value = scalar.cast(pa.string()).as_py()
    if value is None or value != value:
        text = ""
    elif isinstance(value, list | dict):
        text = json.dumps(value, ensure_ascii=False, default=str)
    else:
        text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return Typed(text, value, scalar)


def _array(cells: list[str]) -> Any:
    typed = [cell for cell in cells if isinstance(cell, Typed)]
    if typed and len(typed) == len(cells):
        if all(isinstance(cell.native, pa.Scalar) for cell in typed):
            kind = typed[0].native.type
            if pa.types.is_dictionary(kind):
                return pa.array([cell.value for cell in typed], kind)
            return pa.array([cell.native for cell in typed], kind)
        known = [cell for cell in typed if cell.value is not None]
        kinds = {type(cell.value) for cell in known}
        exact = all(str(cell.value).lower() == cell.lower() for cell in known)
        if exact and kinds in ({bool}, {int}, {float}) and all(abs(c.value) < 2**63 for c in known):
            return pa.array([cell.value for cell in typed])
    return pa.array([_text(cell) for cell in cells], pa.string())


def _text(cell: str) -> str | None:
    if isinstance(cell, Typed) and cell.value is None:
        return None
    return cell.encode(errors="backslashreplace").decode()
