"""Grouping texts of similar length, so that little is spent on padding."""

from collections.abc import Sequence

import numpy as np

from taskfit.arrays import Array

MAX_TOKENS = 2048
MAX_PADDING = 64
"""About what one more forward call costs on a CPU, in tokens."""
_GPU_TOKENS = 32_768
_GPU_PADDING = 3000


def batches(
    lengths: Sequence[int], max_padding: int = MAX_PADDING, max_tokens: int = MAX_TOKENS
) -> list[list[int]]:
    """Return the positions of `lengths` in batches, longest first.

    Args:
        lengths: The tokens in each row.
        max_padding: The most padding tokens in a batch.
        max_tokens: The most tokens in a batch, with its padding. A longer row goes alone.

    >>> batches([3, 90, 4, 88], max_padding=10)
    [[1, 3], [2, 0]]
    """
    groups: list[list[int]] = []
    longest = 0
    padding = 0
    for position in sorted(range(len(lengths)), key=lambda position: -lengths[position]):
        padding += longest - lengths[position]
        if not groups or padding > max_padding or longest * (len(groups[-1]) + 1) > max_tokens:
            groups.append([])
            longest = lengths[position]
            padding = 0
        groups[-1].append(position)
    return groups


def batches_on(device: str, lengths: Sequence[int], cpu_padding: int) -> list[list[int]]:
    """Return the `batches` that suit a type of device. On a GPU, a call costs thousands of tokens.

    >>> batches_on("cpu", [3, 90], 10), batches_on("cuda", [3, 90], 10)
    ([[1], [0]], [[1, 0]])
    """
    if device == "cuda":
        return batches(lengths, _GPU_PADDING, _GPU_TOKENS)
    return batches(lengths, cpu_padding)


def pad_rows(rows: Sequence[Sequence[int]], pad_id: int | None) -> tuple[Array, Array]:
    """Return the ids, padded on the right, and their mask, each [batch, tokens].

    >>> [array.tolist() for array in pad_rows([[7, 8], [9]], pad_id=1)]
    [[[7, 8], [9, 1]], [[1, 1], [1, 0]]]
    """
    ids = np.full((len(rows), max(map(len, rows))), pad_id or 0, dtype=np.int64)
    mask = np.zeros_like(ids)
    for number, row in enumerate(rows):
        ids[number, : len(row)] = row
        mask[number, : len(row)] = 1
    return ids, mask


def replace_surrogates(text: str) -> str:
    """Return the text with `?` for each half of a surrogate pair, so that offsets stay the same.

    A cut emoji leaves such a half, and it would stop a tokenizer.
    """
    return text.encode(errors="replace").decode()
