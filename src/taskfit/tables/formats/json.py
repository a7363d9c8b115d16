"""Tables in JSON and JSON Lines. Numbers keep their spelling: 1.10 is not 1.1."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any, BinaryIO, final

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.storage.decoding import TextFile
from taskfit.storage.sizes import check_size, too_many
from taskfit.tables.nested import NestedRows
from taskfit.tables.table import Numbered, Stream, Table, Typed

_Records = Callable[[], Iterable[tuple[int, Any]]]
_MISSING_KEY = Typed("")
"""The cell for a key that a row lacks, which is not the same as null."""


@final
class JsonText(str):
    """A value's own JSON text."""

    __slots__ = ()


class _Malformed(TaskfitError):
    """A fault that the file might not have in the other layout."""


class _RepeatedKey(Exception):
    pass


def read(file: TextFile, limit: int | None, *, by_line: bool) -> Stream:
    """Return the table in either layout. If it is in neither, `by_line` says which to blame."""
    size_limit = file.data.limit
    # One call may parse the whole file, so its size must be known beforehand.
    if size_limit is not None and file.data.has_more_than(size_limit.cells, ","):
        raise too_many(file.source, "cells (counted by their commas)", size_limit.cells)
    expected, other = (_read_lines, _read_document) if by_line else (_read_document, _read_lines)
    try:
        return expected(file, limit)
    except _Malformed as error:
        try:
            return other(file, limit)
        except _Malformed:
            raise TaskfitError(str(error)) from None


def write(table: Stream, file: BinaryIO, *, by_line: bool) -> None:
    """Write an object for each row, on a line of its own or as the items of a list."""
    names = table.header.unique_columns()
    if not by_line:
        file.write(b"[\n")
    for number, row in enumerate(table.rows(), start=1):
        record = {}
        for name, cell in zip(names, row, strict=True):
            if cell is not _MISSING_KEY:
                record[name] = _value_of(cell)
        end = "\n" if by_line or number == table.count else ",\n"
        # Half of a surrogate pair comes out as its JSON escape.
        file.write((_dump(record) + end).encode(errors="backslashreplace"))
    if not by_line:
        file.write(b"]\n")


def cell_of_json(value: Any) -> str:
    """Return the cell for a parsed JSON value."""
    if type(value) is str:
        return value
    if isinstance(value, JsonText):
        return _cell_of_number(value)
    return _cell_of_text(JsonText(_dump(value)))


def _cell_of_text(text: JsonText) -> str:
    if text in ("null", "NaN"):
        return Typed("", None, text)
    try:
        return Typed(text, json.loads(text), text)
    except ValueError:  # An integer of thousands of digits.
        return Typed(text, str(text), text)


# Numbers repeat, and sharing their objects saves most of a table's time and memory.
_cell_of_number = lru_cache(maxsize=1024)(_cell_of_text)
_number_text = lru_cache(maxsize=1024)(JsonText)


def _read_lines(file: TextFile, limit: int | None) -> Stream:
    def filled_lines() -> Iterator[tuple[int, str]]:
        for number, line in enumerate(file.lines(), start=1):
            if not line.isspace():
                yield number, line.rstrip()

    def records() -> Iterator[tuple[int, Any]]:
        for number, line in islice(filled_lines(), limit):
            yield number, _parse(file.source, line, line=number)

    size_limit = file.data.limit
    if size_limit is not None and next(iter(records()), None) is not None:
        # Counting lines is far quicker than parsing them.
        rows = sum(1 for _ in islice(filled_lines(), size_limit.rows + 1))
        check_size(file.source, size_limit, rows=rows, columns=1)
    return _stream_of(file, records, unit="line")


def _read_document(file: TextFile, limit: int | None) -> Stream:
    if _starts_with_two_lines_of_values(file):
        return _read_lines(file, limit)
    if file.data.limit is None:
        file.data.check_unpacked_size()
    elif file.data.has_more_than(limits.JSON_OBJECTS, "{["):
        raise too_many(file.source, "objects and lists", limits.JSON_OBJECTS)
    document = _parse(file.source, file.read(), line=1)
    if isinstance(document, dict):
        document = _rows_of_object(document)
    if not isinstance(document, list):
        raise _Malformed(
            f'{file.source} holds no table. Give a list of objects: [{{"text": ...}}, ...].'
        )
    records = document[:limit]
    check_size(file.source, file.data.limit, rows=len(records), columns=1)
    return _stream_of(file, lambda: enumerate(records, start=1), unit="item")


