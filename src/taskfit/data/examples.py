"""Labelled rows from users' files, for `fit` and `evaluate`."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from taskfit import limits
from taskfit.data.columns import ColumnChoice, Columns, texts_of
from taskfit.data.files import ReadOptions, read_table
from taskfit.data.labels import Label, label_in, merge_spellings
from taskfit.data.names import label_key, trimmed
from taskfit.errors import TaskfitError, brief, listing, suggestion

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
        return label_key(label_in(self.cell))

    @property
    def text_key(self) -> str:
        """Equal for texts that differ only in their spacing."""
        return " ".join(self.text.split())


@dataclass(frozen=True)
class Examples:
    """What `Classifier` is fitted on. `declared` maps labels to descriptions."""

    texts: list[str]
    labels: list[Label]
    declared: dict[Label, str] | None
    columns: Columns


def read_labelled(
    path: Path, choice: ColumnChoice, options: ReadOptions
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
    return kept, Columns(text=tuple(table.columns[c] for c in text), label=table.columns[label])


def read_examples(
    paths: Sequence[Path], declared: Sequence[tuple[str, str]], given: Columns, options: ReadOptions
) -> Examples:
    """One example for each distinct text; of several labels, the last wins."""
    rows: list[Row] = []
    columns = Columns()
    for path in paths:
        found, used = read_labelled(path, ColumnChoice(given, columns), options)
        _warn_of_conflicts(found)
        rows += found
        columns = columns if columns.text else used
    if paths and not rows and not declared:
        raise TaskfitError(
            f"{listing(map(str, paths))} has no labelled row. Label some rows, or name the "
            "labels with --label."
        )
    latest = {row.text_key: row for row in rows}
    spelled = merge_spellings((name for name, _ in declared), (row.cell for row in rows))
    limits.check_classes(
        len(spelled), "Check that --label-column names the right column, or group the labels."
    )
    described = {label_key(name): "" for name, _ in declared}
    described |= {label_key(name): trimmed(text) for name, text in declared if trimmed(text)}
    for row in latest.values():
        if described and row.key not in described:
            names = [spelled[key] for key in described]
            raise TaskfitError(
                f"{row.source}, {row.place}: the label {brief(str(row.cell))} is not among the "
                f"declared ones.{suggestion(row.cell, names)} Correct it, or declare it too."
            )
    return Examples(
        [row.text for row in latest.values()],
        [spelled[row.key] for row in latest.values()],
        {spelled[key]: text for key, text in described.items()} or None,
        columns if paths else given,
    )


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
