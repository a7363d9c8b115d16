"""Counting a table's rows with a fitted classifier. Importing it needs no torch."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, cast, get_args

from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.tables.columns import column_named
from taskfit.tables.table import Table
from taskfit.text.labels import Label, LabelSet
from taskfit.text.predictions import Prediction, count_warnings, format_warnings
from taskfit.workflows.checked import check_random
from taskfit.workflows.count import Counts, check_group_count, count_labels
from taskfit.workflows.groups import DateOrder, group_names, holds_day_numbers

if TYPE_CHECKING:
    from taskfit.model.task import Task

log = logging.getLogger(__name__)

_ROWS_AT_A_TIME = 20_000


def read_groups(table: Table, names: Sequence[str], date_order: str | None) -> list[str]:
    """Return each row's group: its value or, of a date, its month, in each of the columns."""
    if date_order not in (None, *get_args(DateOrder)):
        raise TaskfitError(f"--date-order is {date_order!r}. Use dmy or mdy.")
    columns = [_read_column(table, name, cast(DateOrder | None, date_order)) for name in names]
    groups = list(map(" / ".join, zip(*columns, strict=True)))
    check_group_count(len(set(groups)))
    return groups


def _read_column(table: Table, name: str, date_order: DateOrder | None) -> list[str]:
    column = column_named(table, name)
    if column is None:
        raise TaskfitError(
            f"{table.source} has no column {name!r}.{suggestion(name, table.columns)} Give --by "
            f"one of {listing(table.columns)}. A column of dates is counted by month."
        )
    if "date" in name.casefold() and holds_day_numbers(table.column(column)):
        raise TaskfitError(
            f"The column {name!r} has numbers such as 46024, which is how a spreadsheet stores "
            "dates. Format it as dates there, and save the file again."
        )
    return group_names(table.column(column), date_order=date_order)


def count_with_task(
    task: "Task",
    texts: Sequence[str],
    *,
    labelled: Mapping[int, Collection[Label]],
    checked: Mapping[int, Collection[Label] | None],
    groups: Sequence[str] | None,
    on_progress: Callable[[float], object],
) -> Counts:
    """Have a classifier label the texts, none of them empty, and return `count_labels` of that.

    A row that the input labels is no part of the random sample, but a check corrects its label.
    """
    from taskfit.model.progress import part_of

    predicted = []
    confidences = []
    warnings: Counter[str] = Counter()
    for start in range(0, len(texts), _ROWS_AT_A_TIME):
        part = texts[start : start + _ROWS_AT_A_TIME]
        rows = task.predict(part, part_of(on_progress, start / len(texts), len(part) / len(texts)))
        warnings += count_warnings(rows)
        for (prediction,) in rows:
            predicted.append(_labels_of(prediction))
            confidences.append(prediction.confidence)
    for message in format_warnings(warnings):
        log.warning("%s", message)
    others = [position for position in range(len(texts)) if position not in labelled]
    sample = [number for number, position in enumerate(others) if position in checked]
    if 0 < len(sample) < len(others):
        check_random(
            sample,
            was_example=task.fitted_on([texts[position] for position in others]),
            confidences=[confidences[position] for position in others],
        )
    corrections = {p: labels for p, labels in checked.items() if labels is not None}
    return count_labels(
        task.spec.labelling().labels,
        predicted,
        labelled={p: corrections.get(p, labels) for p, labels in labelled.items()},
        checked=checked,
        groups=groups,
        multi_label=task.spec.labelling().multi_label,
    )


def _labels_of(prediction: Prediction) -> tuple[Label, ...]:
    if isinstance(prediction.value, LabelSet):
        return prediction.value
    return () if prediction.value is None else (prediction.value,)
