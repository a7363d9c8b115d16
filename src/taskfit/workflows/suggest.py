"""The rows most worth labelling next: uncertain ones that are unlike each other."""

import random
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer

from taskfit.classify.task import ClassifierTask
from taskfit.extract.generative.task import ExtractorTask

_CANDIDATES, _FIELD_CANDIDATES = 300, 40
"""Rows read for one choice. More would keep someone who is labelling waiting."""
_SHORTLIST = 10


def suggest(
    task: ClassifierTask | ExtractorTask,
    texts: Sequence[str],
    labelled: Collection[int],
    count: int,
    seed: int = 0,
) -> list[int]:
    """Up to `count` positions in `texts`, the least certain first (Zhdanov 2019).

    The least certain candidates are grouped by k-means, weighted by their uncertainty, and each
    group gives its most central row. So one kind of hard row cannot take every place.
    """
    known = {texts[position] for position in labelled}
    first = {t: n for n, t in reversed(list(enumerate(texts))) if t.strip() and t not in known}
    most = max(_CANDIDATES if isinstance(task, ClassifierTask) else _FIELD_CANDIDATES, 4 * count)
    # Another sample after each label, so that no row of a long file is out of reach.
    rng = random.Random(f"{seed} {len(known)}")
    candidates = rng.sample(sorted(first.values()), min(most, len(first)))
    if not candidates:
        return []
    doubts, vectors = _read(task, [texts[position] for position in candidates])
    shortlist = np.argsort(-doubts, kind="stable")[: _SHORTLIST * count]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Texts that the model reads alike.
        groups = KMeans(min(count, len(shortlist)), n_init=1, random_state=seed % 2**32)
        distances = groups.fit_transform(vectors[shortlist], sample_weight=doubts[shortlist] + 1e-6)
    chosen: list[int] = []
    for column in distances.T:
        chosen.append(next(n for n in np.argsort(column, kind="stable") if n not in chosen))
    return [candidates[shortlist[n]] for n in sorted(chosen)]


def _read(task: ClassifierTask | ExtractorTask, texts: list[str]) -> tuple[Any, Any]:
    """Each text's uncertainty [texts], and a unit vector for it [texts, features]."""
    if isinstance(task, ExtractorTask):
        doubts = [1 - min(d["confidence"] for d in row.values()) for row in task.details(texts)]
        grams = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=2**12)
        return np.array(doubts), grams.transform(texts).toarray()
    with torch.no_grad():
        read = task.reader(task.readable(texts))
        vectors = read.mean(task.encoder.embed(read.tokens, task.adapter))
        found = task.head(vectors)
    if task.record.multi_label:
        margins = (2 * found - 1).abs().amin(1)
    else:
        margins = found.topk(2).values.diff().abs()[:, 0]
    return (1 - margins).numpy(), vectors.cpu().numpy()
