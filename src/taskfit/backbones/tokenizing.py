"""From texts of any length to the rows of tokens that an encoder takes, and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from taskfit import limits
from taskfit.arrays import Array
from taskfit.backbones.outline import EncoderOutline
from taskfit.text.windows import token_windows


def count_windows(encoder: EncoderOutline, length: int) -> int:
    """Return how many windows of `length` tokens hold the longest text that is read."""
    return math.ceil(limits.TEXT_TOKENS / max(length - len(encoder.frame), 1))


@dataclass(frozen=True)
class Windows:
    """The windows of some texts, in order. Every text has at least one.

    Attributes:
        tokens: Each window's row of ids.
        owners: [windows], the position of each window's text.
        cut: For each text, whether it fills its last window, and so may go on past it.
    """

    tokens: list[list[int]]
    owners: Array
    cut: list[bool]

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

    @property
    def is_short(self) -> bool:
        """Whether it reads less than a new task does by default."""
        return self.reach < limits.TEXT_TOKENS

    def __call__(self, texts: Sequence[str]) -> Windows:
        """Return the windows of the texts."""
        tokens = []
        counts = []
        cut = []
        for row in self.encoder.token_ids(texts, self.reach):
            windows = token_windows(row, self.encoder.frame, self.length)
            tokens += windows
            counts.append(len(windows))
            cut.append(len(row) == self.reach)
        owners = np.repeat(np.arange(len(counts)), counts)
        return Windows(tokens, owners, cut)
