"""Tables in JSON and JSON Lines."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

from taskfit.errors import TaskfitError
from taskfit.tables.decoding import TextFile
from taskfit.tables.formats.json_text import Json, is_scalar, items, parse
from taskfit.tables.source import whole
from taskfit.tables.stream import Numbered, Stream
from taskfit.tables.table import Table, Typed, check_width

_ABSENT = Typed("")
"""A key that a row lacks, which is not the same as null."""


def read(file: TextFile, limit: int | None, *, by_line: bool) -> Stream:
    """Either layout is taken under either extension; `by_line` says which one to blame."""
    first, second = (_read_lines, _read_document) if by_line else (_read_document, _read_lines)
    try:
        return first(file, limit)
    except TaskfitError as error:
        try:
            return second(file, limit)
        except TaskfitError:
            raise error from None


def write(table: Stream, file: BinaryIO, *, by_line: bool) -> None:
    names = table.header.unique_columns()
    file.write(b"" if by_line else b"[\n")
    for number, row in enumerate(table.rows(), start=1):
        cells = zip(names, row, strict=True)
        record = _dump({name: _value(cell) for name, cell in cells if cell is not _ABSENT})
        end = "\n" if by_line or number == table.count else ",\n"
        # Half of a surrogate pair comes out as its JSON escape.
        file.write((record + end).encode(errors="backslashreplace"))
    file.write(b"" if by_line else b"]\n")


def _read_lines(file: TextFile, limit: int | None) -> Stream:
    def records() -> Iterator[tuple[int, Any]]:
        lines = ((n, line) for n, line in enumerate(file.lines(), start=1) if line.strip())
        return ((n, parse(file.source, line.rstrip(), n)) for n, line in islice(lines, limit))

    return _table(file.source, records, "line")


def _read_document(file: TextFile, limit: int | None) -> Stream:
    """A list streams. An object does not say where its rows are until it is read whole."""
    if file.head.open().read().lstrip("\ufeff \t\r\n").startswith("["):
        return _table(file.source, lambda: enumerate(islice(items(file), limit), start=1), "item")
    document = parse(file.source, whole(file.data).decode(file.encoding), 1)
    if not isinstance(document, dict):
        raise _no_table(file.source)
    records = _records(file.source, document)
    return _table(file.source, lambda: enumerate(records, start=1), "item")


def _records(source: str, document: dict[str, Any]) -> list[Any]:
    """The rows of an object: one list among other keys, or columns as pandas writes them."""
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list)]
    if all(map(is_scalar, values)):
        return [document]
    if len(lists) == 1:
        return lists[0]
    columns = [dict(enumerate(v)) if isinstance(v, list) else v for v in values]
    if all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns) and all(
        str(key).isdigit() and is_scalar(cell) for c in columns for key, cell in c.items()
    ):
        return [dict(zip(document, (c[key] for c in columns), strict=True)) for key in columns[0]]
    raise _no_table(source)


def _no_table(source: str) -> TaskfitError:
    return TaskfitError(f'{source} holds no table. Give a list of objects: [{{"text": ...}}, ...].')


def _table(source: str, records: Callable[[], Iterable[tuple[int, Any]]], unit: str) -> Stream:
    names: dict[str, None] = {}
    count, has_header = 0, False
    for line, record in records():
        if isinstance(record, list):
            raise TaskfitError(
                f'{source}, {unit} {line}: a row is a list. Give an object: {{"text": ...}}.'
            )
        names |= dict.fromkeys(_as_object(record))
        count, has_header = count + 1, has_header or isinstance(record, dict)
        check_width(source, count, len(names))
    columns = list(names) or ["text"]

    def numbered() -> Iterator[Numbered]:
        for line, record in records():
            row = _as_object(record)
            yield line, [_cell(row[name]) if name in row else _ABSENT for name in columns]

    return Stream(Table(source, columns, [], (), unit, has_header), count, numbered)


def _as_object(record: Any) -> dict[str, Any]:
    return record if isinstance(record, dict) else {"text": record}


def _cell(value: Any) -> str:
    if type(value) is str:
        return value
    text = Json(_dump(value))
    if text in ("null", "NaN"):
        return Typed("", None, text)
    try:
        return Typed(text, json.loads(text), text)
    except ValueError:  # An integer of thousands of digits.
        return Typed(text, str(text), text)


def _value(cell: str) -> Any:
    if not isinstance(cell, Typed):
        return cell
    if isinstance(cell.native, Json):
        return cell.native
    value = cell.value
    if value is None or isinstance(value, bool | list | dict):
        return value
    plain = isinstance(value, int | float) and math.isfinite(value) and str(value) == cell
    return value if plain else str(cell)


def _dump(value: Any) -> str:
    if isinstance(value, Json):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_dump(str(k))}: {_dump(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_dump, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
