"""Typed values: which spans can be a date, an amount and so on, and what they stand for.

A result depends on the text alone: never on today's date, the time zone or the locale.
"""

import datetime
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parseaddr
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.text.fields import VALUE_TYPES
from taskfit.values.figure_spans import find_whole_figure
from taskfit.values.numbers import read_figure

if TYPE_CHECKING:
    from dateparser.date import DateDataParser

_LONGEST_VALUE = 60
_LONGEST_ADDRESS = 2_000
_CACHED_TEXTS = 20_000
_PHONE_DIGITS = range(7, 16)
_MOST_NATIONAL_DIGITS = 12
_PHONE_PUNCTUATION = str.maketrans("", "", " ()-./\u2010\u2011\u2013")
# Stand-ins for today. They differ in every part and in their weekday; 29 February is in both years.
_REFERENCE_DAYS = (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 7, 15))
# dateparser reads the two-digit years 30 to 68 as these, though a date of birth means 19xx.
_DOUBTFUL_YEARS = range(2030, 2069)
_TIME = re.compile(
    r"(\d{1,2}(:\d\d){1,2}(\.\d+)?|\d{1,2}(\.\d\d)? ?[ap]\.?m\b)"
    r"( ?(GMT|UTC)?[+-]\d\d?:?(\d\d)?\b)?",
    re.IGNORECASE,
)
_MAY_START_WITH_YEAR = re.compile(r"\d\d-\d\d-\d\d\b")
# dateparser changes its shared settings while it parses.
_DATEPARSER_LOCK = threading.Lock()


@dataclass(frozen=True)
class Parsed:
    """What a text stands for. Where that cannot be told, `value` is None and `note` says why."""

    value: datetime.date | int | float | str | None
    currency: str | None = None
    note: str | None = None


def is_candidate(value_type: str, text: str) -> bool:
    """Return whether a span can be a value of this type, even an ambiguous or incomplete one.

    >>> is_candidate("date", "next Friday"), is_candidate("date", "$12.50")
    (True, False)
    """
    _check_type(value_type)
    if value_type == "text":
        return bool(text.strip())
    if value_type == "date":
        return len(text) <= _LONGEST_VALUE and _is_date(text)
    return _parse(value_type, text) is not None


def parse_value(value_type: str, text: str) -> Parsed:
    """Return the date, the number or the normalised string that a span stands for.

    >>> parse_value("amount", "1.250,50 €")
    Parsed(value=1250.5, currency='€', note=None)
    >>> parse_value("date", "03/04/2026").note
    'ambiguous: 2026-04-03 or 2026-03-04'
    """
    _check_type(value_type)
    if value_type == "text":
        return Parsed(" ".join(text.split()) or None)
    return _parse(value_type, text) or Parsed(None, note=f"not a valid {value_type}")


def whole_span(value_type: str, text: str, start: int, end: int) -> tuple[int, int]:
    """Return a span with all that belongs to its value, such as a figure's sign and its scale.

    >>> whole_span("amount", "Total: ($45.00)", 8, 14)
    (7, 15)
    """
    if value_type not in ("amount", "number"):
        return start, end
    return find_whole_figure(text, start, end, money=value_type == "amount")[:2]


def parse_span(value_type: str, text: str, start: int, end: int) -> Parsed:
    """Return what `text[start:end]` stands for where it is. The span is a `whole_span`.

    >>> parse_span("amount", "Lamp ($45.00)", 5, 13).note
    'ambiguous: it may be negative'
    """
    parsed = parse_value(value_type, text[start:end])
    if value_type not in ("amount", "number") or parsed.value is None:
        return parsed
    if find_whole_figure(text, start, end, money=value_type == "amount").is_sign_doubtful:
        return Parsed(None, parsed.currency, "ambiguous: it may be negative")
    return parsed


def _check_type(value_type: str) -> None:
    if value_type not in VALUE_TYPES:
        raise TaskfitError(
            f"{brief(value_type)} is not a type of value.{suggestion(value_type, VALUE_TYPES)} "
            f"Use one of {listing(VALUE_TYPES)}."
        )


@lru_cache(_CACHED_TEXTS)
def _parse(value_type: str, text: str) -> Parsed | None:
    """Return None where the text is not of this type at all."""
    longest = _LONGEST_ADDRESS if value_type in ("email", "url") else _LONGEST_VALUE
    if not text.strip() or len(text) > longest:
        return None
    return _PARSERS[value_type](text.strip())


def _parse_number(text: str) -> Parsed | None:
    figure = read_figure(text, money=False)
    return None if figure is None else Parsed(figure.value, note=figure.note)


def _parse_amount(text: str) -> Parsed | None:
    figure = read_figure(text, money=True)
    return None if figure is None else Parsed(figure.value, figure.currency, figure.note)


@cache
def _load_date_parser(today: datetime.datetime, order: str, complete: bool) -> "DateDataParser":
    from dateparser.date import DateDataParser

    settings = {
        "PARSERS": ["absolute-time"] if complete else ["absolute-time", "relative-time"],
        "STRICT_PARSING": complete,
        "DATE_ORDER": order,
        "RELATIVE_BASE": today,
    }
    return DateDataParser(languages=["en"], settings=settings)


