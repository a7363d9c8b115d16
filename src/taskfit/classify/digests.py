"""Recognising the texts that a task was fitted on, without keeping them."""

import hashlib
from collections.abc import Iterable

import torch
from torch import Tensor


def digests(texts: Iterable[str]) -> Tensor:
    """[texts] of 64 bits each. Case and spacing do not count."""
    keys = (" ".join(text.casefold().split()).encode(errors="replace") for text in texts)
    numbers = [int.from_bytes(hashlib.sha256(key).digest()[:8], signed=True) for key in keys]
    return torch.tensor(numbers, dtype=torch.long)
