"""The columns that split and weigh the rows of a count."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self, cast, get_args

from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.tables.columns import column_named
from taskfit.tables.label_cells import plain_text
from taskfit.tables.table import Table, Typed
from taskfit.workflows.count import check_group_count
from taskfit.workflows.groups import DateOrder, group_names, holds_day_numbers

_WITH_POINT = re.compile(r"[-+]?([1-9]\d{0,2}(,\d\d)*([, ']\d{3})+|\d*)(\.\d*)?(e[-+]?\d+)?")
_TOTAL = re.compile(r"(grand )?total|sum|gesamt", re.IGNORECASE)
_SWAP_MARKS = str.maketrans(",.", ".,")
_PLAIN_CHARACTERS = str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}E", "-'e")


@dataclass(frozen=True, kw_only=True)
class CountColumns:
    """The names that --by, --compare and --weight give."""

    by: Sequence[str] = ()
    compare: str | None = None
    weight: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.date_order not in (None, *get_args(DateOrder)):
            raise TaskfitError(f"--date-order is {self.date_order!r}. Use dmy or mdy.")
        if self.date_order is not None and not self.by and self.compare is None:
            raise TaskfitError(
                "--date-order is for --by or --compare with a column of dates. Leave it out."
            )


@dataclass(frozen=True, kw_only=True)
class Breakdown:
    """Each row's group, wave and weight, where a column gives them."""

    groups: list[str] | None = None
    waves: list[str] | None = None
    weights: list[float] | None = None

    @classmethod
    def read(cls, table: Table, names: CountColumns) -> Self:
        """Read the columns. A group or a wave is a value or, of a date, its month."""
        order = cast(DateOrder | None, names.date_order)
        groups = waves = weights = None
        if names.by:
            columns = [_read_groups(table, name, "--by", order) for name in names.by]
            groups = list(map(" / ".join, zip(*columns, strict=True)))
            check_group_count(len(set(groups)))
        if names.compare is not None:
            waves = _read_groups(table, names.compare, "--compare", order)
            check_group_count(len(set(waves)))
        if names.weight is not None:
            weights = read_weights(table, names.weight)
        return cls(groups=groups, waves=waves, weights=weights)


def read_weights(table: Table, name: str) -> list[float]:
    """Return a column of survey weights. Refuse any that is missing or negative, or all 0."""
    cells = _find_column(table, name, "--weight")
    with_point = [_read_number(cell, decimal_comma=False) for cell in cells]
    with_comma = [_read_number(cell, decimal_comma=True) for cell in cells]
    numbers = min(with_point, with_comma, key=lambda reading: reading.count(None))
    weights = []
    for row, number in enumerate(numbers):
        if number is None or number < 0:
            cell = plain_text(cells[row])
            fault = "is negative" if number else "is not a number, written like the others"
            raise TaskfitError(
                f"{table.source}, {table.place(row)}: the weight in {name!r} "
                f"{f'{fault}: {brief(cell)}' if cell else 'is missing'}. Give each row a weight "
                "from 0 up. With 0, the row is left out."
            )
        weights.append(number)
    if not any(weights):
        raise TaskfitError(
            f"{table.source}: every weight in {name!r} is 0, so there is nothing to count. Give "
            "another column of weights, or none."
        )
    is_sum = len(weights) > 2 and math.isclose(weights[-1], sum(weights[:-1]), rel_tol=0.01)
    if is_sum and any(_TOTAL.match(cell.strip()) for cell in table.rows[-1]):
        raise TaskfitError(
            f"{table.source}, {table.place(len(weights) - 1)}: this row is a total, and would "
            "weigh as much as all the others. Delete it."
        )
    # Whether 1,250 is 1.25 does not matter, as long as every weight is scaled alike.
    pairs = zip(with_point, with_comma, strict=True)
    scales = {round(math.log10(a / b)): row for row, (a, b) in enumerate(pairs) if a and b}
    may_be_continental = table.delimiter == ";" or any("," in cell for cell in cells)
    if len(scales) > 1 and None not in with_point + with_comma and may_be_continental:
        row = scales[max(scales, key=abs)]
        raise TaskfitError(
            f"{table.source}, {table.place(row)}: the weight {brief(str(cells[row]))} may be "
            f"{with_point[row]:g} or {with_comma[row]:g}, and no other weight shows which. Write "
            "the column with two or four decimals."
        )
    return weights


def _read_number(cell: str, *, decimal_comma: bool) -> float | None:
    """Return None unless the cell is a finite number. A sheet may show fewer digits than it has."""
    if isinstance(cell, Typed) and type(cell.value) in (int, float, Decimal):
        number = float(cell.value)
    else:
        text = unicodedata.normalize("NFKC", plain_text(cell)).translate(_PLAIN_CHARACTERS)
        digits = (text.translate(_SWAP_MARKS) if decimal_comma else text).rstrip(" %")
        if not _WITH_POINT.fullmatch(digits):
            return None
        try:
            number = float(re.sub("[, ']", "", digits)) / (100 if text.endswith("%") else 1)
        except ValueError:
            return None
    return number if math.isfinite(number) else None


def _read_groups(table: Table, name: str, flag: str, date_order: DateOrder | None) -> list[str]:
    cells = _find_column(table, name, flag)
    if "date" in name.casefold() and holds_day_numbers(cells):
        raise TaskfitError(
            f"The column {name!r} has numbers such as 46024, which is how a spreadsheet stores "
            "dates. Format it as dates there, and save the file again."
        )
    return group_names(cells, date_order=date_order)


def _find_column(table: Table, name: str, flag: str) -> list[str]:
    column = column_named(table, name)
    if column is None:
        raise TaskfitError(
            f"{table.source} has no column {name!r}.{suggestion(name, table.columns)} Give {flag} "
            f"one of {listing(table.columns)}."
        )
    return table.column(column)
