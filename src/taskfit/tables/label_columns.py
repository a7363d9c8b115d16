"""Each row's labels as one cell, whether the table has one column for them or several."""

import logging
from collections.abc import Sequence

from taskfit.errors import TaskfitError, brief, listing
from taskfit.tables.label_cells import (
    label_in,
    listed_labels,
    read_brackets_as_lists,
    spelling_key,
)
from taskfit.tables.lists import structure_in
from taskfit.tables.table import EMPTY, Annotation, Table
from taskfit.text.names import trimmed

log = logging.getLogger(__name__)

_SET = frozenset(["1", "true"])
_UNSET = frozenset(["0", "false"])
_FLAGS = _SET | _UNSET


def cells_of_column(table: Table, column: int, *, multi_label: bool) -> list[str]:
    """Return the label cell of each row. Columns of one name are together a row's labels."""
    name = table.columns[column]
    columns = [other for other, other_name in enumerate(table.columns) if other_name == name]
    if len(columns) == 1:
        cells = table.column(column)
    else:
        cells = [_joined([row[other] for other in columns]) for row in table.rows]
    _refuse_nested_data(table, cells, name)
    if multi_label:
        cells = read_brackets_as_lists(cells)
    _refuse_indicator_vectors(table, cells, name)
    return cells


def indicator_columns(table: Table) -> list[int]:
    """Return the columns that hold only 0 and 1, if there are enough to be a set of labels."""
    columns = []
    for column, name in enumerate(table.columns):
        keys = set(map(spelling_key, set(table.column(column)) - {name})) - {""}
        if trimmed(name) and keys and keys <= _FLAGS:
            columns.append(column)
    return columns if len(columns) > 1 else []


def cells_of_indicators(table: Table, columns: Sequence[int], *, multi_label: bool) -> list[str]:
    """Return for each row a cell that lists the names of its columns that hold 1."""
    names = listing(table.columns[column] for column in columns)
    cells: list[str] = []
    for row in table.rows:
        keys = {column: spelling_key(row[column]) for column in columns}
        if _FLAGS.isdisjoint(keys.values()):
            cells.append(EMPTY)
            continue
        labels = [table.columns[column] for column, key in keys.items() if key in _SET]
        if len(labels) != 1 and not multi_label:
            raise TaskfitError(
                f"{table.source} has no column with a usual name for the label. If each of the "
                f"0/1 columns {names} is a label, add --multi-label. Otherwise choose one of "
                f"{listing(table.columns, 40)} with --label-column."
            )
        cells.append(Annotation.of("; ".join(labels), labels))
    log.warning(
        "%s: each of the 0/1 columns %s is read as a label. --label-column names one column.",
        table.source,
        names,
    )
    return cells


def _joined(cells: Sequence[str]) -> str:
    filled = {spelling_key(cell): cell for cell in cells if label_in(cell)}
    if not filled:
        return EMPTY
    labels = []
    for cell in filled.values():
        labels += listed_labels(cell) or [cell]
    return Annotation.of("; ".join(labels), labels)


def _refuse_nested_data(table: Table, cells: Sequence[str], name: str) -> None:
    for number, cell in enumerate(cells):
        if listed_labels(cell) is not None:
            continue
        structure = structure_in(cell)
        if isinstance(structure, dict) or any(map(_is_container, structure or ())):
            raise TaskfitError(
                f"{table.source}, {table.place(number)}: {name!r} holds {brief(str(cell))}, which "
                "is not a label or a list of labels. To learn marked spans, name their kinds with "
                "--field. Otherwise choose another column with --label-column."
            )


def _is_container(value: object) -> bool:
    return isinstance(value, list | dict | tuple)


def _refuse_indicator_vectors(table: Table, cells: Sequence[str], name: str) -> None:
    """`[1, 0, 1]` would give every row the labels 0 and 1."""
    lengths = set()
    for cell in cells:
        if not label_in(cell):
            continue
        items = listed_labels(cell)
        if items is None or not _FLAGS.issuperset(map(spelling_key, items)):
            return
        lengths.add(len(items))
    if len(lengths) == 1 and lengths != {1}:
        example = next(cell for cell in cells if label_in(cell))
        raise TaskfitError(
            f"{table.source}: {name!r} holds 0/1 vectors, such as {brief(str(example))}, which do "
            "not say what each position means. List the names of each row's labels, or give each "
            "label a 0/1 column under its name and add --multi-label."
        )
