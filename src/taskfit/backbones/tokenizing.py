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
    """The windows of some texts, in order. Every text has at least one.

    Attributes:
        tokens: Each window's row of ids.
        owners: [windows], the position of each window's text.
        shares: [windows], one over the number of that text's windows.
        truncated: How many texts go on past their last window.
    """

    tokens: list[Tensor]
    owners: Tensor
    shares: Tensor
    truncated: int

    def mean(self, rows: Tensor) -> Tensor:
        """Return the mean over each text's windows: [windows, columns] to [texts, columns]."""
        text_count = int(self.owners[-1]) + 1 if self.tokens else 0
        weighted = rows * self.shares.to(rows)[:, None]
        totals = rows.new_zeros(text_count, rows.shape[1])
        return totals.index_add(0, self.owners.to(rows.device), weighted)


@dataclass(frozen=True)
class WindowTokenizer:
    """Splits each text into up to `windows` rows, each of up to `length` tokens."""

    encoder: Encoder
    length: int
    windows: int

    @property
    def reach(self) -> int:
        """The most tokens that are read of a text."""
        frame = len(self.encoder.frame)
        return max(self.windows * (self.length - frame) + frame, self.length)

    def __call__(self, texts: Sequence[str]) -> Windows:
        """Return the windows of the texts."""
        tokens = []
        counts = []
        truncated = 0
        for row in self.encoder.tokenize(texts, self.reach):
            windows = self._split(row)
            tokens += windows
            counts.append(len(windows))
            if len(row) == self.reach:
                truncated += 1
        windows_per_text = torch.tensor(counts, dtype=torch.long)
        owners = torch.repeat_interleave(windows_per_text)
        return Windows(tokens, owners, shares=1 / windows_per_text[owners], truncated=truncated)

    def _split(self, row: Tensor) -> list[Tensor]:
        if len(row) <= self.length:
            return [row]
        windows = token_windows(row.tolist(), self.encoder.frame, self.length)
        return [torch.tensor(window) for window in windows]
