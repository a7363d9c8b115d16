"""Decoding that copies a span of the input, and knows where the span is.

The input is spelled in the tokenizer's own pieces, so any tokens that spell a part of it may be
written, whichever way the input itself was split. Positions in that spelling map back to the text.
"""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, final

import torch
from torch import Tensor
from transformers import LogitsProcessor

from taskfit.backbones.seq2seq import TextToText

_UNKNOWN = "\0"
_LONGEST_PIECE = 24
Moves = dict[int, list[tuple[int, int]]]
"""For each token that may come next, the (start, end) in the spelling of the spans it gives."""


@dataclass(frozen=True)
class Reading:
    """What was decoded. `span` is in characters of the text; None if absent or freely written."""

    absent: bool
    span: tuple[int, int] | None
    confidence: float


@final
class Passage:
    """A text with the places where a value may start and end: never inside a word or a number."""

    def __init__(self, text: str, pieces: Any, backbone: TextToText) -> None:
        self.text, self._vocabulary = text, backbone.vocabulary
        self._unknown, self._space = backbone.tokenizer.unk_token_id, backbone.space
        self.starts: dict[int, int] = {}
        self.ends: dict[int, int] = {}
        spelling, position = [], 0
        for token, piece, (start, end) in zip(
            pieces.ids, pieces.tokens, pieces.offsets, strict=True
        ):
            piece = _UNKNOWN if token == self._unknown else piece
            core, source = piece.removeprefix(self._space), text[start:end].strip()
            spelling.append(piece)
            position += len(piece)
            if core and source:
                self._map(position - len(core), len(core), text.index(source, start), len(source))
        self._spelling = "".join(spelling)
        self.openings: Moves = {}
        for start in self.starts:
            # The answer's first word has a space before it, even where the input's has none.
            for token, end in (*self._after(start, self._space), *self._after(start)):
                self.openings.setdefault(token, []).append((start, end))

    def moves(self, spans: Sequence[tuple[int, int]]) -> Moves:
        moves: Moves = {}
        for start, position in spans:
            for token, end in self._after(position):
                moves.setdefault(token, []).append((start, end))
        return moves

    def located(self, spans: Sequence[tuple[int, int]]) -> tuple[int, int] | None:
        """The first of `spans` that is whole, in characters of the text."""
        whole = ((self.starts[s], self.ends[e]) for s, e in spans if e > s and e in self.ends)
        return next(whole, None)

    def completed(self, span: tuple[int, int]) -> tuple[int, int]:
        """Up to the end of the word in which decoding stopped."""
        ends = (end for position, end in self.ends.items() if position >= max(span[1], span[0] + 1))
        return self.starts[span[0]], next(ends, len(self.text))

    def _map(self, position: int, length: int, start: int, characters: int) -> None:
        """Letter by letter where the piece is as long as its source; else only as a whole."""
        step = (1, 1) if length == characters else (length, characters)
        for n in range(length // step[0]):
            if is_boundary(self.text, first := start + n * step[1]):
                self.starts[position + n * step[0]] = first
            last = first + step[1]
            while last < len(self.text) and unicodedata.category(self.text[last])[0] == "M":
                last += 1  # An accent that is a character of its own stays with its letter.
            if is_boundary(self.text, last):
                self.ends[position + (n + 1) * step[0]] = last

    def _after(self, position: int, prefix: str = "") -> list[tuple[int, int]]:
        """The tokens that spell `prefix` and what follows `position`, each with where it ends."""
        ahead = self._spelling[position : position + _LONGEST_PIECE]
        if ahead.startswith(_UNKNOWN) and not prefix:
            return [(self._unknown, position + 1)]
        found = ((self._vocabulary.get(prefix + ahead[:n]), n) for n in range(len(ahead) + 1))
        return [(token, position + n) for token, n in found if token is not None]


def is_boundary(text: str, at: int) -> bool:
    """Whether a value may start or end before the character `at`."""
    if at in (0, len(text)):
        return True
    before, after = text[at - 1], text[at]
    if unicodedata.category(after)[0] == "M":
        return False
    letters = unicodedata.category(before)[0] in "LM" and after.isalpha()
    # Chinese and Japanese put no space between words.
    wide = "W" in (unicodedata.east_asian_width(before), unicodedata.east_asian_width(after))
    return wide or not (letters or (before.isdigit() and after.isdigit()))


@final
class Decoding:
    """One greedy answer: a span or the tokens of `absent`, or with `free` any text.

    Its confidence is the product of the model's own probabilities, not scaled up for what the
    constraint rules out.
    """

    def __init__(self, passage: Passage, absent: Sequence[int], end: int, free: bool) -> None:
        self._passage, self._absent, self._end, self._free = passage, list(absent), end, free
        self._moves = passage.openings
        self._spans: list[tuple[int, int]] = []
        self._written: list[int] = []
        self._log_probability, self._log_absent, self._done = 0.0, -math.inf, False

    def advance(self, log_probabilities: Tensor) -> int:
        """The next token, given the model's [vocabulary]."""
        if self._done:
            return self._end
        if self._written == self._absent[:-1]:
            self._log_absent = self._log_probability + log_probabilities[self._absent[-1]].item()
        if self._free:
            token = int(log_probabilities.argmax())
        else:
            allowed = self._allowed()
            token = allowed[int(log_probabilities[allowed].argmax())]
        self._log_probability += log_probabilities[token].item()
        self._done = token == self._end
        if not self._done:
            self._written.append(token)
            self._spans = self._moves.get(token, [])
            self._moves = self._passage.moves(self._spans)
        return token

    def result(self) -> Reading:
        """A value that is less probable than its absence would be a guess."""
        span, confidence = self._passage.located(self._spans), math.exp(self._log_probability)
        if self._written in ([], self._absent) or not (self._free or self._spans):
            return Reading(True, None, confidence)
        if self._log_absent > self._log_probability:
            return Reading(True, None, math.exp(self._log_absent))
        if span is None and not self._free:
            span = self._passage.completed(self._spans[0])
        return Reading(False, span, confidence)

    def _allowed(self) -> list[int]:
        allowed, count = list(self._moves), len(self._written)
        if self._written == self._absent[:count]:
            allowed += self._absent[count : count + 1] or [self._end]
        if self._passage.located(self._spans) or not allowed:
            allowed.append(self._end)
        return allowed


@final
class Guide(LogitsProcessor):
    """Leaves each row of a batch the one token that its `Decoding` chooses."""

    def __init__(self, rows: Sequence[Decoding]) -> None:
        self._rows = rows

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        rows = zip(self._rows, scores.log_softmax(-1).cpu(), strict=True)
        chosen = torch.tensor([[row.advance(values)] for row, values in rows], device=scores.device)
        return torch.full_like(scores, -math.inf).scatter_(1, chosen, 0.0)
