"""Counting a table's rows with fitted classifiers. Importing it needs no torch."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from taskfit.model.progress import part_of
from taskfit.model.task import Task, predict_together
from taskfit.tables.table import Table
from taskfit.text.labels import Label
from taskfit.text.predictions import Prediction, count_warnings, format_warnings
from taskfit.workflows.checked import check_random
from taskfit.workflows.count import check_waves, count_labels
from taskfit.workflows.count_columns import Breakdown, CountColumns
from taskfit.workflows.count_quotes import find_quotes
from taskfit.workflows.count_results import Counts, TaskCounts

log = logging.getLogger(__name__)

_ROWS_AT_A_TIME = 20_000


@dataclass(frozen=True, kw_only=True)
class CountJob:
    """What one task is to count: texts, none of them empty, and all that is known of them.

    `labelled` and `checked` are as `count_labels` takes them.
    """

    name: str
    texts: Sequence[str]
    columns: CountColumns
    breakdown: Breakdown
    labelled: Mapping[int, Collection[Label]]
    checked: Mapping[int, Collection[Label] | None]

    @classmethod
    def plan(
        cls,
        name: str,
        texts: Sequence[str],
        table: Table,
        columns: CountColumns,
        *,
        labelled: Mapping[int, Collection[Label]],
        checked: Mapping[int, Collection[Label] | None],
    ) -> Self:
        """Read the columns from the texts' rows, and refuse now what would fail after the model.

        A row that the input labels is no part of the random sample, but a check corrects its label.
        """
        breakdown = Breakdown.read(table, columns)
        if breakdown.waves is not None:
            check_waves(
                breakdown.waves, labelled=labelled, checked=checked, weights=breakdown.weights
            )
        corrections = {p: labels for p, labels in checked.items() if labels is not None}
        return cls(
            name=name,
            texts=texts,
            columns=columns,
            breakdown=breakdown,
            labelled={p: corrections.get(p, labels) for p, labels in labelled.items()},
            checked=checked,
        )


@dataclass
class _Answers:
    """What a count keeps of each row's prediction."""

    labels: list[tuple[Label, ...]] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)
    feelings: list[dict[Label, str]] = field(default_factory=list)

    def add(self, prediction: Prediction) -> None:
        self.labels.append(prediction.labels)
        self.confidences.append(prediction.confidence)
        items = (item for item in prediction.items or () if isinstance(item.parsed, str))
        self.feelings.append({label: str(i.parsed) for i in items for label in i.labels})


def count_with_tasks(
    tasks: Sequence[Task],
    jobs: Sequence[CountJob],
    *,
    quotes: int = 0,
    on_progress: Callable[[float], object],
) -> list[TaskCounts]:
    """Have each classifier label its job's texts, and return `count_labels` of that."""
    answers = [_Answers() for _ in tasks]
    warnings: list[Counter[str]] = [Counter() for _ in tasks]
    most = max(len(job.texts) for job in jobs)
    for start in range(0, most, _ROWS_AT_A_TIME):
        parts = [job.texts[start : start + _ROWS_AT_A_TIME] for job in jobs]
        progress = part_of(on_progress, start / most, max(map(len, parts)) / most)
        for number, rows in enumerate(predict_together(tasks, parts, progress)):
            warnings[number] += count_warnings(rows)
            for (prediction,) in rows:
                answers[number].add(prediction)
    for message in dict.fromkeys(text for tally in warnings for text in format_warnings(tally)):
        log.warning("%s", message)
    return [
        TaskCounts(
            name=job.name,
            counts=_count(task, job, given, quotes),
            by=" / ".join(job.columns.by) or None,
            compare=job.columns.compare,
            weight=job.columns.weight,
        )
        for task, job, given in zip(tasks, jobs, answers, strict=True)
    ]


def _count(task: Task, job: CountJob, answers: _Answers, quotes: int) -> Counts:
    others = [position for position in range(len(job.texts)) if position not in job.labelled]
    sample = [number for number, position in enumerate(others) if position in job.checked]
    if 0 < len(sample) < len(others):
        check_random(
            sample,
            was_example=task.fitted_on([job.texts[position] for position in others]),
            confidences=[answers.confidences[position] for position in others],
        )
    output = task.spec.labelling()
    weights = job.breakdown.weights
    counts = count_labels(
        output.labels,
        answers.labels,
        labelled=job.labelled,
        checked=job.checked,
        groups=job.breakdown.groups,
        multi_label=output.multi_label,
        weights=weights,
        waves=job.breakdown.waves,
        feelings=answers.feelings,
    )
    if not quotes:
        return counts
    truth = {**job.checked, **job.labelled}
    present = {entry.label for entry in counts.total.labels if entry.share}
    undisputed = []
    for position, labels in enumerate(answers.labels):
        answer = () if weights and not weights[position] else truth.get(position)
        allowed = present if answer is None else answer
        undisputed.append([label for label in labels if label in allowed])
    return replace(counts, quotes=find_quotes(task, job.texts, undisputed, quotes))
