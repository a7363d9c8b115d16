"""A text as the span model reads it: tokens, their places, and what the tokenizer drops."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from taskfit.arrays import Array
from taskfit.backbones.outline import EncoderOutline, TokenizedText
from taskfit.generators.span_schema import TaggerShape
from taskfit.model.heads.tagging.places import find_headings, find_places

Span = tuple[int, int]
"""A start, and an end that is not included."""

SHAPES = 7
GAPS = 5
LAYOUT_CODES = 1 + SHAPES + 2 * GAPS
"""Code 0 is for padding and for the special tokens."""
_SPACES = re.compile(r"\s+")
_HEADING_TOKENS = 40
_HEADINGS = 2
"""The nearest line that looks like a heading may be none, so the one before it is read too."""


@dataclass(frozen=True, eq=False)
class Placing:
    """What a tagger that sees the page knows of a whole text.

    Attributes:
        places: [tokens, PLACE].
        headings: The tokens of the lines that may head a table.
        room: The most tokens of headings that a window may bring along.
    """

    places: Array
    headings: list[range]
    room: int

    def headings_before(self, start: int) -> list[int]:
        """Return the tokens of the nearest headings that a window from `start` would miss."""
        before = bisect_left(self.headings, start, key=lambda heading: heading.start)
        tokens: list[int] = []
        for heading in reversed(self.headings[max(before - _HEADINGS, 0) : before]):
            missed = range(heading.start, min(heading.stop, start))
            tokens[:0] = missed[: self.room - len(tokens)]
        return tokens


@dataclass(frozen=True)
class Tokens:
    """A whole text or a window of it, without special tokens.

    `offsets` are each token's characters in the whole text. `layout` has three codes a token: its
    letter case, and the white space before and after it. They carry a form's lines and columns.

    A window of a placed text is read with the headings that came before it, since a table may be
    longer than a window. They follow its own tokens in `read_ids`, `read_layout` and `places`.
    """

    ids: list[int]
    offsets: list[Span]
    layout: list[tuple[int, int, int]]
    text: str = field(default="", repr=False)
    placing: Placing | None = None
    places: Array | None = field(default=None, compare=False)
    headings: "Tokens | None" = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def read_ids(self) -> list[int]:
        return self.ids + self.headings.ids if self.headings else self.ids

    @property
    def read_layout(self) -> list[tuple[int, int, int]]:
        return self.layout + self.headings.layout if self.headings else self.layout

    def placed(self, encoder: EncoderOutline, window: int) -> Self:
        """Return this whole text with its places on the page, for windows of `window` tokens."""
        places = find_places(self.text, [start for start, _ in self.offsets])
        room = min(_HEADING_TOKENS, max(encoder.longest - len(encoder.frame) - window, 0))
        return replace(self, placing=Placing(places, find_headings(places), room), places=places)

    def window(self, start: int, end: int) -> "Tokens":
        """Return a whole text's tokens from position `start` up to `end`."""
        own = Tokens(self.ids[start:end], self.offsets[start:end], self.layout[start:end])
        if self.placing is None:
            return own
        before = self.placing.headings_before(start)
        headings = Tokens(
            [self.ids[token] for token in before],
            [self.offsets[token] for token in before],
            [self.layout[token] for token in before],
        )
        places = self.placing.places
        return replace(
            own, places=np.concatenate([places[start:end], places[before]]), headings=headings
        )


def tokenize(encoder: EncoderOutline, texts: Sequence[str], shape: TaggerShape) -> list[Tokens]:
    """Return each whole text's tokens. A tagger that sees the page needs none for white space."""
    if shape.sees_page and encoder.spells_spaces:
        spaced = encoder.tokenize_with_offsets([_SPACES.sub(" ", f" {text}") for text in texts])
        read = list(map(_restore_spaces, texts, spaced))
    else:
        read = encoder.tokenize_with_offsets(texts)
    tokenized = []
    for text, pieces in zip(texts, read, strict=True):
        tokenized.append(Tokens(pieces.ids, pieces.offsets, _layout(text, pieces.offsets), text))
    return tokenized


def _restore_spaces(text: str, spaced: TokenizedText) -> TokenizedText:
    """Move tokens to their places in the text, from those with one space before every word."""
    is_kept = np.ones(len(text) + 1, bool)
    for run in _SPACES.finditer(f" {text}"):
        is_kept[run.start() + 1 : run.end()] = False
    places = (np.flatnonzero(is_kept) - 1).tolist()
    kept = [at for at, (start, end) in enumerate(spaced.offsets) if start < end]
    offsets = [
        (places[spaced.offsets[at][0]], places[spaced.offsets[at][1] - 1] + 1) for at in kept
    ]
    return TokenizedText([spaced.ids[at] for at in kept], offsets)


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
    codes = [np.array(window.read_layout, np.int64).reshape(-1, 3) for window in windows]
    return _pad(codes, first)


def pad_places(windows: Sequence[Tokens], first: int) -> Array | None:
    """Return the windows' places [windows, tokens, PLACE], if they have any."""
    places = [window.places for window in windows if window.places is not None]
    return _pad(places, first) if places else None


def _pad(rows: Sequence[Array], first: int) -> Array:
    length = first + max(map(len, rows)) + 1
    padded = np.zeros((len(rows), length, rows[0].shape[1]), rows[0].dtype)
    for target, row in zip(padded, rows, strict=True):
        target[first : first + len(row)] = row
    return padded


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
