"""The passages that are most typical of each label."""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from taskfit.model.task import Task
from taskfit.text.labels import Label
from taskfit.workflows.count_results import Quote

_CANDIDATES = 60
_CANDIDATES_PER_QUOTE = 4


def find_quotes(
    task: Task, texts: Sequence[str], labels: Sequence[Collection[Label]], count: int
) -> dict[Label, list[Quote]]:
    """Return up to `count` different passages for each label, the most typical first.

    They are the deciding passages of a sample of its rows. Of the surer half, those nearest to the
    mean of all are taken. A label that a text gets for what it does not say has none.

    Args:
        task: What gave the labels.
        texts: Every row's text.
        labels: For each row, the labels that it may be quoted for.
        count: The number wanted for each label.
    """
    rows_by_label = defaultdict(list)
    for position, row in enumerate(labels):
        for label in row:
            rows_by_label[label].append(position)
    rng = random.Random(0)
    size = max(_CANDIDATES, _CANDIDATES_PER_QUOTE * count)
    samples = {key: rng.sample(rows, min(size, len(rows))) for key, rows in rows_by_label.items()}
    positions = sorted(set().union(*samples.values()))
    explaining = task.with_settings(task.spec.with_evidence(), task.runtime)
    predicted = dict(zip(positions, explaining.predict([texts[p] for p in positions]), strict=True))
    quotes = {}
    for label, sample in samples.items():
        candidates = []
        for position in sample:
            (prediction,) = predicted[position]
            for item in prediction.items or [prediction]:
                if item.value == label and item.span is not None:
                    passage = " ".join(texts[position][slice(*item.span)].split())
                    feeling = item.parsed if isinstance(item.parsed, str) else None
                    candidates.append((item.confidence, Quote(passage, feeling)))
        candidates.sort(key=lambda candidate: -candidate[0])
        quotes[label] = _choose_typical(task, [quote for _, quote in candidates], count)
    return quotes


def _choose_typical(task: Task, surest_first: Sequence[Quote], count: int) -> list[Quote]:
    if not surest_first:
        return []
    vectors = task.head.embed([quote.text for quote in surest_first])
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    is_doubtful = np.arange(len(vectors)) >= len(vectors) / 2
    by_words: dict[str, Quote] = {}
    for number in np.lexsort((-vectors @ vectors.mean(0), is_doubtful)):
        quote = surest_first[number]
        by_words.setdefault("".join(filter(str.isalnum, quote.text.casefold())), quote)
    return list(by_words.values())[:count]