def _starts_with_two_lines_of_values(file: TextFile) -> bool:
    """Return whether the file is JSON Lines, without reading all of it."""
    first_line, _, rest = file.head.partition("\n")
    if not rest.strip():
        return False
    try:
        _parse(file.source, first_line, line=1)
    except _Malformed:
        return False
    return True


def _rows_of_object(document: dict[str, Any]) -> list[Any] | None:
    """Return the rows in an object: itself, its one list, or columns as pandas writes them."""
    values = list(document.values())
    if all(map(_is_scalar, values)):
        return [document]
    lists = [value for value in values if isinstance(value, list)]
    if len(lists) == 1:
        return lists[0]
    columns = [dict(enumerate(value)) if isinstance(value, list) else value for value in values]
    for column in columns:
        if not isinstance(column, dict) or column.keys() != columns[0].keys():
            return None
        if not all(str(key).isdigit() and _is_scalar(cell) for key, cell in column.items()):
            return None
    rows = []
    for key in columns[0]:
        rows.append({name: column[key] for name, column in zip(document, columns, strict=True)})
    return rows


def _stream_of(file: TextFile, records: _Records, unit: str) -> Stream:
    names: dict[str, None] = {}
    count = 0
    has_header = False
    for line, record in records():
        if isinstance(record, list):
            raise _Malformed(
                f'{file.source}, {unit} {line}: a row is a list. Give an object: {{"text": ...}}.'
            )
        names.update(dict.fromkeys(_as_object(record)))
        has_header = has_header or isinstance(record, dict)
        count += 1
        check_size(file.source, file.data.limit, rows=count, columns=len(names))
    columns = list(names) or ["text"]

    def numbered() -> Iterator[Numbered]:
        for line, record in records():
            row = _as_object(record)
            cells = [cell_of_json(row[name]) if name in row else _MISSING_KEY for name in columns]
            yield line, cells

    header = Table(file.source, columns, rows=[], lines=(), unit=unit, has_header=has_header)
    return Stream(header, count, numbered)


def _as_object(record: Any) -> dict[str, Any]:
    return record if isinstance(record, dict) else {"text": record}


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def _object_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise _RepeatedKey(key)
    return record


_DECODER = json.JSONDecoder(
    parse_int=_number_text,
    parse_float=_number_text,
    parse_constant=JsonText,
    object_pairs_hook=_object_without_repeats,
    strict=False,
)


def _parse(source: str, text: str, *, line: int) -> Any:
    """Return the value in `text`, which starts on `line` of the file."""
    try:
        value = _DECODER.decode(text.removeprefix("\ufeff"))  # Joined files repeat their BOM.
        _check_depth(value)
    except json.JSONDecodeError as error:
        raise _Malformed(
            f"{source}, line {line + error.lineno - 1}: not valid JSON ({error.msg}, column "
            f"{error.colno}). Mend that line."
        ) from None
    except _RepeatedKey as error:
        raise _Malformed(
            f"{source}, from line {line}: the key {error.args[0]!r} is repeated. Keep one."
        ) from None
    except RecursionError:
        raise _Malformed(
            f"{source}, from line {line}: the nesting is deeper than the limit of "
            f"{limits.JSON_DEPTH} levels. Flatten the rows."
        ) from None
    return value


def _check_depth(document: Any) -> None:
    level = [document]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = [value for value in level if isinstance(value, (list, dict))]
        if not containers:
            return
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    raise RecursionError


def _value_of(cell: str) -> Any:
    """Return what to write for a cell: a number only if it would be spelled as the cell is."""
    if not isinstance(cell, Typed):
        return cell
    if isinstance(cell.native, JsonText):
        return cell.native
    if isinstance(cell, NestedRows):
        inner = cell.native
        return [dict(zip(inner.columns, map(_value_of, row), strict=True)) for row in inner.rows]
    value = cell.value
    if value is None or isinstance(value, bool | list | dict):
        return value
    if isinstance(value, Decimal) and value.is_finite():
        return JsonText(cell)
    if isinstance(value, int | float) and abs(value) < math.inf and str(value) == cell:
        return value
    return str(cell)


def _dump(value: Any) -> str:
    """Return a value's JSON, with each number as it was spelled, which `json.dumps` cannot do."""
    if isinstance(value, JsonText):
        return value
    if isinstance(value, dict):
        pairs = [f"{_dump(str(key))}: {_dump(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_dump, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
