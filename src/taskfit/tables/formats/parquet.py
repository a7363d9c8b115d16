"""Parquet. Columns that pass through keep their Arrow data, and the file its metadata."""

import datetime
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from taskfit.errors import TaskfitError, first_line
from taskfit.storage.sizes import check_unpacked_size
from taskfit.storage.source import Source
from taskfit.tables.formats.number_formats import NumberFormat
from taskfit.tables.nested import NestedRows
from taskfit.tables.table import Numbered, Stream, Table, Typed

_BATCH_ROWS = 64
"""Few, so that one huge value, repeated through a dictionary, is noticed before it fills memory."""
_GROUP_ROWS = 16_384
_DECIMAL_DIGITS = 38
_ZERO_PADDED = re.compile(r"-?0\d")


class _Origin(NamedTuple):
    """Where in its Arrow array a cell came from."""

    array: Any
    position: int


def read(source: Source) -> Stream:
    """Return the table in a Parquet file."""
    is_held = source.limit is not None
    with _opened(source) as file:
        schema = file.schema_arrow
        layout = file.metadata
    sizes = [layout.row_group(group).total_byte_size for group in range(layout.num_row_groups)]
    check_unpacked_size(source.name, sum(sizes) if is_held else max(sizes, default=0))

    def numbered() -> Iterator[Numbered]:
        line = 0
        size_in_memory = 0
        with _opened(source) as file:
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                columns = list(map(_cells_of, batch.columns))
                if not is_held:
                    size_in_memory = 0
                size_in_memory += sum(sum(map(len, cells)) for cells in columns)
                check_unpacked_size(source.name, size_in_memory)
                for row in zip(*columns, strict=True):
                    line += 1
                    yield line, list(row)

    header = Table(source.name, schema.names, rows=[], lines=(), unit="row", native=schema)
    return Stream(header, layout.num_rows, numbered)


