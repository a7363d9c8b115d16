"""The cells of a labelled file that the model filled in, which are neither examples nor truth."""

import logging
import re
from dataclasses import replace

from taskfit.tables.table import EMPTY, Table
from taskfit.text.names import RESULTS, column_key, label_key

log = logging.getLogger(__name__)

ANSWERED_BY = "answered_by"
"""After a column's name, it names the column that says who gave each of its cells."""

_MARKER = re.compile(r"(?:(.*) )?answered by( \d+)?")


def find_guesses(table: Table, column: int) -> set[int]:
    """Return the rows in which `NAME_answered_by` marks this column's cell as the model's."""
    rows: set[int] = set()
    for marker, answers in _pair_columns(table):
        if answers == column:
            rows.update(n for n, row in enumerate(table.rows) if label_key(row[marker]) == "model")
    return rows


def without_guesses(table: Table) -> Table:
    """Return the table with the model's cells empty, and their marks too.

    >>> rows = [["bug", "model"], ["idea", "person"]]
    >>> without_guesses(Table("a.csv", ["topic", "topic_answered_by"], rows, ())).rows
    [['', ''], ['idea', 'person']]
    """
    rows = list(table.rows)
    for marker, answers in _pair_columns(table):
        guesses = find_guesses(table, answers)
        for number in guesses:
            rows[number] = list(rows[number])
            rows[number][answers] = rows[number][marker] = EMPTY
        if guesses:
            log.warning(
                "%s: %s cells of %r are the model's guesses, and count as empty. Where you have "
                "checked one, clear its %r.",
                table.source,
                f"{len(guesses):,}",
                table.columns[answers],
                table.columns[marker],
            )
        # A download keeps the file's own `topic`, and has all the answers in `topic_2`.
        if (original := _find_original(table, answers)) is not None:
            for number, row in enumerate(rows):
                if row[answers]:
                    rows[number] = [*row[:original], row[answers], *row[original + 1 :]]
    return replace(table, rows=rows)


def _find_original(table: Table, column: int) -> int | None:
    keys = list(map(column_key, table.columns))
    name, _, number = keys[column].rpartition(" ")
    return keys.index(name) if number.isdigit() and name in keys else None


def _pair_columns(table: Table) -> list[tuple[int, int]]:
    """Return each marking column with the one that it marks: `a_answered_by_2` marks `a_2`."""
    keys = list(map(column_key, table.columns))
    pairs = []
    for marker, key in enumerate(keys):
        match = _MARKER.fullmatch(key)
        if match:
            marked = (match[1] or RESULTS[0]) + (match[2] or "")
            pairs += [(marker, column) for column, other in enumerate(keys) if other == marked]
    return pairs
