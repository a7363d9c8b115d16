"""The columns that predictions add to a user's table."""

import datetime
import logging
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from taskfit.tables.nested import NestedRows
from taskfit.tables.table import Typed, cell_of
from taskfit.text.names import column_key

log = logging.getLogger(__name__)


def new_names(columns: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return the names for a result's columns, numbered if the input has such columns already.

    >>> new_names(["text", "Prediction"], ["prediction", "confidence"])
    ['prediction_2', 'confidence_2']
    """
    taken = set(map(column_key, columns))
    names = list(wanted)
    number = 1
    while not taken.isdisjoint(map(column_key, names)):
        number += 1
        names = [f"{name}_{number}" for name in wanted]
    if number > 1:
        log.warning("The input's own columns are kept; the new ones are %s.", " and ".join(names))
    return names


def dump_cell(cell: str) -> Any:
    """Return a cell that `cell_of` made as a JSON value, from which `load_cell` makes it again.

    >>> load_cell(dump_cell(cell_of(Decimal("1.50")))).value
    Decimal('1.50')
    """
    if isinstance(cell, NestedRows):
        rows = [list(map(dump_cell, row)) for row in cell.native.rows]
        return {"columns": cell.native.columns, "rows": rows}
    value = cell.value if isinstance(cell, Typed) else cell
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    if isinstance(value, datetime.datetime):
        return {"datetime": value.isoformat()}
    if isinstance(value, datetime.date):
        return {"date": value.isoformat()}
    return value


def load_cell(stored: Any) -> str:
    """Return the cell that `dump_cell` was given."""
    if not isinstance(stored, dict):
        return cell_of(stored)
    if "rows" in stored:
        return NestedRows.of(
            stored["columns"], [list(map(load_cell, row)) for row in stored["rows"]]
        )
    if "decimal" in stored:
        return cell_of(Decimal(stored["decimal"]))
    if "datetime" in stored:
        return cell_of(datetime.datetime.fromisoformat(stored["datetime"]))
    return cell_of(datetime.date.fromisoformat(stored["date"]))
