"""JSON and JSON Lines. Numbers keep their spelling: 1.10 is not rewritten as 1.1."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, BinaryIO

from taskfit import limits
from taskfit.data.decoding import TextFile
from taskfit.data.table import Table, Typed, check_cell_count
from taskfit.errors import TaskfitError


class _Json(str):
    """A value's own JSON text."""


_ABSENT = Typed("")
"""A key that a row lacks, which is not the same as null."""


def read(file: TextFile, *, by_line: bool) -> Table:
    """Either layout is taken under either extension; `by_line` says which one to blame."""
    first, second = (_read_lines, _read_whole) if by_line else (_read_whole, _read_lines)
    try:
        return first(file)
    except TaskfitError as error:
        try:
            return second(file)
        except TaskfitError:
            raise error from None


def write(table: Table, file: BinaryIO, *, by_line: bool) -> None:
    names = table.unique_columns()
    file.write(b"" if by_line else b"[\n")
    for number, row in enumerate(table.rows, start=1):
        cells = zip(names, row, strict=True)
        record = _dump({name: _value(cell) for name, cell in cells if cell is not _ABSENT})
        end = "\n" if by_line or number == len(table.rows) else ",\n"
        # Half of a surrogate pair comes out as its JSON escape.
        file.write((record + end).encode(errors="backslashreplace"))
    file.write(b"" if by_line else b"]\n")


def _read_lines(file: TextFile) -> Table:
    lines = {number: line for number, line in enumerate(file.open(), start=1) if line.strip()}
    records = [_parse(file.source, line.rstrip(), number) for number, line in lines.items()]
    return _table(file.source, records, list(lines), "line")


def _read_whole(file: TextFile) -> Table:
    document = _parse(file.source, file.open().read(), 1)
    records = _records(file.source, document) if isinstance(document, dict) else document
    if not isinstance(records, list):
        raise _no_table(file.source)
    return _table(file.source, records, range(1, len(records) + 1), "item")


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def _records(source: str, document: dict[str, Any]) -> list[Any]:
    """The rows of an object: one list among other keys, or columns as pandas writes them."""
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list)]
    if all(map(_is_scalar, values)):
        return [document]
    if len(lists) == 1:
        return lists[0]
    columns = [dict(enumerate(v)) if isinstance(v, list) else v for v in values]
    if all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns) and all(
        str(key).isdigit() and _is_scalar(cell) for c in columns for key, cell in c.items()
    ):
        return [dict(zip(document, (c[key] for c in columns), strict=True)) for key in columns[0]]
    raise _no_table(source)


def _no_table(source: str) -> TaskfitError:
    return TaskfitError(f'{source} holds no table. Give a list of objects: [{{"text": ...}}, ...].')


def _table(source: str, records: list[Any], lines: Sequence[int], unit: str) -> Table:
    for line, record in zip(lines, records, strict=True):
        if isinstance(record, list):
            raise TaskfitError(
                f'{source}, {unit} {line}: a row is a list. Give an object: {{"text": ...}}.'
            )
    has_header = any(isinstance(record, dict) for record in records)
    objects = [record if isinstance(record, dict) else {"text": record} for record in records]
    columns = list(dict.fromkeys(name for record in objects for name in record)) or ["text"]
    check_cell_count(source, len(objects), len(columns))
    rows = [[_cell(row[name]) if name in row else _ABSENT for name in columns] for row in objects]
    return Table(source, columns, rows, lines, unit, has_header)


def _parse(source: str, text: str, line: int) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise TaskfitError(
                f"{source}, from line {line}: the key {key!r} is repeated. Keep one."
            )
        return record

    try:
        document = json.loads(
            text.removeprefix("\ufeff"),
            parse_int=_Json,
            parse_float=_Json,
            parse_constant=_Json,
            object_pairs_hook=unique,
            strict=False,
        )
        _check_depth(document)
    except json.JSONDecodeError as error:
        raise TaskfitError(
            f"{source}, line {line + error.lineno - 1}: not valid JSON ({error.msg}, column "
            f"{error.colno}). Mend that line."
        ) from None
    except RecursionError:
        raise TaskfitError(
            f"{source}, from line {line}: the nesting is deeper than the limit of "
            f"{limits.JSON_DEPTH} levels. Flatten the rows."
        ) from None
    return document


def _check_depth(document: Any) -> None:
    level = [document]
    for _ in range(limits.JSON_DEPTH + 1):
        nested = [value for value in level if not _is_scalar(value)]
        if not nested:
            return
        level = [item for v in nested for item in (v.values() if isinstance(v, dict) else v)]
    raise RecursionError


def _cell(value: Any) -> str:
    if type(value) is str:
        return value
    text = _Json(_dump(value))
    if text in ("null", "NaN"):
        return Typed("", None, text)
    try:
        return Typed(text, json.loads(text), text)
    except ValueError:  # An integer of thousands of digits.
        return Typed(text, str(text), text)


def _value(cell: str) -> Any:
    if not isinstance(cell, Typed):
        return cell
    if isinstance(cell.native, _Json):
        return cell.native
    value = cell.value
    if value is None or isinstance(value, bool | list | dict):
        return value
    plain = isinstance(value, int | float) and math.isfinite(value) and str(value) == cell
    return value if plain else str(cell)


def _dump(value: Any) -> str:
    if isinstance(value, _Json):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_dump(str(k))}: {_dump(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_dump, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
