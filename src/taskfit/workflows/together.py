"""Several tasks in the same passes through their backbone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from taskfit.classify.task import ClassifierTask, classify
from taskfit.extract.generative.task import ExtractorTask
from taskfit.tasks.cut_texts import Limit
from taskfit.text.predictions import Answer


@dataclass(frozen=True)
class Answered:
    """`answers`: by task, then text, then field. `cut`: texts that reached each limit."""

    answers: list[list[list[Answer]]]
    cut: Counter[Limit]


def answer_together(
    tasks: Sequence[ClassifierTask | ExtractorTask],
    texts: Sequence[Sequence[str]],
    on_progress: Callable[[float], object] = lambda share: None,
) -> Answered:
    """`texts`: each task's own. Classifiers that read the same texts alike share the trunk."""
    groups: dict[object, list[int]] = defaultdict(list)
    for n, task in enumerate(tasks):
        shares = isinstance(task, ClassifierTask) and (task.reader, task.runtime, task.record.clean)
        groups[(shares, tuple(texts[n])) if shares else n].append(n)
    found: dict[int, list[list[Answer]]] = {}
    cut: Counter[Limit] = Counter()
    for numbers in groups.values():

        def advance(share: float, size: int = len(numbers)) -> None:
            on_progress((len(found) + share * size) / len(tasks))

        own = texts[numbers[0]]
        if alike := {n: task for n in numbers if isinstance(task := tasks[n], ClassifierTask)}:
            probabilities, count = classify(list(alike.values()), own, advance)
            for (n, task), rows in zip(alike.items(), probabilities, strict=True):
                found[n] = [[answer] for answer in task.best(rows)]
            cut[alike[numbers[0]].limit] += count
        else:
            found[numbers[0]] = tasks[numbers[0]].answers(own, advance)
    return Answered([found[n] for n in range(len(tasks))], cut)


@torch.no_grad()
def label_together(pairs: Sequence[tuple[ClassifierTask, str]]) -> list[Answer]:
    """Each text's label under its own task. In torch, every row of a batch has its own adapter."""
    alike: dict[object, dict[ClassifierTask, list[str]]] = defaultdict(lambda: defaultdict(list))
    for task, text in dict.fromkeys(pairs):
        kind = (task.encoder, task.record.adapter) if task.runtime == "torch" else task
        alike[kind][task].append(text)
    found: dict[tuple[ClassifierTask, str], Answer] = {}
    for texts_of in alike.values():
        for (task, texts), rows in zip(texts_of.items(), _by_row(texts_of), strict=True):
            found |= {(task, t): answer for t, answer in zip(texts, task.best(rows), strict=True)}
    return [found[pair] for pair in pairs]


def _by_row(texts_of: dict[ClassifierTask, list[str]]) -> list[torch.Tensor]:
    """Each task's probabilities: [its texts, its classes]."""
    first = next(iter(texts_of))
    if first.runtime != "torch":
        return classify([first], texts_of[first])[0]
    texts_of = {task: task.readable(texts) for task, texts in texts_of.items()}
    reads = {task: task.reader(texts) for task, texts in texts_of.items()}
    tokens = [row for read in reads.values() for row in read.tokens]
    adapters = [t.adapter for t, read in reads.items() for _ in read.tokens if t.adapter]
    sizes = [len(read.tokens) for read in reads.values()]
    found = []
    for task, own in zip(
        reads, first.encoder.embed(tokens, adapters or None).split(sizes), strict=True
    ):
        filled = own.new_tensor([[bool(text.strip())] for text in texts_of[task]])
        logits = task.logits(own * filled[reads[task].owners])
        found.append(task.activated(reads[task].mean(logits)))
    return found
