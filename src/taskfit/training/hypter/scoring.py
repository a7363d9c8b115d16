"""Answering sub-tasks from their descriptions, and scoring the answers as their benchmark does."""

import json
import logging
from collections.abc import Callable, Sequence
from statistics import fmean

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.seq2seq import TextToText
from taskfit.generators.settings import Prompt
from taskfit.generators.views import View
from taskfit.text.fields import ABSENT
from taskfit.training.hypter.benchmark_files import ZestTask, ZestType
from taskfit.training.hypter.datasets import SubTask, SubTaskSet, describe
from taskfit.training.hypter.kilt import answer_scores
from taskfit.training.hypter.zest import DERIVED, score_zest, task_f1
from taskfit.training.jsonl import read_rows

log = logging.getLogger(__name__)

Answers = Sequence[Sequence[str]]
"""By sub-task, then by example."""


def answer(
    backbone: TextToText,
    prompt: Prompt,
    view: View,
    task: SubTask,
    adapter_for: Callable[[str], Adapter | None],
) -> list[str]:
    """HYPTER's inference (section 3): one adapter for the sub-task, then beam search."""
    description = describe(view, task)[0]
    texts = [prompt.of(*view.lay_out(description, example.input)) for example in task.examples]
    written = backbone.generate(
        backbone.tokenize(texts, prompt.max_length),
        adapter_for(description),
        prompt.max_answer,
        beams=prompt.beams,
        early_stopping=prompt.early_stopping,
    )
    return [ABSENT if text in ("", prompt.absent) else text for text in written]


def overall_scores(data: SubTaskSet, answers: Answers) -> dict[str, float]:
    """ZEST's `mean`, `75` and `90`; for the rest, KILT's means over all examples."""
    if data.format == "zest":
        tasks = _zest_gold(data)
        if all(task.type.generalization_type in DERIVED for task in tasks):
            log.warning("%s has no base tasks, so consistency is not scored.", data.path)
            alone = {"type": ZestType(generalization_type="normal")}
            tasks = [task.model_copy(update=alone) for task in tasks]
        scores = score_zest(tasks, [text for texts in answers for text in texts])
        return {key: scores[key] for key in ("mean", "75", "90")}
    each, sizes = subtask_scores(data, answers), [len(texts) for texts in answers]
    return {key: fmean([scores[key] for scores in each], sizes) for key in each[0]}


def subtask_scores(data: SubTaskSet, answers: Answers) -> list[dict[str, float]]:
    if data.format == "zest":
        return [{"f1": task_f1(*pair)} for pair in zip(_zest_gold(data), answers, strict=True)]
    each = []
    for task, texts in zip(data.subtasks, answers, strict=True):
        rows = [answer_scores(t, e.outputs) for t, e in zip(texts, task.examples, strict=True)]
        each.append({key: fmean(row[key] for row in rows) for key in rows[0]})
    return each


def prediction_lines(data: SubTaskSet, answers: Answers) -> list[str]:
    """In ZEST's official format for its files, else in KILT's; our own rows get ids NAME-NUMBER."""
    if data.format == "zest":
        return [json.dumps(text) for texts in answers for text in texts]
    return [
        json.dumps({"id": example.id or f"{task.name}-{number}", "output": [{"answer": text}]})
        for task, texts in zip(data.subtasks, answers, strict=True)
        for number, (example, text) in enumerate(zip(task.examples, texts, strict=True))
    ]


def _zest_gold(data: SubTaskSet) -> list[ZestTask]:
    """Read again, because scoring needs the types and every alternative."""
    return [
        gold.model_copy(update={"examples": gold.examples[: len(task.examples)]})
        for gold, task in zip(read_rows(data.path, ZestTask), data.subtasks, strict=True)
    ]
