"""From texts of any length to the rows of tokens that an encoder takes, and back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from taskfit.arrays import Array
from taskfit.backbones.outline import EncoderOutline
from taskfit.text.windows import token_windows

MOST_WINDOWS = 32
"""Bounds the time for one text."""


@dataclass(frozen=True)
class Windows:
    """The windows of some texts, in order. Every text has at least one.

    Attributes:
        tokens: Each window's row of ids.
        owners: [windows], the position of each window's text.
        truncated: How many texts go on past their last window.
    """

    tokens: list[list[int]]
    owners: Array
    truncated: int

    @property
    def token_count(self) -> int:
        return sum(map(len, self.tokens))

    def mean(self, rows: Array, relevance: Array | None = None) -> Array:
        """Return the mean over each text's windows: [windows, columns] to [texts, columns].

        With `relevance` [windows], a text's windows are weighted by the softmax of theirs.
        """
        if not self.tokens:
            return rows
        starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        weights = np.ones(len(rows), dtype=rows.dtype)
        if relevance is not None:
            weights = np.exp(relevance - np.maximum.reduceat(relevance, starts)[self.owners])
        totals = np.add.reduceat(weights[:, None] * rows, starts)
        means: Array = totals / np.add.reduceat(weights, starts)[:, None]
        return means


@dataclass(frozen=True)
class WindowTokenizer:
    """Splits each text into up to `windows` rows, each of up to `length` tokens."""

    encoder: EncoderOutline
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
        for row in self.encoder.token_ids(texts, self.reach):
            windows = self._split(row)
            tokens += windows
            counts.append(len(windows))
            if len(row) == self.reach:
                truncated += 1
        owners = np.repeat(np.arange(len(counts)), counts)
        return Windows(tokens, owners, truncated)

    def _split(self, row: list[int]) -> list[list[int]]:
        if len(row) <= self.length:
            return [row]
        return token_windows(row, self.encoder.frame, self.length)
