"""Parsing JSON, whole or an item at a time. Numbers keep their spelling: 1.10 is not 1.1."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.tables.decoding import TextFile

_BLOCK = 1 << 18
_SPACE = re.compile("[ \t\r\n\ufeff]*")


class Json(str):
    """A value's own JSON text."""


class _RepeatedKey(Exception):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return record


_DECODER = json.JSONDecoder(
    parse_int=Json, parse_float=Json, parse_constant=Json, object_pairs_hook=_unique, strict=False
)


def is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def parse(source: str, text: str, line: int) -> Any:
    """`line` is the one that `text` starts on."""
    with _worded(source, line):
        return _shallow(_DECODER.decode(text.removeprefix("\ufeff")), limits.JSON_DEPTH)


def items(file: TextFile) -> Iterator[Any]:
    """Those of a file that starts with `[`, without holding the list."""
    with file.open() as stream:
        text, at, line = "", 0, 1
        marks, value_next = "[", False  # What may come.
        while True:
            more = stream.read(max(_BLOCK, len(text) - at))
            line += text.count("\n", 0, at)
            text, at = text[at:] + more, 0
            last = not more or len(text) > 2 * limits.LINE_CHARACTERS
            with _worded(file.source, line):
                while (at := _skip(text, at)) < len(text):
                    if text[at] in marks:
                        marks, value_next, at = "]" * (text[at] == "["), text[at] != "]", at + 1
                    elif not value_next:
                        raise json.JSONDecodeError("Expecting ',' or the end", text, at)
                    elif found := _value(text, at, last):
                        yield _shallow(found[0], limits.JSON_DEPTH - 1)
                        marks, value_next, at = ",]", False, found[1]
                    else:
                        break
                if not more and (marks or value_next):
                    raise json.JSONDecodeError("The list is not closed", text, at)
            if not more:
                return


def _skip(text: str, at: int) -> int:
    return found.end() if (found := _SPACE.match(text, at)) else at


def _value(text: str, at: int, last: bool) -> tuple[Any, int] | None:
    """With where it ends. None if it may go on in the next block, as `1.` does."""
    try:
        value, end = _DECODER.raw_decode(text, at)
    except json.JSONDecodeError:
        if last:
            raise
        return None
    return (value, end) if last or end + 2 < len(text) else None


def _shallow(document: Any, depth: int) -> Any:
    level = [document]
    for _ in range(depth + 1):
        nested = [value for value in level if not is_scalar(value)]
        if not nested:
            return document
        level = [item for v in nested for item in (v.values() if isinstance(v, dict) else v)]
    raise RecursionError


@contextmanager
def _worded(source: str, line: int) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise TaskfitError(
            f"{source}, line {line + error.lineno - 1}: not valid JSON ({error.msg}, column "
            f"{error.colno}). Mend that line."
        ) from None
    except _RepeatedKey as error:
        raise TaskfitError(
            f"{source}, from line {line}: the key {error.args[0]!r} is repeated. Keep one."
        ) from None
    except RecursionError:
        raise TaskfitError(
            f"{source}, from line {line}: the nesting is deeper than the limit of "
            f"{limits.JSON_DEPTH} levels. Flatten the rows."
        ) from None
