"""Rows that a person has checked: finding them in the input, and whether they look random."""

import logging
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy.stats import hypergeom, ks_2samp

from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.model.outputs.labels import LabelOutput
from taskfit.tables.columns import ColumnChoice, column_named, usual_column
from taskfit.tables.examples import (
    LabelledRow,
    holds_label,
    read_labelled,
    read_sample,
    true_labels,
)
from taskfit.tables.guesses import without_guesses
from taskfit.tables.io import ReadOptions
from taskfit.tables.label_columns import cells_of_column
from taskfit.tables.table import Table
from taskfit.text.labels import LabelSet
from taskfit.text.names import LABEL_NAMES

log = logging.getLogger(__name__)

_UNLIKELY = 0.001
"""One random draw in a thousand looks as uneven as a draw that is challenged."""
_DRAW_ANEW = "Draw rows from this input with suggest --random, and label those."


@dataclass(frozen=True, kw_only=True)
class CheckedFile:
    """A file of checked rows, and how to read it."""

    path: Path
    columns: ColumnChoice
    options: ReadOptions
    separator: str | None = None


def read_input_labels(
    table: Table, choice: ColumnChoice, output: LabelOutput, separator: str | None
) -> dict[int, LabelSet]:
    """Return, by position, the labels that an input has already, where they are the task's."""
    name = choice.given.label or choice.remembered.label
    column = None if name is None else column_named(table, name)
    try:
        if column is None and choice.given.label is None:
            column = usual_column(table, LABEL_NAMES, "label", None)
        if column is None:
            return {}
        cells = cells_of_column(without_guesses(table), column, multi_label=output.multi_label)
    except TaskfitError:  # An input need not have labels, and these columns hold something else.
        return {}
    rows = [
        LabelledRow("", cell, table.source, "", number)
        for number, cell in enumerate(cells)
        if holds_label(cell, multi_label=output.multi_label)
    ]
    known = set(output.labels)
    truth = zip(rows, _true_labels(rows, output, separator), strict=True)
    labelled = {row.number: labels for row, labels in truth if known.issuperset(labels)}
    if not any(labelled.values()):
        return {}
    log.info("Counting the labels of the column %r as they are.", table.columns[column])
    return labelled


def read_checked(
    file: CheckedFile, output: LabelOutput, texts: Sequence[str]
) -> dict[int, LabelSet | None]:
    """Return the true labels by position in `texts`, and None for a row that was left blank.

    Rows that are not among the texts are refused.
    """
    rows, blank = read_sample(file.path, file.columns, file.options, multi_label=output.multi_label)
    if not rows:
        raise TaskfitError(
            f"{file.path} has no row with a text and a label. Fill in its column of labels."
        )
    truth = _true_labels(rows, output, file.separator)
    warn_of_unknown_labels(str(file.path), truth, output)
    positions = _find_positions([*rows, *blank], texts)
    return dict.fromkeys(positions) | dict(zip(positions, truth, strict=False))


def read_screened(
    file: CheckedFile, output: LabelOutput, texts: Sequence[str]
) -> dict[int, LabelSet]:
    """Return, by position, the labels of every copy of the texts that a person has read."""
    rows, _ = read_labelled(file.path, file.columns, file.options, multi_label=output.multi_label)
    truth = _true_labels(rows, output, file.separator)
    warn_of_unknown_labels(str(file.path), truth, output)
    by_text = {row.text_key: labels for row, labels in zip(rows, truth, strict=True)}
    keys = (" ".join(text.split()) for text in texts)
    labelled = {position: by_text[key] for position, key in enumerate(keys) if key in by_text}
    if not labelled:
        raise TaskfitError(
            f"{file.path} labels no row of the input. Fill in its column of labels, and leave the "
            "texts as they were."
        )
    return labelled


def warn_of_unknown_labels(source: str, truth: Iterable[LabelSet], output: LabelOutput) -> None:
    """Say which of a person's labels the task lacks, as they may be misspelled."""
    if unknown := sorted(set().union(*truth).difference(output.labels), key=str):
        log.warning(
            "%s has labels that the task lacks, which are counted too: %s.%s",
            source,
            listing(unknown),
            suggestion(unknown[0], output.labels),
        )


def _true_labels(
    rows: Sequence[LabelledRow], output: LabelOutput, separator: str | None
) -> list[LabelSet]:
    return true_labels(
        rows,
        output.labels,
        multi_label=output.multi_label,
        separator=separator,
        task_separator=output.separator,
    )


def check_random(
    positions: Collection[int], *, was_example: Sequence[bool], confidences: Sequence[float]
) -> None:
    """Refuse checked rows that the task was fitted on, and warn of others that look chosen.

    Args:
        positions: Those of the checked rows.
        was_example: For each row of the input, whether the task was fitted on it.
        confidences: For each, the task's confidence.
    """
    examples = sum(was_example[position] for position in positions)
    # A random draw has its due part of the examples, and that does no harm.
    chance = hypergeom.sf(examples - 1, len(was_example), sum(was_example), len(positions))
    if chance < _UNLIKELY:
        raise TaskfitError(
            f"The task was fitted on {examples:,} of the {len(positions):,} checked rows, so they "
            "would hide its mistakes. Draw others with suggest --random and a new --seed, and "
            "keep them out of fit."
        )
    of_checked = [confidences[position] for position in positions]
    if len(positions) > 1 and ks_2samp(of_checked, confidences, method="asymp").pvalue < _UNLIKELY:
        log.warning(
            "The checked rows do not look drawn at random: the task is much more or less sure of "
            "them than of the rest. If they were chosen, the counts and intervals are wrong. %s",
            _DRAW_ANEW,
        )


def _find_positions(rows: Sequence[LabelledRow], texts: Sequence[str]) -> list[int]:
    """Return where each row's text is in the input.

    Which copy of a repeated text was drawn is not known, so one is taken at random: the first
    would favour the first group. A text that is checked too often gets a position twice.
    """
    copies: dict[str, list[int]] = {row.text_key: [] for row in rows}
    for position, text in enumerate(texts):
        key = " ".join(text.split())
        if key in copies:
            copies[key].append(position)
    strangers = [row for row in rows if not copies[row.text_key]]
    if strangers:
        first = strangers[0]
        raise TaskfitError(
            f"{first.source} has rows that are not in the input: {len(strangers):,} of "
            f"{len(rows):,}, such as {first.place}, {brief(first.text)}. Leave the texts as they "
            f"were drawn, and check --text-column. Or else: {_DRAW_ANEW}"
        )
    rng = random.Random(0)
    for candidates in copies.values():
        rng.shuffle(candidates)
    times_seen: dict[str, int] = defaultdict(int)
    positions = []
    for row in rows:
        candidates = copies[row.text_key]
        positions.append(candidates[times_seen[row.text_key] % len(candidates)])
        times_seen[row.text_key] += 1
    return positions
