"""Smoothing values over the graph that joins each text to those most like it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

Floats = NDArray[np.floating[Any]]

_NEIGHBOURS = 7
_ROWS_PER_NEIGHBOUR = 8
"""Among few rows, so many would reach into other categories."""
_ROUNDS = 10
_ROWS_AT_A_TIME = 512
_TINY = 1e-6


def unit_rows(vectors: Floats) -> Floats:
    """Return the rows scaled to length 1. A row of zeros stays so."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled: Floats = vectors / np.maximum(lengths, _TINY)
    return scaled


def smooth(values: Floats, vectors: Floats, strength: float) -> Floats:
    """Return each row's values blended with its neighbours' (Zhou et al. 2004).

    The result nears the fixed point of F = (1 - strength) values + strength A F, in which a row
    of A averages over that row's neighbours.

    Args:
        values: [rows, any], of two rows or more.
        vectors: [rows, features], by which the neighbours are found.
        strength: From 0, which changes nothing, to 1.
    """
    averaging = _link_neighbours(vectors)
    smoothed = values
    for _ in range(_ROUNDS):
        smoothed = (1 - strength) * values + strength * (averaging @ smoothed)
    return smoothed


def _link_neighbours(vectors: Floats) -> csr_array:
    """Return A: [rows, rows]. Links run both ways, and weigh their squared cosine."""
    rows = len(vectors)
    count = max(min(_NEIGHBOURS, rows // _ROWS_PER_NEIGHBOUR), 1)
    # What all of the texts share says nothing of which are alike.
    centred = unit_rows(vectors - vectors.mean(0))
    neighbours = np.empty((rows, count), dtype=np.int64)
    weights = np.empty((rows, count), dtype=vectors.dtype)
    for start in range(0, rows, _ROWS_AT_A_TIME):
        part = slice(start, start + _ROWS_AT_A_TIME)
        cosines = centred[part] @ centred.T
        np.fill_diagonal(cosines[:, part], -np.inf)
        neighbours[part] = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
        nearest = np.take_along_axis(cosines, neighbours[part], axis=1)
        weights[part] = np.square(nearest.clip(min=0)) + _TINY
    row_starts = np.arange(rows + 1) * count
    links = csr_array((weights.ravel(), neighbours.ravel(), row_starts), shape=(rows, rows))
    links = links + links.T
    return csr_array(diags_array(1 / links.sum(1)) @ links)
