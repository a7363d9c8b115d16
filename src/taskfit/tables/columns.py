"""Which columns of a table hold the text and the label."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.tables.label_cells import plain_text
from taskfit.tables.table import Table
from taskfit.text.names import LABEL_NAMES, TEXT_NAMES, Columns, Tiers, column_key

log = logging.getLogger(__name__)

_WORDS_IN_A_NAME = 3
_COLUMNS_LISTED = 40


@dataclass(frozen=True)
class ColumnChoice:
    """Chooses columns. A flag wins, then what the task remembers, then the usual names."""

    given: Columns
    remembered: Columns

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that may be looked for."""
        return (*self.given.names, *self.remembered.names)

    def text(self, table: Table, taken: Collection[int] = ()) -> list[int]:
        """Return the columns of the text. `taken` are those that hold labels or values."""
        if not table.has_header:
            return [0]
        names = self.given.text or self._binding_text_names(table)
        if names:
            return [_text_column_named(table, name) for name in names]
        column = table.text_hint
        if column is None or column in taken:
            column = usual_column(table, TEXT_NAMES, "text", "--text-column", skip=taken)
        if column is not None and not self.remembered.text:
            return [column]
        if column is None:
            column = _only_other_column(table, taken)
        log.warning("%s: reading the texts from %r.", table.source, table.columns[column])
        return [column]

    def label(self, table: Table) -> int:
        """Return the column of the labels, or the first of several that share its name."""
        column = self.find_label(table)
        if column is None:
            raise no_usual_column(table, "label", "--label-column")
        return column

    def find_label(self, table: Table) -> int | None:
        """Like `label`, but return None if no flag names a column and none has a usual name."""
        if not table.has_header:
            raise TaskfitError(
                f"{table.source} has texts but no labels. Give a table with text and label columns."
            )
        if self.given.label is not None:
            return _require_columns(table, self.given.label, "--label-column")[0]
        if self.remembered.label is not None:
            column = column_named(table, self.remembered.label)
            if column is not None:
                return column
        texts = []
        for name in self.given.text:
            texts += columns_named(table, name)
        if table.label_hint is not None and table.label_hint not in texts:
            return table.label_hint
        return usual_column(table, LABEL_NAMES, "label", "--label-column", skip=texts)

    def _binding_text_names(self, table: Table) -> tuple[str, ...]:
        """Return the remembered names if the table has them, or must have them."""
        names = self.remembered.text
        if len(names) == 1:
            return names if columns_named(table, names[0]) else ()
        # A task that read subject and body would quietly do worse on the body alone.
        return names if len(table.columns) > 1 else ()


def texts_of(table: Table, columns: Sequence[int]) -> list[str]:
    """Return the text of each row: its text cells, one under the other."""
    texts = []
    for row in table.rows:
        cells = [plain_text(row[column]) for column in columns]
        texts.append(cells[0] if len(cells) == 1 else "\n".join(filter(None, cells)))
    return texts


def columns_named(table: Table, name: str) -> list[int]:
    """Return the columns with exactly this name, or else with a like name, or else such a title."""
    exact = [column for column, other in enumerate(table.columns) if other == name]
    return exact or _with_key(table.columns, name) or _with_key(table.titles, name)


def column_named(table: Table, name: str) -> int | None:
    """Return the first column of this name. A tool that repeats one fills them from the left."""
    return next(iter(columns_named(table, name)), None)


def usual_column(
    table: Table, tiers: Tiers, what: str, flag: str | None, *, skip: Collection[int] = ()
) -> int | None:
    """Return the column that has a usual name for `what`, and refuse if there are several."""
    keys = list(map(column_key, table.columns))
    for names in tiers:
        columns = [column for column, key in enumerate(keys) if key in names and column not in skip]
        if not columns:
            continue
        found_names = [table.columns[column] for column in columns]
        # Columns of one name are together a row's labels, but there can be only one text.
        if len(columns) == 1 or (tiers is LABEL_NAMES and len(set(found_names)) == 1):
            return columns[0]
        remedy = f"Choose with {flag}." if flag else "Keep one."
        raise TaskfitError(
            f"{table.source} has several columns that could hold the {what}: "
            f"{listing(found_names)}. {remedy}"
        )
    return None


def no_usual_column(table: Table, what: str, flag: str) -> TaskfitError:
    """Return the error for a table in which no column is plainly the one for `what`."""
    return TaskfitError(
        f"{table.source} has no column with a usual name for the {what}. Its columns are "
        f"{listing(table.columns, _COLUMNS_LISTED)}. Choose with {flag}, or add a header row if "
        "it has none."
    )


def _with_key(names: Sequence[str], wanted: str) -> list[int]:
    key = column_key(wanted)
    return [column for column, name in enumerate(names) if column_key(plain_text(name)) == key]


def _require_columns(table: Table, name: str, flag: str) -> list[int]:
    columns = columns_named(table, name)
    if not columns:
        raise TaskfitError(
            f"{table.source} has no column {name!r}.{suggestion(name, table.columns)} "
            f"Give {flag} one of {listing(table.columns, _COLUMNS_LISTED)}."
        )
    return columns


def _text_column_named(table: Table, name: str) -> int:
    columns = _require_columns(table, name, "--text-column")
    if len(columns) > 1:
        raise TaskfitError(f"{table.source} has {len(columns)} columns named {name!r}. Rename one.")
    return columns[0]


def _only_other_column(table: Table, taken: Collection[int]) -> int:
    others = sorted(set(range(len(table.columns))).difference(taken))
    if len(others) != 1:
        raise no_usual_column(table, "text", "--text-column")
    name = table.columns[others[0]]
    if len(name.split()) > _WORDS_IN_A_NAME:
        raise TaskfitError(
            f"{table.source} starts with {listing([name])}, which reads like a text. Add the "
            "header 'text' above it or, if it is one, name it with --text-column."
        )
    return others[0]
