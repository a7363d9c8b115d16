"""HYPTER's protocol: answer unseen sub-tasks from their descriptions alone."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from taskfit.errors import TaskfitError
from taskfit.generators.loading import OpenHypernetwork
from taskfit.generators.schema import HypernetworkRecord
from taskfit.generators.views import View
from taskfit.metrics.intervals import bootstrap
from taskfit.training.hypter.datasets import SubTaskSet, describe
from taskfit.training.hypter.scoring import Answers, answer, overall_scores, subtask_scores


def view_for(record: HypernetworkRecord, folder: Path) -> View:
    """The set is worded as in training: like its namesake, or like the only set that there was."""
    name = folder.resolve().name
    known = [view for view in record.views if view.set == name or len(record.views) == 1]
    return known[0] if known else View(set=name)


@torch.no_grad()
def answer_all(
    opened: OpenHypernetwork,
    view: View,
    data: SubTaskSet,
    control: str | None,
    seed: int,
    on_progress: Callable[[int], object],
) -> Answers:
    """With the control `shuffled`, only the hypernetwork gets another description."""
    descriptions = [describe(view, task)[0] for task in data.subtasks]
    read = deranged(descriptions, seed) if control == "shuffled" else {d: d for d in descriptions}
    answers: list[list[str]] = []
    for task in data.subtasks:
        answers.append(
            answer(
                opened.backbone,
                opened.record.prompt,
                view,
                task,
                lambda description: opened.adapter(read[description], control),
            )
        )
        on_progress(len(answers))
    return answers


def deranged(descriptions: Sequence[str], seed: int) -> dict[str, str]:
    """Another of the descriptions for each."""
    order = sorted(set(descriptions))
    if len(order) < 2:
        raise TaskfitError(
            "There is one description, so none to swap it with. Give more sub-tasks."
        )
    random.Random(seed).shuffle(order)
    return dict(zip(order, order[1:] + order[:1], strict=True))


def report(data: SubTaskSet, answers: Answers) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The summary, and each sub-task's scores. `interval` is for `accuracy`, over sub-tasks."""
    sizes = [len(task.examples) for task in data.subtasks]
    summary: dict[str, Any] = {"subtasks": len(sizes), "examples": sum(sizes)}
    if not data.answered:
        return summary, []
    each = subtask_scores(data, answers)
    summary |= overall_scores(data, answers)
    if "accuracy" in summary:
        summary["interval"] = bootstrap([scores["accuracy"] for scores in each], sizes)
    named = zip(data.subtasks, sizes, each, strict=True)
    return summary, [{"name": task.name, "examples": size} | scores for task, size, scores in named]
