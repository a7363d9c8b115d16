"""From texts of any length to the rows of tokens that an encoder takes, and back."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from taskfit.backbones.encoder import Encoder
from taskfit.text.windows import token_windows

MOST_WINDOWS = 32
"""Bounds the time for one text."""


@dataclass(frozen=True)
class Windows:
    """`owners` [windows]: each window's text. `shares` [windows]: one over that text's windows."""

    tokens: list[Tensor]
    owners: Tensor
    shares: Tensor
    cut: int

    def mean(self, rows: Tensor) -> Tensor:
        """[windows, any] -> [texts, any]."""
        count = int(self.owners[-1]) + 1 if self.tokens else 0
        owners, shares = self.owners.to(rows.device), self.shares.to(rows)
        return rows.new_zeros(count, rows.shape[1]).index_add(0, owners, rows * shares[:, None])


@dataclass(frozen=True)
class WindowTokenizer:
    """Reads up to `windows` parts of a text, each of up to `length` tokens."""

    encoder: Encoder
    length: int
    windows: int

    @property
    def reach(self) -> int:
        """The most tokens that are read of a text."""
        frame = len(self.encoder.frame)
        return max(self.windows * (self.length - frame) + frame, self.length)

    def __call__(self, texts: Sequence[str]) -> Windows:
        rows = self.encoder.tokenize(texts, self.reach)
        parts = [self._split(row) for row in rows]
        counts = torch.tensor([len(own) for own in parts], dtype=torch.long)
        owners = torch.repeat_interleave(counts)
        cut = sum(len(row) == self.reach for row in rows)
        return Windows([part for own in parts for part in own], owners, 1 / counts[owners], cut)

    def _split(self, row: Tensor) -> list[Tensor]:
        if len(row) <= self.length:
            return [row]
        return list(map(torch.tensor, token_windows(row.tolist(), self.encoder.frame, self.length)))
