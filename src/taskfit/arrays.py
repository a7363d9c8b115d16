"""NumPy arrays, in which tasks hold their weights and predict, so that they need no torch."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Array = NDArray[Any]
Shape = tuple[int, ...]


def to_array(tensor: "Tensor") -> Array:
    """Return a copy of a tensor's values, from any device and without its gradient."""
    return tensor.detach().cpu().numpy().copy()


def sigmoid(logits: Array) -> Array:
    """Return 1 / (1 + exp(-logits)) in float64, without overflow.

    >>> sigmoid(np.array([-1e4, 0, 1e4])).tolist()
    [0.0, 0.5, 1.0]
    """
    probabilities: Array = np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
    return probabilities


def softmax(logits: Array) -> Array:
    """Return the probabilities for logits [rows, classes], in float64."""
    logits = logits.astype(np.float64)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    probabilities: Array = odds / odds.sum(1, keepdims=True)
    return probabilities
