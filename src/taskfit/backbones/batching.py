"""Grouping texts of similar length, so that little is spent on padding."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

MAX_TOKENS = 2048
MAX_PADDING = 64
"""About what one more forward call costs on a CPU, in tokens."""


def batches(
    lengths: Sequence[int], most_padding: int = MAX_PADDING, most_tokens: int = MAX_TOKENS
) -> list[list[int]]:
    """The positions of `lengths` in batches, longest first."""
    groups: list[list[int]] = []
    longest = padding = 0
    for position in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        padding += longest - lengths[position]
        if not groups or padding > most_padding or longest * (len(groups[-1]) + 1) > most_tokens:
            groups.append([])
            longest, padding = lengths[position], 0
        groups[-1].append(position)
    return groups


def padded(rows: list[Tensor], filler: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The ids and their mask, each [batch, tokens]."""
    ids = pad_sequence(rows, batch_first=True, padding_value=filler)
    mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
    return ids.to(device), mask.to(device)
