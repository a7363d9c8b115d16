"""Excel's number formats, and the text of a number or a date that is stored under one."""

import datetime
import math
import re
from typing import Any, NamedTuple

_PLAIN_DIGITS = re.compile(r"(?:#,##)?(0+)(?:\.(0+))?(%?)")
_EXACT_INTEGERS = 1e16
_NUMBERS = (int, float)


class NumberFormat(NamedTuple):
    """A format's code, and its id if it is one of Excel's own.

    Those follow the reader's locale: id 14 is 04/03/2031 in London and 3/4/2031 in New York. So
    they are written back by id.
    """

    code: str
    builtin_id: int | None = None


GENERAL = NumberFormat("General")


def format_value(value: Any, number_format: NumberFormat) -> str:
    """Return a date in ISO form, or a number with the zeros that its format adds, never rounded.

    >>> [format_value(value, NumberFormat("00.0")) for value in (7, 1.25)]
    ['07.0', '1.25']
    """
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value.date() if value.time() == datetime.time() else value)
    if not isinstance(value, _NUMBERS):
        return str(value)
    padded = None if number_format is GENERAL else _with_zeros(value, number_format.code)
    if padded is not None:
        return padded
    if abs(value) < _EXACT_INTEGERS and value == int(value):
        return str(int(value))
    return str(value)


def _with_zeros(value: float, code: str) -> str | None:
    """Return the number under a format such as 000, 0.00 or 0%, unless that would round it."""
    digits = _PLAIN_DIGITS.fullmatch(code)
    if digits is None:
        return None
    whole, decimals, percent = digits.groups("")
    magnitude = abs(value) * 100 if percent else abs(value)
    width = len(f"{whole}.{decimals}") if decimals else len(whole)
    text = f"{magnitude:0{width}.{len(decimals)}f}"
    if not math.isclose(float(text), magnitude, rel_tol=1e-15):
        return None
    sign = "-" if value < 0 else ""
    return sign + text + percent
