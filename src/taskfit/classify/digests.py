"""Recognising the texts that a task was fitted on, without keeping them."""

import hashlib
from collections.abc import Iterable

import numpy as np

from taskfit.arrays import Array


def digests(texts: Iterable[str]) -> Array:
    """Return a 64-bit digest of each text: [texts]. Case and spacing do not count."""
    numbers = []
    for text in texts:
        key = " ".join(text.casefold().split()).encode(errors="replace")
        numbers.append(int.from_bytes(hashlib.sha256(key).digest()[:8], signed=True))
    return np.array(numbers, dtype=np.int64)
