"""Classifying texts for several tasks in the same passes through their backbone."""

from collections import defaultdict
from collections.abc import Sequence

import torch

from taskfit.data.results import Answer
from taskfit.tasks.fitted import FittedTask


@torch.no_grad()
def label_together(pairs: Sequence[tuple[FittedTask, str]]) -> list[Answer]:
    """Each text's label under its own task. Every row of a batch carries its own adapter."""
    alike: dict[object, dict[FittedTask, list[str]]] = defaultdict(lambda: defaultdict(list))
    for task, text in dict.fromkeys(pairs):
        alike[task.encoder, task.record.adapter][task].append(text)
    found: dict[tuple[FittedTask, str], Answer] = {}
    for texts_of in alike.values():
        encoder = next(iter(texts_of)).encoder
        tokens = [
            r for t, own in texts_of.items() for r in encoder.tokenize(own, t.record.max_length)
        ]
        adapters = [t.adapter for t, own in texts_of.items() for _ in own if t.adapter is not None]
        vectors = encoder.embed(tokens, adapters or None).split(list(map(len, texts_of.values())))
        for (task, texts), own in zip(texts_of.items(), vectors, strict=True):
            filled = own.new_tensor([[bool(text.strip())] for text in texts])
            answers = task.best((filled * own @ task.weight.T).cpu().double().softmax(1))
            found |= {(task, text): answer for text, answer in zip(texts, answers, strict=True)}
    return [found[pair] for pair in pairs]
