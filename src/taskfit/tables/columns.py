"""Which columns of a table hold the text and the label."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.tables.table import Table
from taskfit.text.names import LABEL_NAMES, TEXT_NAMES, Columns, Tiers, column_key

log = logging.getLogger(__name__)

_WORDS_IN_A_NAME = 3


@dataclass(frozen=True)
class ColumnChoice:
    """A flag wins, then what the task remembers, then the usual names."""

    given: Columns
    remembered: Columns

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.given.names, *self.remembered.names)

    def text(self, table: Table, taken: Collection[int] = ()) -> list[int]:
        """`taken`: the columns that hold labels or values."""
        if not table.has_header:
            return [0]
        remembered = self.remembered.text
        # A task that read subject and body would quietly do worse on the body alone.
        binding = len(remembered) > 1 and len(table.columns) > 1
        if names := self.given.text or (remembered if binding else ()):
            return [_named(table, name, "--text-column") for name in names]
        if len(remembered) == 1 and _matches(table, remembered[0]):
            return [_named(table, remembered[0], "--text-column")]
        found = usual_column(table, TEXT_NAMES, "text", "--text-column", skip=taken)
        if found is None:
            found = _only_other(table, taken)
        elif not remembered:
            return [found]
        log.warning("%s: reading the texts from %r.", table.source, table.columns[found])
        return [found]

    def label(self, table: Table) -> int:
        if not table.has_header:
            raise TaskfitError(
                f"{table.source} has texts but no labels. Give a table with text and label columns."
            )
        if self.given.label is not None:
            return _named(table, self.given.label, "--label-column")
        if self.remembered.label is not None and _matches(table, self.remembered.label):
            return _named(table, self.remembered.label, "--label-column")
        texts = [column for name in self.given.text for column in _matches(table, name)]
        found = usual_column(table, LABEL_NAMES, "label", "--label-column", skip=texts)
        if found is None:
            raise _not_found(table, "label", "--label-column")
        return found


def texts_of(table: Table, columns: Sequence[int]) -> list[str]:
    """The text of each row: its text cells, one under the other."""
    return ["\n".join(filter(None, (row[c].strip() for c in columns))) for row in table.rows]


def usual_column(
    table: Table, tiers: Tiers, what: str, flag: str | None, skip: Collection[int] = ()
) -> int | None:
    keys = {n: column_key(name) for n, name in enumerate(table.columns) if n not in skip}
    for names in tiers:
        found = [column for column, key in keys.items() if key in names]
        if len(found) > 1:
            raise TaskfitError(
                f"{table.source} has several columns that could hold the {what}: "
                f"{listing(table.columns[column] for column in found)}. "
                + (f"Choose with {flag}." if flag else "Keep one.")
            )
        if found:
            return found[0]
    return None


def _only_other(table: Table, taken: Collection[int]) -> int:
    others = [column for column in range(len(table.columns)) if column not in taken]
    if len(others) != 1:
        raise _not_found(table, "text", "--text-column")
    if len(table.columns[others[0]].split()) > _WORDS_IN_A_NAME:
        raise TaskfitError(
            f"{table.source} starts with {listing([table.columns[others[0]]])}, which reads like "
            "a text. Add the header 'text' above it or, if it is one, name it with --text-column."
        )
    return others[0]


def _matches(table: Table, name: str) -> list[int]:
    exact = [n for n, column in enumerate(table.columns) if column == name]
    key = column_key(name)
    return exact or [n for n, column in enumerate(table.columns) if column_key(column) == key]


def column_named(table: Table, name: str) -> int | None:
    found = _matches(table, name)
    if len(found) > 1:
        raise TaskfitError(f"{table.source} has {len(found)} columns named {name!r}. Rename one.")
    return found[0] if found else None


def _named(table: Table, name: str, flag: str) -> int:
    if (found := column_named(table, name)) is None:
        raise TaskfitError(
            f"{table.source} has no column {name!r}.{suggestion(name, table.columns)} "
            f"Give {flag} one of {listing(table.columns, 40)}."
        )
    return found


def _not_found(table: Table, what: str, flag: str) -> TaskfitError:
    return TaskfitError(
        f"{table.source} has no column with a usual name for the {what}. Its columns are "
        f"{listing(table.columns, 40)}. Choose with {flag}, or add a header row if it has none."
    )
