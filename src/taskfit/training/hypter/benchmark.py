"""HYPTER's protocol: answering unseen sub-tasks from their descriptions, and scoring that."""

import json
import logging
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.seq2seq import TextToText
from taskfit.errors import TaskfitError
from taskfit.generators.loading import OpenHypernetwork
from taskfit.generators.schema import HypernetworkRecord
from taskfit.generators.settings import Prompt, View
from taskfit.metrics.intervals import bootstrap
from taskfit.text.fields import ABSENT
from taskfit.training.hypter.datasets import SubTask, SubTaskSet, lay_out, list_descriptions
from taskfit.training.hypter.formats import ZestTask, ZestType, read_zest_gold
from taskfit.training.hypter.kilt import average_scores, score_answer
from taskfit.training.hypter.zest import DERIVED_TYPES, SCORE_NAMES, score_task, score_zest

log = logging.getLogger(__name__)

AdapterFor = Callable[[str], Adapter | None]
"""Gives the adapter for a description."""
Answers = Sequence[Sequence[str]]
"""By sub-task, then by example."""


def choose_view(record: HypernetworkRecord, folder: Path) -> View:
    """Return the wording that training gave this set, or the only set that there was."""
    name = folder.resolve().name
    for view in record.views:
        if view.set == name or len(record.views) == 1:
            return view
    return View(set=name)


def answer_subtask(
    task: SubTask, *, backbone: TextToText, prompt: Prompt, view: View, adapter_for: AdapterFor
) -> list[str]:
    """Return an answer for each example: one adapter, then beam search (section 3)."""
    description = list_descriptions(view, task)[0]
    prompts = []
    for example in task.examples:
        laid_out = lay_out(view, view.layouts[0], description=description, text=example.input)
        prompts.append(prompt.of(*laid_out))
    answers = backbone.generate(
        backbone.tokenize(prompts, prompt.max_length),
        adapter_for(description),
        prompt.max_answer,
        beams=prompt.beams,
        early_stopping=prompt.early_stopping,
    )
    return [ABSENT if answer in ("", prompt.absent) else answer for answer in answers]


@torch.no_grad()
def answer_set(
    generator: OpenHypernetwork,
    view: View,
    data: SubTaskSet,
    *,
    control: str | None,
    seed: int,
    on_progress: Callable[[int], object],
) -> Answers:
    """Return a saved hypernetwork's answers to a whole set.

    With the control `shuffled`, the hypernetwork reads another sub-task's description, and the
    prompt keeps its own.
    """
    swapped = {}
    if control == "shuffled":
        descriptions = [list_descriptions(view, task)[0] for task in data.subtasks]
        swapped = swap_descriptions(descriptions, seed)

    def adapter_for(description: str) -> Adapter | None:
        return generator.adapter(swapped.get(description, description), control)

    answers = []
    for task in data.subtasks:
        task_answers = answer_subtask(
            task,
            backbone=generator.backbone,
            prompt=generator.record.prompt,
            view=view,
            adapter_for=adapter_for,
        )
        answers.append(task_answers)
        on_progress(len(answers))
    return answers


def swap_descriptions(descriptions: Sequence[str], seed: int) -> dict[str, str]:
    """Return, for each description, another one of them."""
    order = sorted(set(descriptions))
    if len(order) < 2:
        raise TaskfitError(
            "There is one description, so none to swap it with. Give more sub-tasks."
        )
    random.Random(seed).shuffle(order)
    return dict(zip(order, order[1:] + order[:1], strict=True))


def score_set(data: SubTaskSet, answers: Answers) -> dict[str, float]:
    """Return ZEST's `mean`, `75` and `90`; for other sets, KILT's means over all examples."""
    if data.format != "zest":
        return average_scores(score_subtasks(data, answers), weights=list(map(len, answers)))
    tasks = _read_gold(data)
    if all(task.type.generalization_type in DERIVED_TYPES for task in tasks):
        log.warning("%s has no base tasks, so consistency is not scored.", data.path)
        tasks = [task.model_copy(update={"type": ZestType()}) for task in tasks]
    predictions: list[str] = []
    for task_answers in answers:
        predictions += task_answers
    scores = score_zest(tasks, predictions)
    return {name: scores[name] for name in SCORE_NAMES}


def score_subtasks(data: SubTaskSet, answers: Answers) -> list[dict[str, float]]:
    """Return each sub-task's scores: ZEST's `f1`, or else KILT's three."""
    scores = []
    if data.format == "zest":
        for gold, task_answers in zip(_read_gold(data), answers, strict=True):
            scores.append({"f1": score_task(gold, task_answers)})
        return scores
    for task, task_answers in zip(data.subtasks, answers, strict=True):
        by_example = []
        for example, answer in zip(task.examples, task_answers, strict=True):
            by_example.append(score_answer(answer, example.outputs))
        scores.append(average_scores(by_example))
    return scores


def summarise(data: SubTaskSet, answers: Answers) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the set's figures, and a row for each sub-task. `interval` is that of `accuracy`."""
    sizes = [len(task.examples) for task in data.subtasks]
    summary: dict[str, Any] = {"subtasks": len(sizes), "examples": sum(sizes)}
    if data.find_unanswered() is not None:
        return summary, []
    rows: list[dict[str, Any]] = []
    for task, scores in zip(data.subtasks, score_subtasks(data, answers), strict=True):
        rows.append({"name": task.name, "examples": len(task.examples), **scores})
    summary |= score_set(data, answers)
    if "accuracy" in summary:
        summary["interval"] = bootstrap([row["accuracy"] for row in rows], sizes)
    return summary, rows


def format_predictions(data: SubTaskSet, answers: Answers) -> list[str]:
    """Return lines in ZEST's official format for its files, and in KILT's for any other.

    An example without an id gets `NAME-NUMBER`.
    """
    lines = []
    for task, task_answers in zip(data.subtasks, answers, strict=True):
        for number, (example, answer) in enumerate(zip(task.examples, task_answers, strict=True)):
            if data.format == "zest":
                lines.append(json.dumps(answer))
            else:
                row_id = example.id or f"{task.name}-{number}"
                lines.append(json.dumps({"id": row_id, "output": [{"answer": answer}]}))
    return lines


def _read_gold(data: SubTaskSet) -> list[ZestTask]:
    """Read a ZEST file again, because scoring needs the tasks' types and every alternative."""
    tasks = []
    for gold, task in zip(read_zest_gold(data.path), data.subtasks, strict=True):
        tasks.append(gold.model_copy(update={"examples": gold.examples[: len(task.examples)]}))
    return tasks
