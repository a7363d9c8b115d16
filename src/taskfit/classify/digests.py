"""Recognising the texts that a task was fitted on, without keeping them."""

import hashlib
from collections.abc import Iterable

import torch
from torch import Tensor


def digests(texts: Iterable[str]) -> Tensor:
    """Return a 64-bit digest of each text: [texts]. Case and spacing do not count."""
    numbers = []
    for text in texts:
        key = " ".join(text.casefold().split()).encode(errors="replace")
        numbers.append(int.from_bytes(hashlib.sha256(key).digest()[:8], signed=True))
    return torch.tensor(numbers, dtype=torch.long)
