"""Labelled rows from users' files, for `fit`, `evaluate` and the page."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskfit import limits
from taskfit.errors import TaskfitError, brief, suggestion
from taskfit.tables.columns import ColumnChoice, no_usual_column, texts_of
from taskfit.tables.example_files import read_example_file
from taskfit.tables.io import ReadOptions
from taskfit.tables.label_cells import (
    find_separator,
    is_withheld,
    label_in,
    listed_labels,
    spelling_key,
    split_cell,
)
from taskfit.tables.label_columns import cells_of_column, cells_of_indicators, indicator_columns
from taskfit.tables.labels import match_labels, merge_spellings, typed_like
from taskfit.tables.lists import bare_items_in
from taskfit.tables.table import Annotation, Table
from taskfit.text.labels import Label, LabelSet
from taskfit.text.names import Columns, trimmed

log = logging.getLogger(__name__)

_CONFLICTS_SHOWN = 5
_NO_LABEL = "without a label"
_LIKELY_SEPARATORS = re.compile(r"[;|,#/+&\n]")
_FEWEST_IDS = 20
"""With fewer rows, one example of each label is a plausible thing to give."""


@dataclass(frozen=True)
class LabelledRow:
    """A text with its label cell. `number` counts the table's rows from 0."""

    text: str
    cell: str
    source: str
    place: str
    number: int = 0

    @cached_property
    def key(self) -> str:
        """Equal for rows that have the same label."""
        return spelling_key(self.cell)

    @property
    def text_key(self) -> str:
        """Equal for texts that differ only in their spacing."""
        return " ".join(self.text.split())


@dataclass(frozen=True)
class Examples:
    """What a classifier is fitted on.

    Attributes:
        declared: Each label's description.
        unlabelled: The texts of the rows that have no label.
    """

    texts: list[str]
    labels: list[Label] | list[list[Label]]
    declared: dict[Label, str] | None
    columns: Columns
    other: Label | None
    separator: str | None
    unlabelled: list[str]


@dataclass(frozen=True)
class _SortedRows:
    """A table's labelled rows, those without a label, and why any is no example."""

    source: str
    labelled: list[LabelledRow]
    unlabelled: list[LabelledRow]
    skipped: Counter[str]

    def warn(self, *, multi_label: bool, uses_unlabelled: bool = False) -> None:
        """Log how many rows are of no use, for each reason."""
        for reason, count in self.skipped.items():
            if not (uses_unlabelled and reason == _NO_LABEL):
                noun = "row" if count == 1 else "rows"
                log.warning("%s: skipped %d %s %s.", self.source, count, noun, reason)
        if multi_label and _NO_LABEL in self.skipped:
            log.warning("An empty cell is not labelled yet. Write n/a where no label applies.")


def read_labelled(
    path: Path, choice: ColumnChoice, options: ReadOptions, *, multi_label: bool = False
) -> tuple[list[LabelledRow], Columns]:
    """Return a file's rows that have a text and a label, and the columns that they came from."""
    rows, columns = _read_file(path, choice, options, multi_label=multi_label)
    rows.warn(multi_label=multi_label)
    return rows.labelled, columns


def read_sample(
    path: Path, choice: ColumnChoice, options: ReadOptions, *, multi_label: bool
) -> tuple[list[LabelledRow], list[LabelledRow]]:
    """Return a file's rows that have a text: those with a label, and those without."""
    rows, _ = _read_file(path, choice, options, multi_label=multi_label)
    rows.warn(multi_label=multi_label, uses_unlabelled=True)
    return rows.labelled, rows.unlabelled


def _read_file(
    path: Path, choice: ColumnChoice, options: ReadOptions, *, multi_label: bool
) -> tuple[_SortedRows, Columns]:
    table = read_example_file(path, choice, options)
    label = choice.find_label(table)
    cells: Sequence[str]
    if label is None:
        indicators = indicator_columns(table)
        if not indicators:
            raise no_usual_column(table, "label", "--label-column")
        cells = cells_of_indicators(table, indicators, multi_label=multi_label)
        text = choice.text(table, indicators)
    else:
        name = table.columns[label]
        text = choice.text(table, [n for n, other in enumerate(table.columns) if other == name])
        if label in text:
            raise TaskfitError(
                f"{name!r} cannot be both text and label. Check --text-column and --label-column."
            )
        cells = cells_of_column(table, label, multi_label=multi_label)
    rows = _sort_rows(table, text, cells, multi_label=multi_label)
    text_names = tuple(table.columns[column] for column in text)
    return rows, Columns(text=text_names, label=None if label is None else table.columns[label])


