"""Cells that hold a list, as JSON and Parquet store it or as programs print it into CSV."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from taskfit.tables.table import Typed, cell_of

_LONGEST_LITERAL = 200_000
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
# An escaped quote starts no string. Trying each as a start would take quadratic time.
_QUOTED_ITEM = re.compile(rf"(?<!\\){_STRING}", re.DOTALL)
# NumPy separates its items by spaces or line breaks alone, and may write np.str_('a').
_ITEM = rf"(?:np\.str_\({_STRING}\)|{_STRING})"
_QUOTED_ITEMS = re.compile(rf"\s*+{_ITEM}(?:(?:\s*+,\s*+|\s++){_ITEM})*+\s*+,?\s*+", re.DOTALL)
_BARE_ITEM = re.compile(rf"\s*+({_STRING}(?=\s*+(?:[,;|]|\Z))|[^,;|]++)", re.DOTALL)
_SPACED_NUMBERS = re.compile(r"[\s\d.-]+")
_BRACKETS = (("[", "]"), ("{", "}"), ("(", ")"), ("c(", ")"), ("list(", ")"))
_EMPTY_LISTS = frozenset(["[]", "{}", "()", "c()", "list()", "set()", "character(0)"])
_ARRAY_REPR = re.compile(r"array\((\[.*\])(?:,\s*dtype=[^)]*)?\)", re.DOTALL)
_TRUE_FROM = 0.5


def structure_in(cell: str) -> list[Any] | dict[Any, Any] | None:
    """Return the list or the object that a cell holds, or spells in JSON or Python."""
    if isinstance(cell, Typed) and isinstance(cell.value, list | dict):
        return cell.value
    text = cell.strip()
    if not text.startswith(("[", "{")):
        return None
    value = _parse_literal(text)
    return value if isinstance(value, list | dict) else None


def items_in(cell: str) -> list[str] | None:
    """Return a cell for each item, if this cell is beyond doubt a list.

    That is a stored list, a list of quoted strings, an object that wraps one list, or an object
    of flags, whose items are the keys that are set.

    >>> items_in("['a' 'b']"), items_in('c("a", "b")'), items_in('{"a": 1.0, "b": 0.0}')
    (['a', 'b'], ['a', 'b'], ['a'])
    >>> items_in("[0, 10]") is None
    True
    """
    if isinstance(cell, Typed) and isinstance(cell.value, list | dict):
        return _items_of(cell.value)
    text = cell.strip()
    if text in _EMPTY_LISTS:
        return []
    inside = _inside_brackets(text)
    if inside is None:
        return None
    if _QUOTED_ITEMS.fullmatch(inside):
        return list(map(_unquote, _QUOTED_ITEM.findall(inside)))
    structure = structure_in(text)
    return _items_of(structure) if isinstance(structure, dict) else None


def bare_items_in(cell: str) -> list[str] | None:
    """Return the items between a cell's brackets, quoted or not. A label may look like that too.

    >>> bare_items_in('{a,"b, c"}'), bare_items_in("[1 0 1]"), bare_items_in("[a] or [b]")
    (['a', 'b, c'], ['1', '0', '1'], None)
    """
    text = cell.strip()
    inside = _inside_brackets(text)
    if inside is None:
        return None
    unquoted = _QUOTED_ITEM.sub("", inside)
    if text[-1] in unquoted:
        return None
    parts = inside.split() if _SPACED_NUMBERS.fullmatch(inside) else _BARE_ITEM.findall(inside)
    return [_bare_item(part.strip()) for part in parts]


def _inside_brackets(text: str) -> str | None:
    if len(text) > _LONGEST_LITERAL:
        return None
    array = _ARRAY_REPR.fullmatch(text)
    if array:
        text = array[1]
    for opening, closing in _BRACKETS:
        if text.startswith(opening) and text.endswith(closing):
            return text[len(opening) : -len(closing)]
    return None


def _items_of(structure: list[Any] | dict[Any, Any]) -> list[str] | None:
    if isinstance(structure, list):
        if any(isinstance(item, list | dict | tuple) for item in structure):
            return None
        return list(map(_cell_of_item, structure))
    values = list(structure.values())
    if len(values) == 1 and isinstance(values[0], list):
        return _items_of(values[0])
    # Parquet gives every row every key, with null where the row had none.
    if not all(value is None or isinstance(value, int | float) for value in values):
        return None
    return [str(key) for key, value in structure.items() if (value or 0) >= _TRUE_FROM]


def _cell_of_item(item: Any) -> str:
    return cell_of(item if item is None or isinstance(item, str | int | float) else str(item))


def _bare_item(text: str) -> str:
    if _QUOTED_ITEM.fullmatch(text):
        return _unquote(text)
    number = _parse_literal(text) if _SPACED_NUMBERS.fullmatch(text) else None
    return Typed(text, number) if isinstance(number, int | float) else text


def _unquote(quoted: str) -> str:
    value = _parse_literal(quoted)
    return value if isinstance(value, str) else quoted[1:-1]


def _parse_literal(text: str) -> Any:
    """Return the value that `text` spells in JSON or Python, or None."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    if len(text) > _LONGEST_LITERAL:
        return None
    faults = (ValueError, SyntaxError, TypeError, OverflowError, MemoryError, RecursionError)
    with suppress(*faults), warnings.catch_warnings(action="ignore"):  # Of unknown escapes.
        return ast.literal_eval(text)
    return None
