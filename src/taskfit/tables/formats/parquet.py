"""Parquet. Columns that pass through keep their Arrow types."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from taskfit.errors import TaskfitError, first_line
from taskfit.tables.source import Source
from taskfit.tables.stream import Numbered, Stream
from taskfit.tables.table import Table, Typed, check_unpacked_size

_BATCH_ROWS = 64
"""Few, so that one huge value, repeated through a dictionary, is noticed before it fills memory."""
_GROUP_ROWS = 16_384
_NUMBERS = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def read(source: Source) -> Stream:
    with _opened(source) as file:
        layout, names = file.metadata, file.schema_arrow.names
        sizes = [layout.row_group(n).total_byte_size for n in range(layout.num_row_groups)]
        check_unpacked_size(source.name, sum(sizes) if source.held else max(sizes, default=0))

    def numbered() -> Iterator[Numbered]:
        size = line = 0
        with _opened(source) as file:
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                columns = [[_cell(scalar) for scalar in column] for column in batch.columns]
                size = size * source.held + sum(len(cell) for column in columns for cell in column)
                check_unpacked_size(source.name, size)
                yield from enumerate(map(list, zip(*columns, strict=True)), start=line + 1)
                line += batch.num_rows

    return Stream(Table(source.name, names, [], (), "row"), layout.num_rows, numbered)


def write(table: Stream, file: BinaryIO) -> None:
    names = table.header.unique_columns()
    found: list[set[Any]] = [set() for _ in names]
    for row in table.rows():
        for kinds, cell in zip(found, row, strict=True):
            kinds.add(_kind(cell))
    types = [next(iter(k)) if len(k := kinds - {None}) == 1 else pa.string() for kinds in found]
    schema = pa.schema(zip(names, types, strict=True))
    with pq.ParquetWriter(file, schema) as writer:
        for part in table.parts(_GROUP_ROWS):
            columns = map(_array, zip(*part.rows, strict=True), types)
            writer.write_table(pa.table(list(columns), schema=schema))


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    try:
        with source.open() as data:
            yield pq.ParquetFile(data, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise TaskfitError(
            f"{source.name} is not a readable Parquet file ({first_line(error)}). Export it again."
        ) from error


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


def _kind(cell: str) -> Any:
    """The Arrow type that holds the cell exactly; None for a null, which suits any."""
    if not isinstance(cell, Typed):
        return pa.string()
    if isinstance(cell.native, pa.Scalar):
        return cell.native.type
    if cell.value is None:
        return None
    kind = _NUMBERS.get(type(cell.value))
    exact = kind is not None and str(cell.value).lower() == cell.lower() and abs(cell.value) < 2**63
    return kind if exact else pa.string()


def _array(cells: tuple[Any, ...], kind: Any) -> Any:
    if kind == pa.string():
        return pa.array([_text(cell) for cell in cells], kind)
    native = all(isinstance(cell.native, pa.Scalar) for cell in cells)
    as_stored = native and not pa.types.is_dictionary(kind)
    return pa.array([cell.native if as_stored else cell.value for cell in cells], kind)


def _text(cell: str) -> str | None:
    if isinstance(cell, Typed) and cell.value is None:
        return None
    return cell.encode(errors="backslashreplace").decode()
