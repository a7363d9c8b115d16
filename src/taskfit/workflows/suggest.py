"""The rows to label next: uncertain ones that are unlike each other, or a label's likeliest."""

import random
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from taskfit.model.progress import OnProgress
from taskfit.model.task import Task
from taskfit.text.labels import Label
from taskfit.workflows.evaluate import score_labels

_CANDIDATES_PER_ROW = 4
_SHORTLISTED_PER_ROW = 10


def suggest(
    task: Task, texts: Sequence[str], labelled: Collection[int], count: int, seed: int = 0
) -> list[int]:
    """Return up to `count` positions in `texts`, the least certain first (Zhdanov 2019).

    The least certain candidates are grouped by k-means, weighted by their uncertainty, and each
    group gives its most central row. So one kind of hard row cannot take every place.

    Args:
        task: What judges the rows.
        texts: Every row's text.
        labelled: The positions of the rows that have a label already.
        count: The number of rows wanted.
        seed: For every random choice.
    """
    labelled_texts = {texts[position] for position in labelled}
    unlabelled = _first_positions(texts, skip=labelled_texts)
    if not unlabelled:
        return []
    # Another sample after each label, so that no row of a long file is out of reach.
    rng = random.Random(f"{seed} {len(labelled_texts)}")
    sample_size = max(task.head.suggestion_candidates, _CANDIDATES_PER_ROW * count)
    candidates = rng.sample(unlabelled, min(sample_size, len(unlabelled)))

    uncertainty = task.uncertainty([texts[position] for position in candidates])
    order = np.argsort(-uncertainty, kind="stable")[: _SHORTLISTED_PER_ROW * count]
    shortlist = [candidates[number] for number in order]
    vectors = task.head.embed([texts[position] for position in shortlist])
    central = choose_central_rows(vectors, uncertainty[order], count=count, seed=seed)
    return [shortlist[number] for number in central]


def rank_by_label(
    task: Task, texts: Sequence[str], labelled: Collection[int], label: Label, progress: OnProgress
) -> list[tuple[int, float]]:
    """Return each different unlabelled text's position and probability, the most likely first."""
    positions = _first_positions(texts, skip={texts[position] for position in labelled})
    if not positions:
        return []
    _, probabilities = score_labels(task, [texts[position] for position in positions], progress)
    of_label = probabilities[:, task.spec.labelling().labels.index(label)].tolist()
    return sorted(zip(positions, of_label, strict=True), key=lambda pair: -pair[1])


def _first_positions(texts: Sequence[str], *, skip: Collection[str]) -> list[int]:
    """Return the position at which each different text first stands, but for empty ones."""
    positions: dict[str, int] = {}
    for position, text in enumerate(texts):
        if text.strip() and text not in skip:
            positions.setdefault(text, position)
    return list(positions.values())


def choose_central_rows(
    vectors: NDArray[Any], weights: NDArray[Any], *, count: int, seed: int
) -> list[int]:
    """Group the vectors [rows, features], and return each group's most central row, sorted."""
    kmeans = KMeans(min(count, len(vectors)), n_init=1, random_state=seed % 2**32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Texts that the model reads alike.
        distances = kmeans.fit_transform(vectors, sample_weight=weights + 1e-6)
    chosen: set[int] = set()
    for distances_to_centre in distances.T:
        nearest_first = np.argsort(distances_to_centre, kind="stable").tolist()
        chosen.add(next(row for row in nearest_first if row not in chosen))
    return sorted(chosen)
