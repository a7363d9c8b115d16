"""The columns that predictions add to a user's table."""

import logging
from collections.abc import Sequence
from itertools import count

from taskfit.tables.table import EMPTY, cell_of
from taskfit.text.labels import LabelSet
from taskfit.text.names import column_key
from taskfit.text.predictions import Answer

log = logging.getLogger(__name__)


def new_names(columns: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """A result's two columns, numbered where the input has such, as an earlier output does."""
    taken = set(map(column_key, columns))
    candidates = ([f"{name}{f'_{n}' * (n > 1)}" for name in wanted] for n in count(1))
    names = next(names for names in candidates if taken.isdisjoint(map(column_key, names)))
    if names != list(wanted):
        log.warning("The input's own columns are kept; the new ones are %s and %s.", *names)
    return names


def result_cells(text: str, answers: Sequence[Answer]) -> list[str]:
    """A row without a text gets empty cells."""
    pairs = ((str(v) or None if isinstance(v, LabelSet) else v, round(c, 4)) for v, c in answers)
    parts = (part for pair in pairs for part in pair)
    return [cell_of(part) if text else EMPTY for part in parts]
