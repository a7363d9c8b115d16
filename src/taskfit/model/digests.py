"""Recognising the texts that a task was fitted on, without keeping them.

Whoever has a digest can test guesses against it. So a saved task holds none: they stay in a
private cache of the user who saved it.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from taskfit.arrays import Array
from taskfit.storage.cache import cache_folder, keep_privately

_STORED = np.dtype("<i8")


def digests(texts: Iterable[str]) -> Array:
    """Return a 64-bit digest of each text: [texts]. Case and spacing do not count."""
    numbers = []
    for text in texts:
        key = " ".join(text.casefold().split()).encode(errors="replace")
        numbers.append(int.from_bytes(hashlib.sha256(key).digest()[:8], signed=True))
    return np.array(numbers, dtype=np.int64)


def remember(task_key: str, examples: Array) -> None:
    """Keep the digests of a task's examples, if the cache can be written."""
    keep_privately(cache_folder("examples") / task_key, examples.astype(_STORED).tobytes())


def recall(task_key: str) -> Array:
    """Return the digests that were kept for a task: [examples], or none."""
    try:
        return np.fromfile(cache_folder("examples") / task_key, _STORED)
    except OSError:
        return np.empty(0, _STORED)