def write(table: Stream, file: BinaryIO) -> None:
    """Write a table, with each column in the one type that holds all its cells, or as text."""
    schema = _schema_of(table)
    with pq.ParquetWriter(file, schema) as writer:
        for part in table.parts(_GROUP_ROWS):
            arrays = []
            for column, arrow_type in enumerate(schema.types):
                arrays.append(_array_of(part.column(column), arrow_type))
            writer.write_table(pa.table(arrays, schema=schema))


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    try:
        with source.open() as data:
            yield pq.ParquetFile(data, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise TaskfitError(
            f"{source.name} is not a readable Parquet file ({first_line(error)}). Export it again."
        ) from error


def _cells_of(array: Any) -> list[str]:
    try:
        values = array.to_pylist()
    except (ValueError, OverflowError):  # Times that Python's datetime cannot hold.
        values = array.cast(pa.string()).to_pylist()
    if array.type == pa.string() and not array.null_count:
        return list(values)
    cells: list[str] = []
    for position, value in enumerate(values):
        cells.append(Typed(_text_of(value), value, _Origin(array, position)))
    return cells


def _text_of(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Decimal):
        return format(value, "f")
    return str(value)


@dataclass
class _ColumnTypes:
    """The types of the cells in a column. The digits are those of its longest numbers."""

    types: set[Any] = field(default_factory=set)
    whole_digits: int = 0
    decimal_places: int = 0
    nested: dict[str, "_ColumnTypes"] = field(default_factory=dict)

    def add(self, cell: str) -> None:
        if isinstance(cell, NestedRows):
            for position, name in enumerate(cell.native.columns):
                column = self.nested.setdefault(name, _ColumnTypes())
                for inner in cell.native.column(position):
                    column.add(inner)
        elif not isinstance(cell, Typed):
            self.types.add(str)
        elif isinstance(cell.native, _Origin):
            self.types.add(cell.native.array.type)
        elif cell.value is not None:
            python_type = _python_type_of(cell)
            self.types.add(python_type)
            if python_type in (int, Decimal):
                whole, _, decimals = format(Decimal(cell.value), "f").lstrip("-").partition(".")
                self.whole_digits = max(self.whole_digits, len(whole))
                self.decimal_places = max(self.decimal_places, len(decimals))

    def common_type(self) -> Any:
        types = self.types
        if self.nested:
            return pa.list_(pa.struct({n: each.common_type() for n, each in self.nested.items()}))
        if len(types) == 1 and isinstance(next(iter(types)), pa.DataType):
            return next(iter(types))
        if types == {bool}:
            return pa.bool_()
        if types == {int}:
            return pa.int64()
        if types == {datetime.date}:
            return pa.date32()
        if datetime.datetime in types and types <= {datetime.date, datetime.datetime}:
            return pa.timestamp("us")
        if float in types and types <= {int, float, Decimal} and self.whole_digits <= 15:
            return pa.float64()
        digits = self.whole_digits + self.decimal_places
        if Decimal in types and types <= {int, Decimal} and digits <= _DECIMAL_DIGITS:
            return pa.decimal128(_DECIMAL_DIGITS, self.decimal_places)
        return pa.string()


def _python_type_of(cell: Typed) -> type:
    """Return the type that holds the cell without loss. That is `str` for a code such as 007."""
    value = cell.value
    if isinstance(value, bool):
        return bool
    if isinstance(value, datetime.datetime):
        if value.tzinfo is not None:
            return str
        # Excel stores a day as its midnight.
        return datetime.date if cell == str(value.date()) else datetime.datetime
    if isinstance(value, datetime.date):
        return datetime.date
    if isinstance(value, Decimal):
        return Decimal if value.is_finite() else str
    if not isinstance(value, int | float) or not abs(value) < 2**63:
        return str
    if isinstance(cell.native, NumberFormat):
        return str if _ZERO_PADDED.match(cell) else type(value)
    return type(value) if str(value) == cell else str


def _schema_of(table: Stream) -> Any:
    names = table.header.unique_columns()
    columns = [_ColumnTypes() for _ in names]
    for row in table.rows():
        for column, cell in zip(columns, row, strict=True):
            column.add(cell)
    original = table.header.native if isinstance(table.header.native, pa.Schema) else pa.schema([])
    original_fields = {original_field.name: original_field for original_field in original}
    fields = []
    for name, column in zip(names, columns, strict=True):
        arrow_type = column.common_type()
        original_field = original_fields.get(name)
        if original_field is not None and (not column.types or original_field.type == arrow_type):
            fields.append(original_field)
        else:
            fields.append(pa.field(name, arrow_type))
    return pa.schema(fields, metadata=original.metadata)


def _array_of(cells: Sequence[str], arrow_type: Any) -> Any:
    if arrow_type == pa.string():
        return pa.array(list(map(_string_of, cells)), arrow_type)
    typed_cells = [cell for cell in cells if isinstance(cell, Typed)]
    if any(isinstance(cell.native, _Origin) for cell in typed_cells):
        return _original_slices(typed_cells, arrow_type)
    return pa.array([_converted(cell.value, arrow_type) for cell in typed_cells], arrow_type)


def _original_slices(cells: Sequence[Typed], arrow_type: Any) -> Any:
    """Return the cells as slices of the arrays that they came from, which suits every type."""
    slices = []
    start = 0
    while start < len(cells):
        origin = cells[start].native
        length = 1
        if isinstance(origin, _Origin):
            while start + length < len(cells) and _follows(cells[start + length], origin, length):
                length += 1
            slices.append(origin.array.slice(origin.position, length))
        else:
            slices.append(pa.nulls(1, arrow_type))
        start += length
    return pa.chunked_array(slices, arrow_type)


def _follows(cell: Typed, origin: _Origin, distance: int) -> bool:
    other = cell.native
    return (
        isinstance(other, _Origin)
        and other.array is origin.array
        and other.position == origin.position + distance
    )


def _converted(value: Any, arrow_type: Any) -> Any:
    """Return a value as the wider type of its column, which pyarrow does not always do itself."""
    if value is None:
        return None
    if pa.types.is_list(arrow_type):
        inner = arrow_type.value_type
        return [{key: _converted(row[key], inner[key].type) for key in row} for row in value]
    if arrow_type == pa.string():
        return str(value)
    if pa.types.is_floating(arrow_type):
        return float(value)
    if pa.types.is_timestamp(arrow_type) and not isinstance(value, datetime.datetime):
        return datetime.datetime.combine(value, datetime.time())
    return value


def _string_of(cell: str) -> str | None:
    if isinstance(cell, Typed) and cell.value is None:
        return None
    return cell.encode(errors="backslashreplace").decode()
