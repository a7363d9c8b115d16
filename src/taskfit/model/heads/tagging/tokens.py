"""A text as the span model reads it: tokens, their places, and what the tokenizer drops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from taskfit.arrays import Array
from taskfit.backbones.outline import EncoderOutline

Span = tuple[int, int]
"""A start, and an end that is not included."""

SHAPES = 7
GAPS = 5
LAYOUT_CODES = 1 + SHAPES + 2 * GAPS
"""Code 0 is for padding and for the special tokens."""


@dataclass(frozen=True)
class Tokens:
    """A whole text or a window of it, without special tokens.

    `offsets` are each token's characters in the whole text. `layout` has three codes a token: its
    letter case, and the white space before and after it. They carry a form's lines and columns.
    """

    ids: list[int]
    offsets: list[Span]
    layout: list[tuple[int, int, int]]

    def __len__(self) -> int:
        return len(self.ids)

    def window(self, start: int, end: int) -> Self:
        """Return the tokens from position `start` up to `end`."""
        return type(self)(self.ids[start:end], self.offsets[start:end], self.layout[start:end])


def tokenize(encoder: EncoderOutline, texts: Sequence[str]) -> list[Tokens]:
    """Return each whole text's tokens."""
    tokenized = []
    for text, pieces in zip(texts, encoder.tokenize_with_offsets(texts), strict=True):
        tokenized.append(Tokens(pieces.ids, pieces.offsets, _layout(text, pieces.offsets)))
    return tokenized


def plan_windows(length: int, size: int) -> list[Span]:
    """Return the fewest windows of `size` tokens that cover a text and overlap by a quarter.

    >>> plan_windows(20, 8)
    [(0, 8), (6, 14), (12, 20)]
    """
    if length <= size:
        return [(0, length)]
    last_start = length - size
    strides = math.ceil(last_start / (size - size // 4))
    starts = [last_start * number // strides for number in range(strides + 1)]
    return [(start, start + size) for start in starts]


def pad_layouts(windows: Sequence[Tokens], first: int) -> Array:
    """Return the codes [windows, tokens, 3] of windows whose own tokens start at `first`."""
    length = first + max(map(len, windows)) + 1
    layouts = np.zeros((len(windows), length, 3), dtype=np.int64)
    for layout, window in zip(layouts, windows, strict=True):
        layout[first : first + len(window)] = np.reshape(window.layout, (-1, 3))
    return layouts


def _layout(text: str, offsets: Sequence[Span]) -> list[tuple[int, int, int]]:
    gaps: list[int] = []
    previous_end = 0
    for start, end in offsets:
        gaps.append(_gap(text[previous_end:start]) if gaps else _gap("\n\n"))
        previous_end = end
    gaps.append(_gap("\n\n"))
    codes = []
    for position, (start, end) in enumerate(offsets):
        before = 1 + SHAPES + gaps[position]
        after = 1 + SHAPES + GAPS + gaps[position + 1]
        codes.append((1 + _shape(text[start:end]), before, after))
    return codes


def _gap(space: str) -> int:
    """Number the kinds of white space: none, a space, a column's gap, a line, a paragraph."""
    lines = space.count("\n")
    if lines:
        return 3 if lines == 1 else 4
    if "\t" in space or len(space) > 1:
        return 2
    return len(space)


def _shape(piece: str) -> int:
    """Number the kinds of token: lower, Title, UPPER, miXed, digits, a1, and the rest."""
    if piece.isdigit():
        return 4
    if any(char.isdigit() for char in piece):
        return 5
    if not piece.isalpha():
        return 6
    if piece.islower():
        return 0
    if piece.istitle():
        return 1
    return 2 if piece.isupper() else 3
