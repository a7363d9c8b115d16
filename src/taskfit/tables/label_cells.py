"""Cells that hold several labels."""

import ast
from collections.abc import Collection, Sequence
from contextlib import suppress

from taskfit.tables.labels import label_in
from taskfit.tables.table import Typed, cell_of
from taskfit.text.fields import ABSENT
from taskfit.text.labels import SEPARATORS
from taskfit.text.names import label_key

_LONGEST_LIST = 10_000


def find_separator(cells: Sequence[str], names: Collection[str]) -> str:
    """The first of the usual ones that some cell has, and no declared name."""
    free = [mark for mark in SEPARATORS if not any(mark in name for name in names)]
    plain = [cell for cell in cells if _as_list(cell) is None]
    used = [mark for mark in free if any(mark in cell for cell in plain)]
    return [*used, *free, "\n"][0]


def split_cell(cell: str, separator: str, names: Collection[str]) -> list[str]:
    """A cell for each label. `n/a` and `none` say that there is none, unless they are `names`."""
    if (parts := _as_list(cell)) is None:
        parts = label_in(cell).split(separator) if separator in cell else [cell]
    nothing = {"", ABSENT, "none"} - set(map(label_key, names))
    trimmed = (part if isinstance(part, Typed) else label_in(part) for part in parts)
    return [part for part in trimmed if label_key(part) not in nothing]


def _as_list(cell: str) -> list[str] | None:
    """From JSON or Parquet, or as pandas writes a list to CSV."""
    value = cell.value if isinstance(cell, Typed) else None
    if value is None and cell.lstrip().startswith("[") and len(cell) < _LONGEST_LIST:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = ast.literal_eval(cell.strip().replace("' '", "', '"))
    if not isinstance(value, list):
        return None
    return [cell_of(v if v is None or isinstance(v, str | int | float) else str(v)) for v in value]
