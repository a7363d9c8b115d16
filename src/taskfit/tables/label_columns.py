"""Each row's labels as one cell, whether the table has one column for them or several."""

import logging
from collections import Counter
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
from taskfit.text.labels import as_numbers
from taskfit.text.names import trimmed

log = logging.getLogger(__name__)

_SET = frozenset(["1", "true"])
_UNSET = frozenset(["0", "false"])
_FLAGS = _SET | _UNSET
_MISSING = frozenset(["", "n/a", "na", "nan", "null", "none", "-"])
_FLAGS_PER_SLIP = 5


def cells_of_column(table: Table, column: int, *, multi_label: bool) -> list[str]:
    """Return the label cell of each row. Columns of one name are together a row's labels."""
    name = table.columns[column]
    columns = [other for other, other_name in enumerate(table.columns) if other_name == name]
    if len(columns) == 1:
        cells = table.column(column)
    else:
        cells = []
        for row in table.rows:
            cells.append(_join_cells([row[other] for other in columns]))
    _refuse_nested_data(table, cells, name)
    if multi_label:
        cells = read_brackets_as_lists(cells)
    _refuse_indicator_vectors(table, cells, name)
    return cells


def indicator_columns(table: Table) -> list[int]:
    """Return the columns that hold 0 and 1, if there are enough to be a set of labels.

    A few other cells do not rule a column out, or a slip in one would drop a whole label.
    """
    columns = []
    for column, name in enumerate(table.columns):
        flags = 0
        others = 0
        for cell, count in Counter(table.column(column)).items():
            if _read_flag(cell) is not None:
                flags += count
            elif cell != name and not _is_missing(cell):
                others += count
        if trimmed(name) and flags > _FLAGS_PER_SLIP * others:
            columns.append(column)
    return columns if len(columns) > 1 else []


def cells_of_indicators(table: Table, columns: Sequence[int], *, multi_label: bool) -> list[str]:
    """Return for each row a cell that lists the names of its columns that hold 1."""
    names = listing(table.columns[column] for column in columns)
    cells: list[str] = []
    for number in range(len(table.rows)):
        labels = _read_indicators(table, number, columns)
        if labels is None:
            cells.append(EMPTY)
            continue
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


def _read_indicators(table: Table, number: int, columns: Sequence[int]) -> list[str] | None:
    """Return the names of the columns that hold 1 in a row, or None if none is filled in."""
    labels = []
    is_labelled = False
    for column in columns:
        name = table.columns[column]
        cell = table.rows[number][column]
        if cell == name or _is_missing(cell):  # Files that were joined repeat their header.
            continue
        flag = _read_flag(cell)
        if flag is None:
            raise TaskfitError(
                f"{table.source}, {table.place(number)}: the 0/1 column {name!r} holds "
                f"{brief(str(cell))}. Correct it. If the column is no label, remove it, or name "
                "the label's column with --label-column."
            )
        is_labelled = True
        if flag:
            labels.append(name)
    return labels if is_labelled else None


def _read_flag(cell: str) -> bool | None:
    """Return what a cell of a 0/1 column says, or None if it holds anything else.

    >>> [_read_flag(cell) for cell in ("TRUE", "0.0", "1.000e+00", "2")]
    [True, False, True, None]
    """
    key = spelling_key(cell)
    if key in _FLAGS:
        return key in _SET
    numbers = as_numbers([key])
    return numbers == [1] if numbers in ([0], [1]) else None


def _is_missing(cell: str) -> bool:
    return spelling_key(cell) in _MISSING


def _join_cells(cells: Sequence[str]) -> str:
    """Return one cell that lists the labels of several."""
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
    """Refuse cells such as `[1, 0, 1]`, which would give every row the labels 0 and 1."""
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
