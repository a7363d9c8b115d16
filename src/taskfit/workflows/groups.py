"""The groups that rows are counted in: the values of a column or, of dates, their months."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from taskfit.errors import TaskfitError, brief
from taskfit.tables.label_cells import plain_text, spelling_key
from taskfit.text.names import natural_order
from taskfit.values.parsing import parse_value

DateOrder = Literal["dmy", "mdy"]

EMPTY_GROUP = "(empty)"
NO_DATE = "(no date)"

_CELLS_SAMPLED = 50
_SHARE_OF_DATES = 0.8
"""A column of dates may hold some other things, such as "unknown"."""

_TIME = re.compile(r"(T|,?\s+(at\s+)?)\d{1,2}:\d\d.*", re.DOTALL)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)")
_DAY_NUMBER = re.compile(r"[345]\d{4}([.,]\d+)?")
"""Days since 1900, for the years 1982 to 2064."""
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_DIGITS = re.compile(r"(\d{1,18})")


def group_names(
    cells: Sequence[str], *, by_month: bool | None = None, date_order: DateOrder | None = None
) -> list[str]:
    """Return each cell's group. Spellings that differ in case or outer spaces are one group.

    Args:
        cells: A column.
        by_month: Whether to read the cells as dates. By default, if most of them are.
        date_order: How to read 03/04/2026, if no cell such as 13/04/2026 shows it.

    >>> group_names(["North", "north ", "", "North"])
    ['North', 'North', '(empty)', 'North']
    >>> group_names(["03/04/2026 09:30", "25/12/2026"])
    ['2026-04', '2026-12']
    """
    if by_month is None:
        by_month = holds_dates(cells)
    if by_month:
        return _name_months(cells, date_order)
    counts = Counter(cells)
    names_by_key: dict[str, str] = {}
    names_by_cell = {}
    for cell, _ in counts.most_common():
        name = plain_text(cell) or EMPTY_GROUP
        names_by_cell[cell] = names_by_key.setdefault(spelling_key(name), name)
    return [names_by_cell[cell] for cell in cells]


def holds_dates(cells: Sequence[str]) -> bool:
    """Return whether most of the cells that are not empty are dates."""
    filled = [cell for cell in cells if plain_text(cell)]
    sample = filled[:: len(filled) // _CELLS_SAMPLED + 1]
    dates = 0
    for day in map(_without_time, sample):
        if _read_day(day, "dmy") or _read_day(day, "mdy"):
            dates += 1
    return dates > 0 and dates >= _SHARE_OF_DATES * len(sample)


def holds_day_numbers(cells: Sequence[str]) -> bool:
    """Return whether the cells could be a spreadsheet's dates that have lost their format."""
    filled = list(filter(None, map(plain_text, cells)))
    return bool(filled) and all(map(_DAY_NUMBER.fullmatch, filled))


def sort_groups(names: Iterable[str]) -> list[str]:
    """Return the names in order, with numbers by their value, and the rows without a value last.

    >>> sort_groups(["week 10", "(empty)", "Week 9"])
    ['Week 9', 'week 10', '(empty)']
    """
    return sorted(names, key=lambda name: (name in (EMPTY_GROUP, NO_DATE), natural_order(name)))


def sort_waves(names: Iterable[str]) -> list[str]:
    """Return the different waves: by their years and numbers or, if words differ, as they come.

    >>> sort_waves(["Q1 2026", "(empty)", "Q4 2025"]), sort_waves(["before", "after", "before"])
    (['Q4 2025', 'Q1 2026'], ['before', 'after'])
    """
    waves = [name for name in dict.fromkeys(names) if name not in (EMPTY_GROUP, NO_DATE)]
    are_numbered = len({_DIGITS.sub("", name).casefold() for name in waves}) == 1
    are_lettered = all(len(name) == 1 for name in waves)
    return sorted(sort_groups(waves) if are_numbered or are_lettered else waves, key=_YEAR.findall)


def _name_months(cells: Sequence[str], date_order: DateOrder | None) -> list[str]:
    days = list(map(_without_time, cells))
    different_days = list(dict.fromkeys(days))
    date_order = date_order or _find_date_order(different_days)
    months = {}
    for day in different_days:
        date = _read_day(day, date_order)
        months[day] = NO_DATE if date is None else f"{date.year:04}-{date.month:02}"
    return [months[day] for day in days]


def _find_date_order(days: Iterable[str]) -> DateOrder:
    """Return the order that the whole column is written in, and refuse to guess."""
    examples = {}
    for day in filter(_YEAR_LAST.fullmatch, days):
        day_first = _read_day(day, "dmy")
        month_first = _read_day(day, "mdy")
        if day_first and not month_first:
            examples["dmy"] = day
        elif month_first and not day_first:
            examples["mdy"] = day
        elif day_first != month_first:
            examples["either"] = day
    if "dmy" in examples and "mdy" in examples:
        raise TaskfitError(
            f"The dates are written in two orders, as in {brief(examples['dmy'])} and "
            f"{brief(examples['mdy'])}. Write them all in one way, such as 2026-03-25."
        )
    if list(examples) == ["either"]:
        raise TaskfitError(
            f"The date {brief(examples['either'])} may have its day or its month first, and no "
            "other date shows which. Add --date-order dmy or mdy, or write dates as 2026-03-25."
        )
    return "mdy" if "mdy" in examples else "dmy"


def _without_time(cell: str) -> str:
    return _TIME.sub("", " ".join(plain_text(cell).split()))


def _read_day(text: str, order: DateOrder) -> datetime.date | None:
    """Return the date, if the text is a whole one. Only a month's name needs the slow parser."""
    year_first = _YEAR_FIRST.fullmatch(text)
    year_last = _YEAR_LAST.fullmatch(text)
    try:
        if year_first:
            return datetime.date(*map(int, year_first.groups()))
        if year_last:
            first, second, year = year_last.groups()
            day, month = (first, second) if order == "dmy" else (second, first)
            year_format = "%Y" if len(year) == 4 else "%y"
            return datetime.datetime.strptime(
                f"{day} {month} {year}", f"%d %m {year_format}"
            ).date()
    except ValueError:
        return None
    if not any(map(str.isalpha, text)) or len(_DIGITS.findall(text)) < 2:
        return None
    value = parse_value("date", text).value
    return value if isinstance(value, datetime.date) else None