def read_examples(
    paths: Sequence[Path],
    declared: Sequence[tuple[str, str]],
    given: Columns,
    options: ReadOptions,
    *,
    other: str | None = None,
    multi_label: bool = False,
    separator: str | None = None,
) -> Examples:
    """Return one example for each distinct text in the files. Of several rows, the last wins.

    Args:
        paths: The files, of which there may be none.
        declared: Labels with their descriptions. If there are any, the files may have no others.
        given: The columns that flags name.
        options: How to read the files.
        other: The label that means "none of these".
        multi_label: Whether a cell may hold several labels.
        separator: What stands between those, if it is not to be found from the cells.
    """
    rows, unlabelled, columns = _read_files(paths, given, options, multi_label=multi_label)
    if paths and not rows and not declared:
        raise TaskfitError(
            f"There is no labelled row in {', '.join(map(str, paths))}. Label some rows, or name "
            "the labels with --label."
        )
    if declared and other is not None:
        declared = [(other, ""), *declared]
    names = [name for name, _ in declared]
    descriptions = _descriptions_by_key(declared)
    if multi_label:
        separator = separator or find_separator([row.cell for row in rows], names)

    every_cell = []
    latest = {}
    for row in rows:
        cells = split_cell(row.cell, separator, names) if separator else [_only_label(row.cell)]
        for cell in cells:
            limits.check_label(cell, f"{row.source}, {row.place}")
        every_cell += cells
        latest[row.text_key] = (row, cells)
    limits.check_classes(
        len(descriptions.keys() | map(spelling_key, every_cell)),
        "Check that --label-column names the right column, or group the labels.",
    )
    labels_by_key = merge_spellings(names, every_cell)

    declared_labels = {key: labels_by_key[key] for key in descriptions}
    label_sets = []
    for row, cells in latest.values():
        if declared_labels:
            _check_declared(row, cells, declared_labels)
        label_sets.append(list(dict.fromkeys(labels_by_key[spelling_key(cell)] for cell in cells)))
    _warn_of_joined_labels(labels_by_key, multi_label=multi_label)
    if not declared and not multi_label:
        _warn_of_ids(len(labels_by_key), len(latest), columns)
    return Examples(
        texts=[row.text for row, _ in latest.values()],
        labels=label_sets if multi_label else [label for (label,) in label_sets],
        declared={labels_by_key[key]: text for key, text in descriptions.items()} or None,
        columns=columns if paths else given,
        other=None if other is None else typed_like(other, list(labels_by_key.values())),
        separator=separator,
        unlabelled=unlabelled,
    )


def true_labels(
    rows: Sequence[LabelledRow],
    known: Sequence[Label],
    *,
    multi_label: bool = False,
    separator: str | None = None,
    task_separator: str = ";",
) -> list[LabelSet]:
    """Return each row's labels, spelled as a task knows them.

    Args:
        rows: As `read_labelled` gives them.
        known: The task's labels. Any other is kept as the file spells it.
        multi_label: Whether a cell may hold several labels.
        separator: What stands between those, if a flag says so.
        task_separator: The task's own, which is used if any cell holds it.
    """
    names = list(map(str, known))
    cells = [row.cell for row in rows]
    if not multi_label:
        return [LabelSet.of([label], task_separator) for label in match_labels(cells, known)]
    if separator is None and not any(task_separator in cell for cell in cells):
        separator = find_separator(cells, names)
    split_cells = [split_cell(cell, separator or task_separator, names) for cell in cells]
    every_cell = []
    for parts in split_cells:
        every_cell += parts
    labels = iter(match_labels(every_cell, known))
    label_sets = []
    for parts in split_cells:
        label_sets.append(LabelSet.of(dict.fromkeys(next(labels) for _ in parts), task_separator))
    return label_sets


def _read_files(
    paths: Sequence[Path], given: Columns, options: ReadOptions, *, multi_label: bool
) -> tuple[list[LabelledRow], list[str], Columns]:
    """Return all the files' labelled rows and unlabelled texts, and the columns of the first."""
    rows = []
    unlabelled = []
    first_columns = Columns()
    for path in paths:
        choice = ColumnChoice(given, first_columns)
        file_rows, columns = _read_file(path, choice, options, multi_label=multi_label)
        texts = [row.text for row in file_rows.unlabelled if not is_withheld(row.cell)]
        has_enough = len(texts) >= limits.FEWEST_UNLABELLED_ROWS
        file_rows.warn(multi_label=multi_label, uses_unlabelled=has_enough)
        _warn_of_conflicts(file_rows.labelled)
        rows += file_rows.labelled
        if has_enough:
            unlabelled += texts
        if not first_columns.text:
            first_columns = columns
    return rows, unlabelled, first_columns


