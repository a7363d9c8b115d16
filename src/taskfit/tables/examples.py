"""Labelled rows from users' files, for `fit` and `evaluate`."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast

from taskfit import limits
from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.tables.columns import ColumnChoice, texts_of
from taskfit.tables.io import ReadOptions, read_table
from taskfit.tables.label_cells import find_separator, split_cell
from taskfit.tables.labels import label_in, match_labels, merge_spellings
from taskfit.text.labels import Label
from taskfit.text.names import Columns, label_key, trimmed

log = logging.getLogger(__name__)

_CONFLICTS_SHOWN = 5


@dataclass(frozen=True)
class Row:
    text: str
    cell: str
    source: str
    place: str

    @cached_property
    def key(self) -> str:
        return _key(self.cell)

    @property
    def text_key(self) -> str:
        """Equal for texts that differ only in their spacing."""
        return " ".join(self.text.split())


@dataclass(frozen=True)
class Examples:
    """What `Classifier` is fitted on. `declared` maps labels to descriptions."""

    texts: list[str]
    labels: list[Label] | list[list[Label]]
    declared: dict[Label, str] | None
    columns: Columns
    other: Label | None
    separator: str | None


def read_labelled(
    path: Path, choice: ColumnChoice, options: ReadOptions, *, multi_label: bool = False
) -> tuple[list[Row], Columns]:
    """The rows that have a text and a label, and the columns that they came from."""
    table = read_table(path, replace(options, wanted=choice.names))
    label = choice.label(table)
    text = choice.text(table, [label])
    if label in text:
        raise TaskfitError(
            f"{table.columns[label]!r} cannot be both text and label. Check --text-column and "
            "--label-column."
        )
    rows = [
        Row(content, row[label], table.source, table.place(number))
        for number, (content, row) in enumerate(zip(texts_of(table, text), table.rows, strict=True))
        if row != table.columns  # Files that were joined repeat their header.
    ]
    labelled = [row for row in rows if row.key]
    kept = [row for row in labelled if row.text]
    for count, lack in (len(rows) - len(labelled), "label"), (len(labelled) - len(kept), "text"):
        if count:
            rows_ = "row" if count == 1 else "rows"
            log.warning("%s: skipped %d %s without a %s.", table.source, count, rows_, lack)
    if multi_label and len(labelled) < len(rows):
        log.warning("An empty cell is not labelled yet. Write n/a where no label applies.")
    return kept, Columns(text=tuple(table.columns[c] for c in text), label=table.columns[label])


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
    """One example for each distinct text; of several rows, the last wins."""
    rows: list[Row] = []
    columns = Columns()
    for path in paths:
        choice = ColumnChoice(given, columns)
        found, used = read_labelled(path, choice, options, multi_label=multi_label)
        _warn_of_conflicts(found)
        rows += found
        columns = columns if columns.text else used
    if paths and not rows and not declared:
        raise TaskfitError(
            f"{listing(map(str, paths))} has no labelled row. Label some rows, or name the "
            "labels with --label."
        )
    if declared and other is not None:
        declared = [(other, ""), *declared]
    names = [name for name, _ in declared]
    if multi_label:
        separator = separator or find_separator([row.cell for row in rows], names)
    cells = [split_cell(r.cell, separator, names) if separator else [r.cell] for r in rows]
    latest = {row.text_key: (row, own) for row, own in zip(rows, cells, strict=True)}
    spelled = merge_spellings(names, (cell for own in cells for cell in own))
    limits.check_classes(
        len(spelled), "Check that --label-column names the right column, or group the labels."
    )
    described = {label_key(name): "" for name in names}
    described |= {label_key(name): trimmed(text) for name, text in declared if trimmed(text)}
    for row, own in latest.values() if described else ():
        for cell in (cell for cell in own if _key(cell) not in described):
            hint = suggestion(cell, map(spelled.get, described))
            raise TaskfitError(
                f"{row.source}, {row.place}: the label {brief(str(cell))} is not among the "
                f"declared ones.{hint} Correct it, or declare it too."
            )
    if not multi_label:
        _suggest_multi_label(spelled)
    sets = [list(dict.fromkeys(spelled[_key(cell)] for cell in own)) for _, own in latest.values()]
    return Examples(
        [row.text for row, _ in latest.values()],
        sets if multi_label else [label for (label,) in sets],
        {spelled[key]: text for key, text in described.items()} or None,
        columns if paths else given,
        None if other is None else _typed_like(other, list(spelled.values())),
        separator,
    )


def _key(cell: str) -> str:
    return label_key(label_in(cell))


def _typed_like(name: str, labels: Sequence[Label]) -> Label:
    """A flag is text, but the labels may be numbers or booleans."""
    (label,) = match_labels([name], labels)
    if isinstance(label, str) and labels and not isinstance(labels[0], str):
        with suppress(ValueError):
            return cast(Label, json.loads(label.lower()))
    return label


def _suggest_multi_label(labels: Mapping[str, Label]) -> None:
    for key, label in labels.items():
        parts = [part.strip() for part in re.split("[;|,]", key)]
        if len(parts) > 1 and all(part in labels for part in parts):
            log.warning("%r is read as one label. If it is several, add --multi-label.", label)
            return


def _warn_of_conflicts(rows: Sequence[Row]) -> None:
    by_text = defaultdict(list)
    for row in rows:
        by_text[row.text_key].append(row)
    conflicts = [same for same in by_text.values() if len({row.key for row in same}) > 1]
    for *earlier, last in conflicts[:_CONFLICTS_SHOWN]:
        other = next(row for row in earlier if row.key != last.key)
        log.warning(
            "%s: the text %s has two labels, %r (%s) and %r (%s).",
            *(last.source, brief(last.text), other.cell, other.place, last.cell, last.place),
        )
    if conflicts:
        log.warning("Texts with two labels: %d. The later label is used.", len(conflicts))
