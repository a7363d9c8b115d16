"""ZEST's scores over tasks (Weller et al. 2020): mean F1, C@75 and C@90."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from statistics import fmean
from typing import Any

from taskfit.errors import TaskfitError
from taskfit.training.hypter.formats import ZestTask
from taskfit.training.hypter.kilt import average_scores
from taskfit.training.hypter.zest_answers import compute_f1, score_example

log = logging.getLogger(__name__)

SCORE_NAMES = ("mean", "75", "90")
DERIVED_TYPES = ("paraphrase", "target_semantics")
"""A task of these types scores no more than the base task that it derives from."""

_NEVER_SCORED = "Are there any buildings named after this president?"
"""The official evaluator skips this task."""


def score_zest(tasks: Sequence[ZestTask], predictions: Sequence[str]) -> dict[str, Any]:
    """Return `mean`, `75` and `90`, each a mean over the types of task, and the same `by_type`."""
    examples = sum(len(task.examples) for task in tasks)
    if len(predictions) != examples:
        raise TaskfitError(
            f"There are {len(predictions)} predictions for {examples} examples. Give one line for "
            "each example, in the gold file's order."
        )
    remaining = iter(predictions)
    scored_tasks = []
    for task in tasks:
        f1 = score_task(task, list(islice(remaining, len(task.examples))))
        if task.question != _NEVER_SCORED:
            scored_tasks.append((task, f1))
    by_type = {}
    for task_type, f1s in _group_by_type(scored_tasks).items():
        by_type[task_type] = {
            "mean": fmean(f1s),
            "75": fmean(f1 >= 0.75 for f1 in f1s),
            "90": fmean(f1 >= 0.9 for f1 in f1s),
        }
    if not by_type:
        raise TaskfitError("No task can be scored. Include the tasks that these derive from.")
    return {**average_scores(list(by_type.values())), "by_type": by_type}


def score_task(task: ZestTask, predictions: Sequence[str]) -> float:
    """Return a task's F1.

    A correct n/a earns nothing; a wrong one costs recall, and a needless answer costs precision.
    """
    items = []
    for example, prediction in zip(task.examples, predictions, strict=True):
        items += score_example(prediction, example.alternatives)
    earned = sum(item.score for item in items if not (item.gold_absent or item.predicted_absent))
    answered = sum(not item.predicted_absent for item in items)
    answerable = sum(not item.gold_absent for item in items)
    return compute_f1(earned, predicted=answered, gold=answerable)


def _group_by_type(scored_tasks: Sequence[tuple[ZestTask, float]]) -> dict[str, list[float]]:
    """Return the tasks' F1s by their type, with each derived task's capped by its base's."""
    base_f1s = {}
    for task, f1 in scored_tasks:
        if task.type.generalization_type == "normal":
            base_f1s[task.id] = f1
    by_type = defaultdict(list)
    without_base = 0
    for task, f1 in scored_tasks:
        task_type = task.type.generalization_type
        bases = [base for base in task.type.derives_from if base in base_f1s]
        if task_type not in DERIVED_TYPES:
            by_type[task_type].append(f1)
        elif bases:
            by_type[task_type].append(min(f1, base_f1s[bases[-1]]))
        else:
            without_base += 1
    if without_base:
        log.warning("Left out %d derived tasks whose base task is not in the file.", without_base)
    return by_type
