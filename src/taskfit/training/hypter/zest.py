"""ZEST's scores over tasks (Weller et al. 2020): mean F1, C@75 and C@90."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from statistics import fmean
from typing import Any

from taskfit.errors import TaskfitError
from taskfit.training.hypter.benchmark_files import ZestTask
from taskfit.training.hypter.zest_answers import items
from taskfit.training.hypter.zest_spans import f1

log = logging.getLogger(__name__)

_NEVER_SCORED = "Are there any buildings named after this president?"
"""The official evaluator skips this task."""
DERIVED = ("paraphrase", "target_semantics")


def score_zest(tasks: Sequence[ZestTask], predictions: Sequence[str]) -> dict[str, Any]:
    """`mean`, `75` and `90`, each the mean over the types present, and the same `by_type`."""
    if len(predictions) != (count := sum(len(task.examples) for task in tasks)):
        raise TaskfitError(
            f"There are {len(predictions)} predictions for {count} examples. Give one line for "
            "each example, in the gold file's order."
        )
    lines = iter(predictions)
    own = [(task, task_f1(task, list(islice(lines, len(task.examples))))) for task in tasks]
    own = [(task, value) for task, value in own if task.question != _NEVER_SCORED]
    bases = {task.id: value for task, value in own if task.type.generalization_type == "normal"}
    scores = defaultdict(list)
    for task, value in own:
        if (kind := task.type.generalization_type) not in DERIVED:
            scores[kind].append(value)
        elif found := [bases[base] for base in task.type.derives_from if base in bases]:
            scores[kind].append(min(value, found[-1]))  # Consistency with the base task.
    if dropped := len(own) - sum(map(len, scores.values())):
        log.warning("Left out %d derived tasks whose base task is not in the file.", dropped)
    if not scores:
        raise TaskfitError("No task can be scored. Include the tasks that these derive from.")
    by_type = {
        kind: {"mean": fmean(values)}
        | {str(bar): fmean(value >= bar / 100 for value in values) for bar in (75, 90)}
        for kind, values in scores.items()
    }
    overall = {key: fmean(entry[key] for entry in by_type.values()) for key in ("mean", "75", "90")}
    return overall | {"by_type": by_type}


def task_f1(task: ZestTask, predictions: Sequence[str]) -> float:
    """A correct n/a earns nothing; a wrong one costs recall, and a needless answer precision."""
    scored = [
        item
        for example, prediction in zip(task.examples, predictions, strict=True)
        for item in items(prediction, example.alternatives)
    ]
    total = sum(item.score for item in scored if not (item.gold_absent or item.predicted_absent))
    answered = sum(not item.predicted_absent for item in scored)
    answerable = sum(not item.gold_absent for item in scored)
    return f1(total / answered if answered else 1.0, total / answerable if answerable else 1.0)
