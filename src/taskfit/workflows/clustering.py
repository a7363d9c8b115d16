"""Grouping texts' vectors into categories, and choosing how many there are."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score

from taskfit.model.heads.pooled.neighbours import Floats, smooth, unit_rows

Assignments = NDArray[np.int64]

_FEWEST_DIMENSIONS = 32
_DIMENSIONS_PER_CLUSTER = 2
_SMOOTHING = 0.8
_STARTS = 10

_COUNTS_TRIED = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 25, 30)
"""A person has to read the categories, so more than these are found only on request."""
_ROWS_PER_CLUSTER = 15
_SMALL_COUNT = 4
_ROWS_SCORED = 1_500
_NEARLY_BEST = 0.93
_FEW_CLUSTERS_DISCOUNT = 0.5
"""The silhouette favours two or three clusters, which tell a reader little."""

_FINE_CLUSTERS = 20
_ROWS_PER_FINE_CLUSTER = 5
_TWINS_COSINE = 0.25
"""Of two clusters' directions from the mean of all rows."""


def cluster(vectors: Floats, weights: Floats, *, count: int | None, seed: int) -> Assignments:
    """Return each row's cluster. Rows that the model reads alike may leave fewer than `count`.

    k-means runs on the main components of the vectors, smoothed over each row's neighbours, so
    that it follows dense regions and not the wording of single texts.

    Args:
        vectors: [rows, features], of different texts.
        weights: [rows], how often each text occurs.
        count: The number of clusters, at most that of the rows; or None to choose it.
        seed: For k-means' starts.
    """
    if len(vectors) == 1 or count == 1:
        return np.zeros(len(vectors), dtype=np.int64)
    dimensions = max(_FEWEST_DIMENSIONS, _DIMENSIONS_PER_CLUSTER * (count or 0))
    components = unit_rows(_project(vectors, dimensions))
    points = unit_rows(smooth(components, vectors, _SMOOTHING))
    if count is None:
        count = _choose_count(points, weights, seed)
    return _run_kmeans(points, weights, count=count, starts=_STARTS, seed=seed)


def cluster_and_merge(
    vectors: Floats, weights: Floats, *, count: int | None, seed: int
) -> Assignments:
    """Return what `cluster` does, by making too many clusters and merging near twins.

    k-means alone would split the commonest theme, and leave the rare ones no cluster.
    """
    most = max(len(vectors) // _ROWS_PER_FINE_CLUSTER, count or min(len(vectors), 2))
    fine_count = min(max(_FINE_CLUSTERS, 2 * (count or 0)), most)
    fine = cluster(vectors, weights, count=fine_count, seed=seed)
    numbers, fine = np.unique(fine, return_inverse=True)
    if len(numbers) <= (count or 1):
        return fine
    centred = unit_rows(vectors - vectors.mean(0))
    centres = unit_rows(np.stack([centred[fine == n].mean(0) for n in range(len(numbers))]))
    distances = (1 - centres @ centres.T)[np.triu_indices(len(centres), 1)].clip(min=0)
    tree = linkage(distances, "average")
    if count is None:
        merged: Assignments = fcluster(tree, 1 - _TWINS_COSINE, "distance")[fine]
    else:
        merged = fcluster(tree, count, "maxclust")[fine]
    return merged


def _project(vectors: Floats, dimensions: int) -> Floats:
    """Return the rows' directions from their mean, in their main components."""
    centred = unit_rows(vectors - vectors.mean(0))
    _, axes = np.linalg.eigh(centred.T @ centred)
    projected: Floats = centred @ axes[:, -dimensions:]
    return projected


def _choose_count(points: Floats, weights: Floats, seed: int) -> int:
    """Return the fewest clusters whose silhouette is nearly the best."""
    most = max(len(points) // _ROWS_PER_CLUSTER, min(_SMALL_COUNT, len(points) // 2))
    sample = np.random.default_rng(seed).permutation(len(points))[:_ROWS_SCORED]
    scores = {}
    for count in _COUNTS_TRIED:
        if count > most:
            break
        clusters = _run_kmeans(points[sample], weights[sample], count=count, starts=2, seed=seed)
        if len(set(clusters)) > 1:
            silhouette = max(silhouette_score(points[sample], clusters), 0)
            scores[count] = silhouette * (1 - _FEW_CLUSTERS_DISCOUNT / count)
    if not scores:
        return 2
    enough = _NEARLY_BEST * max(scores.values())
    return min(count for count, score in scores.items() if score >= enough)


def _run_kmeans(
    points: Floats, weights: Floats, *, count: int, starts: int, seed: int
) -> Assignments:
    kmeans = KMeans(count, n_init=starts, random_state=seed % 2**32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Texts that the model reads alike.
        clusters: Assignments = kmeans.fit_predict(points, sample_weight=weights)
    return clusters
