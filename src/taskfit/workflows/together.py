"""Predicting with several tasks at once, so that those which can share a pass do."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from taskfit.tasks.base import OnProgress, Task, ignore_progress, part_of
from taskfit.text.predictions import Prediction

PredictionsByTask = list[list[list[Prediction]]]
"""By task, then by text, then by output."""


def predict_together(
    tasks: Sequence[Task[Any]],
    texts_by_task: Sequence[Sequence[str]],
    on_progress: OnProgress = ignore_progress,
) -> PredictionsByTask:
    """Return each task's predictions for its texts. Tasks that read the same texts alike share."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for number, (task, texts) in enumerate(zip(tasks, texts_by_task, strict=True)):
        groups[task.batch_key(), tuple(texts)].append(number)

    predictions: dict[int, list[list[Prediction]]] = {}
    for numbers in groups.values():
        group = [tasks[number] for number in numbers]
        progress = part_of(on_progress, len(predictions) / len(tasks), len(group) / len(tasks))
        by_task = group[0].predict_together(group, texts_by_task[numbers[0]], progress)
        predictions.update(zip(numbers, by_task, strict=True))
    return [predictions[number] for number in range(len(tasks))]


def predict_pairs(pairs: Sequence[tuple[Task[Any], str]]) -> list[list[Prediction]]:
    """Return each text's predictions under its own task, which may be of any kind."""
    pairs_by_kind: dict[type[Task[Any]], list[tuple[Task[Any], str]]] = defaultdict(list)
    for task, text in pairs:
        pairs_by_kind[type(task)].append((task, text))
    rows = {kind: iter(kind.predict_pairs(group)) for kind, group in pairs_by_kind.items()}
    return [next(rows[type(task)]) for task, _ in pairs]