def _read_date(
    text: str,
    *,
    today: datetime.datetime = _REFERENCE_DAYS[0],
    order: str = "DMY",
    complete: bool = False,
) -> datetime.date | None:
    """Return dateparser's reading. With `complete`, only if day, month and year are all given."""
    with _DATEPARSER_LOCK:
        parser = _load_date_parser(today, order, complete)
        try:
            moment: datetime.datetime | None = parser.get_date_data(text).date_obj
        except (ValueError, OverflowError):
            return None
    return None if moment is None else moment.date()


@lru_cache(_CACHED_TEXTS)
def _is_date(text: str) -> bool:
    text = " ".join(text.split())
    if text.isdecimal():
        return len(text) == 4 and text.startswith(("19", "20"))
    # dateparser takes "a" and "$12" for months, and "12.50" for a time.
    if len(text) < 3 or read_figure(text, money=True) is not None:
        return False
    day = _read_date(text)
    if day is None:
        return False
    first, second = _REFERENCE_DAYS
    follows_today = day == first.date() and _read_date(text, today=second) == second.date()
    is_time_of_day = follows_today and not any(word in text.lower() for word in ("day", "night"))
    return not is_time_of_day


def _parse_date(text: str) -> Parsed | None:
    if not _is_date(text):
        return None
    text = " ".join(text.split())
    numbers = re.findall(r"\d+", _TIME.sub(" ", text))
    orders = ["DMY", "MDY", "YMD"] if _MAY_START_WITH_YEAR.match(text) else ["DMY", "MDY"]
    if numbers and len(numbers[0]) == 4:
        orders = ["YMD"]
    readings = {order: _read_date(text, order=order, complete=True) for order in orders}
    if not any(readings.values()):
        return Parsed(None, note="incomplete or relative: it lacks a day, a month or a year")
    days = [day for order, day in readings.items() if day and _is_written(day, order, numbers)]
    if len(set(days)) != 1:
        choices = " or ".join(map(str, dict.fromkeys(days)))
        return Parsed(None, note=f"ambiguous: {choices or 'not one day in a usual order'}")
    day = days[0]
    if day.year in _DOUBTFUL_YEARS and str(day.year) not in text:
        return Parsed(None, note=f"ambiguous: the year {day.year - 100} or {day.year}")
    return Parsed(day)


def _is_written(day: datetime.date, order: str, numbers: list[str]) -> bool:
    """Return whether a date's numbers are this day's, in this order.

    dateparser tries other orders where one fails, and passes over the 3 of "3-5 March 2026".
    """
    parts = {"D": day.day, "M": day.month, "Y": day.year}
    if len(numbers) == 2:  # The month has a name.
        order = order.replace("M", "")
    return len(numbers) == len(order) and all(
        int(number) == (parts[part] % 100 if len(number) == 2 else parts[part])
        for part, number in zip(order, numbers, strict=True)
    )


def _is_host(host: str) -> bool:
    """Return whether this is a name such as example.com."""
    labels = host.split(".")
    for label in labels:
        if not label.replace("-", "").replace("_", "").isalnum():
            return False
    return len(labels) > 1 and len(labels[-1]) > 1 and labels[-1][0].isalpha()


def _parse_email(text: str) -> Parsed | None:
    address = text.removeprefix("mailto:")
    mailbox, _, host = address.rpartition("@")
    if not mailbox or not _is_host(host) or parseaddr(address)[1] != address:
        return None
    if len(address.split()) > 1:
        return None
    return Parsed(f"{mailbox}@{host.lower()}")


def _parse_url(text: str) -> Parsed | None:
    if len(text.split()) > 1:
        return None
    has_scheme = "://" in text.partition("?")[0]
    try:
        parts = urlsplit(text if has_scheme else f"//{text}")
    except ValueError:
        return None
    if not parts.hostname or parts.username is not None:
        return None
    if not parts.scheme and not _is_host(parts.hostname):
        return None
    return Parsed(parts._replace(netloc=parts.netloc.lower()).geturl().removeprefix("//"))


def _parse_phone(text: str) -> Parsed | None:
    """Return the digits. A country code is never guessed."""
    if "\n" in text:
        return None
    text = "".join(text.lower().split()).replace("extension", "x").replace("ext", "x")
    if "+" in text:
        text = text.replace("(0)", "")  # Dialled only from inside the country.
    number, marker, extension = text.translate(_PHONE_PUNCTUATION).partition("x")
    digits = number.removesuffix(",").removeprefix("+")
    if not digits.isdecimal() or len(digits) not in _PHONE_DIGITS:
        return None
    # Two numbers, or two endings of one. In 030 / 1234567 the slash follows an area code.
    is_national = not number.startswith(("+", "00", "011"))
    before_slash = sum(map(str.isdecimal, text.rpartition("/")[0]))
    if before_slash in _PHONE_DIGITS or (is_national and len(digits) > _MOST_NATIONAL_DIGITS):
        return None
    if marker and not extension.isdecimal():
        return None
    return Parsed(number.removesuffix(",") + marker + extension)


_PARSERS: dict[str, Callable[[str], Parsed | None]] = {
    "number": _parse_number,
    "amount": _parse_amount,
    "date": _parse_date,
    "email": _parse_email,
    "url": _parse_url,
    "phone": _parse_phone,
}
