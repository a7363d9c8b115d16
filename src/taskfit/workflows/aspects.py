"""Turning the vectors of clauses away from their feeling and their text's subject."""

import math
from collections.abc import Sequence

import numpy as np

from taskfit.model.heads.pooled.neighbours import Floats, unit_rows
from taskfit.workflows.phrases import Embed

_SUBJECTS = ("It was", "The product is", "The staff were")
_OPPOSITES = (
    ("good", "bad"),
    ("great", "terrible"),
    ("excellent", "poor"),
    ("amazing", "awful"),
    ("wonderful", "horrible"),
    ("perfect", "disappointing"),
    ("the best", "the worst"),
    ("very nice", "not good"),
)
_DIMENSIONS = 48
_DAMPING = 2
_TINY = 1e-12


def without_feeling(vectors: Floats, embed: Embed) -> Floats:
    """Return unit vectors that say neither whether a clause judges, nor which way."""
    good, bad = (
        embed([f"{subject} {word}" for subject in _SUBJECTS for word in words]).mean(0)
        for words in zip(*_OPPOSITES, strict=True)
    )
    plain = embed(_SUBJECTS).mean(0)
    axes, _ = np.linalg.qr(np.stack([good - plain, bad - plain], axis=1))
    return unit_rows(vectors - vectors @ axes @ axes.T)


def without_subject(vectors: Floats, texts: Sequence[Sequence[Sequence[int]]]) -> Floats:
    """Return unit vectors, shrunk along the directions in which a text's sentences agree.

    What lasts from one sentence to the next is the thing reviewed, whereas themes change.

    Args:
        vectors: [clauses, features].
        texts: For each sentence of each text, its rows of `vectors`.
    """
    centred = vectors - vectors.mean(0)
    components = np.linalg.eigh(centred.T @ centred)[1][:, -_DIMENSIONS:]
    points = centred @ components
    covariance = np.zeros((points.shape[1],) * 2)
    rows = []
    for text in texts:
        of_text = [row for sentence in text for row in sentence]
        rows += of_text
        for sentence in text if len(text) > 1 else ():
            own = points[list(sentence)].sum(0)
            others = (points[of_text].sum(0) - own) / (len(of_text) - len(sentence))
            covariance += np.outer(own, others)
    agreement, axes = np.linalg.eigh((covariance + covariance.T) / 2)
    correlations = agreement / (np.square(points[rows] @ axes).sum(0) + _TINY)
    by_chance = math.sqrt(_DIMENSIONS / len(rows))
    shrinking = np.where(correlations > by_chance, 1 - (1 - correlations.clip(0, 1)) ** _DAMPING, 0)
    shrunk = centred - (points @ axes * shrinking) @ (components @ axes).T
    return unit_rows(shrunk.astype(vectors.dtype))
