"""Recognising the texts that a task was fitted on, without keeping them.

Whoever has a digest can test guesses against it. So a saved task holds none: they stay in a
private cache of the user who saved it.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from taskfit.arrays import Array
from taskfit.errors import TaskfitError
from taskfit.storage.atomic import atomic_file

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
    path = _cache_file(task_key)
    with suppress(OSError, TaskfitError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_file(path) as file:
            file.write(examples.astype(_STORED).tobytes())


def recall(task_key: str) -> Array:
    """Return the digests that were kept for a task: [examples], or none."""
    try:
        return np.fromfile(_cache_file(task_key), _STORED)
    except OSError:
        return np.empty(0, _STORED)


def _cache_file(task_key: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "taskfit", "examples", task_key)