def _sort_rows(
    table: Table, text_columns: Sequence[int], cells: Sequence[str], *, multi_label: bool
) -> _SortedRows:
    rows = []
    unlabelled = []
    skipped: Counter[str] = Counter()
    for number, (text, cell) in enumerate(zip(texts_of(table, text_columns), cells, strict=True)):
        if table.rows[number] == table.columns:  # Files that were joined repeat their header.
            continue
        reason = _reason_to_skip(text, cell, multi_label=multi_label)
        row = LabelledRow(text, cell, source=table.source, place=table.place(number), number=number)
        if reason is not None and text:
            unlabelled.append(row)
        if reason is not None:
            skipped[reason] += 1
            continue
        if not multi_label and len(set(map(spelling_key, listed_labels(cell) or ()))) > 1:
            raise TaskfitError(
                f"{row.source}, {row.place}: the row has several labels, {brief(str(cell))}. "
                "Fit with --multi-label, or keep one label in each row."
            )
        rows.append(row)
    return _SortedRows(table.source, rows, unlabelled, skipped)


def _reason_to_skip(text: str, cell: str, *, multi_label: bool) -> str | None:
    if isinstance(cell, Annotation) and is_withheld(cell):
        return cell.reason
    if not holds_label(cell, multi_label=multi_label):
        return _NO_LABEL
    return None if text else "without a text"


def holds_label(cell: str, *, multi_label: bool) -> bool:
    """Return whether a cell labels its row, if only by saying that no label applies."""
    says_that_none_applies = multi_label and listed_labels(cell) == []
    return (bool(label_in(cell)) or says_that_none_applies) and not is_withheld(cell)


def _only_label(cell: str) -> str:
    labels = listed_labels(cell)
    return labels[0] if labels else cell


def _descriptions_by_key(declared: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return each label's description: the last that is not empty, if it is declared twice."""
    descriptions: dict[str, str] = {}
    for name, description in declared:
        limits.check_label(name)
        key = spelling_key(name)
        descriptions[key] = trimmed(description) or descriptions.get(key, "")
    return descriptions


def _check_declared(row: LabelledRow, cells: Sequence[str], declared: Mapping[str, Label]) -> None:
    for cell in cells:
        if spelling_key(cell) not in declared:
            label = label_in(cell)
            raise TaskfitError(
                f"{row.source}, {row.place}: the label {brief(label)} is not among the declared "
                f"ones.{suggestion(label, declared.values())} Correct it, or declare it too."
            )


def _warn_of_joined_labels(labels_by_key: Mapping[str, Label], *, multi_label: bool) -> None:
    """Warn of a label that is made of others, such as `a;b` or `[a, b]` beside `[a]` and `[b]`."""
    parts_by_key = {}
    for key in labels_by_key:
        parts = bare_items_in(key) or _LIKELY_SEPARATORS.split(key)
        parts_by_key[key] = [part.strip() for part in parts if part.strip()]
    lone_parts = {parts[0] for parts in parts_by_key.values() if len(parts) == 1}
    for key, parts in parts_by_key.items():
        if len(parts) > 1 and lone_parts.issuperset(parts):
            remedy = "give --separator" if multi_label else "add --multi-label"
            log.warning(
                "%r is read as one label. If it is several, %s.", labels_by_key[key], remedy
            )
            return


def _warn_of_ids(label_count: int, text_count: int, columns: Columns) -> None:
    if label_count >= text_count >= _FEWEST_IDS:
        log.warning(
            "Every row has its own label. If %r holds ids, choose another with --label-column.",
            columns.label,
        )


def _warn_of_conflicts(rows: Sequence[LabelledRow]) -> None:
    rows_by_text = defaultdict(list)
    for row in rows:
        rows_by_text[row.text_key].append(row)
    conflicts = 0
    for *earlier_rows, last in rows_by_text.values():
        earlier = next((row for row in earlier_rows if row.key != last.key), None)
        if earlier is None:
            continue
        conflicts += 1
        if conflicts <= _CONFLICTS_SHOWN:
            log.warning(
                "%s: the text %s has two labels, %s (%s) and %s (%s).",
                last.source,
                brief(last.text),
                brief(label_in(earlier.cell)),
                earlier.place,
                brief(label_in(last.cell)),
                last.place,
            )
    if conflicts:
        log.warning("Texts with two labels: %d. The later label is used.", conflicts)
