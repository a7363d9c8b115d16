"""Whether a table's amounts add up to the total that its document declares."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import product

from taskfit.text.fields import FieldDefinition
from taskfit.text.predictions import Prediction
from taskfit.values.parsing import parse_value

_TOTAL = re.compile(r"total|\bsum\b|to pay|amount[ _]due", re.IGNORECASE)
_FIGURE = re.compile(r"\d[\d.,']*\d|\d")
_MOST_CHARGES = 5
_MOST_FIGURES = 200
_ROUNDING = Decimal("0.005")
"""Of each row."""


def find_mismatch(
    text: str, name: str, fields: Mapping[str, FieldDefinition], found: Mapping[str, Prediction]
) -> str:
    """Return a sentence if none of the table's columns of amounts explains a total; else nothing.

    Tax or shipping may lie between the two. So a sum also holds if other amounts that were found
    bridge the gap, or if it is printed under the table, as a subtotal is.
    """
    rows = found[name].rows or ()
    amounts = {
        key: Decimal(str(found[key].parsed))
        for key, field in fields.items()
        if field.type == "amount" and found[key].parsed is not None
    }
    totals = [key for key in amounts if _TOTAL.search(f"{key} {fields[key].description}")]
    sums = []
    for column, definition in (fields[name].columns or {}).items():
        cells = [row[column].parsed for row in rows if column in row]
        if definition.type == "amount" and cells and None not in cells:
            sums.append(sum((Decimal(str(cell)) for cell in cells), Decimal()))
    if not (totals and sums):
        return ""
    end = max(cell.span[1] for row in rows for cell in row.values() if cell.span)
    below = (
        parse_value("amount", each).value for each in _FIGURE.findall(text, end)[:_MOST_FIGURES]
    )
    printed = {Decimal(str(value)) for value in below if value is not None}
    for total in totals:
        charges = [amount for key, amount in amounts.items() if key != total][:_MOST_CHARGES]
        gaps = _signed_sums(charges)
        for added in sums:
            is_bridged = any(
                abs(abs(added + gap) - abs(amounts[total])) <= _ROUNDING * len(rows) for gap in gaps
            )
            if is_bridged or abs(added) in printed:
                return ""
    total = max(totals, key=lambda key: amounts[key])
    added = min(sums, key=lambda added: abs(added - amounts[total]))
    return f"The rows of {name} add up to {added:,.2f}, but {total} is {amounts[total]:,.2f}."


def _signed_sums(amounts: Sequence[Decimal]) -> set[Decimal]:
    choices = product(*((amount, -amount, Decimal()) for amount in amounts))
    return {sum(choice, Decimal()) for choice in choices}
