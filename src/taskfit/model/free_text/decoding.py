"""Decoding that copies a span of the input, and knows where the span is.

The input is spelled in the tokenizer's own pieces, so any tokens that spell a part of it may be
written, whichever way the input itself was split. Positions in that spelling map back to the text.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, final

import torch
from torch import Tensor
from transformers import LogitsProcessor

from taskfit.backbones.seq2seq import TextToText
from taskfit.values.spelling import is_boundary, is_mark

_UNKNOWN = "\0"
"""Stands in the spelling for a piece that the vocabulary lacks."""
_LONGEST_PIECE = 24

Span = tuple[int, int]
Moves = dict[int, list[Span]]
"""For each token that may come next, the spans of the spelling that the answer would then be."""


@dataclass(frozen=True)
class Decoded:
    """The answer for one passage.

    Attributes:
        value: None if the passage has no such value.
        span: In characters of the passage. None for a freely written value, and for one that
            stands in several places, since the model writes a value and not its place.
        cut: Whether the answer was stopped at the limit on its length.
        unreadable: Whether the tokenizer lacks most letters of the value or, where there is none,
            of the passage.
    """

    value: str | None
    confidence: float
    span: Span | None = None
    cut: bool = False
    unreadable: bool = False


@final
class Passage:
    """A text with the places where a value may start and end: never inside a word or a number.

    Attributes:
        starts: From a position in the spelling to the character at which a value may start.
        ends: Likewise for where it may end.
        openings: The moves with which an answer may begin.
    """

    def __init__(self, text: str, pieces: Any, backbone: TextToText) -> None:
        self.text = text
        self.starts: dict[int, int] = {}
        self.ends: dict[int, int] = {}
        self._vocabulary = backbone.vocabulary
        self._unknown_token = backbone.tokenizer.unk_token_id
        self._space = backbone.space
        self._unknown_characters: set[int] = set()
        self._spelling = self._spell(pieces)
        self.openings: Moves = {}
        for start in self.starts:
            # The answer's first word has a space before it, even where the input's has none.
            for token, end in (*self._tokens_at(start, self._space), *self._tokens_at(start)):
                self.openings.setdefault(token, []).append((start, end))

    def moves(self, spans: Sequence[Span]) -> Moves:
        """Return the moves that continue any of the spans."""
        moves: Moves = {}
        for start, position in spans:
            for token, end in self._tokens_at(position):
                moves.setdefault(token, []).append((start, end))
        return moves

    def locate(self, spans: Sequence[Span]) -> list[Span]:
        """Return those of the spans that are whole values, in characters of the text."""
        located = []
        for start, end in spans:
            if end > start and end in self.ends:
                located.append((self.starts[start], self.ends[end]))
        return located

    def complete(self, span: Span) -> Span:
        """Return a span in characters, up to the end of the word in which decoding stopped."""
        start, end = span
        for position, character in self.ends.items():
            if position >= max(end, start + 1):
                return self.starts[start], character
        return self.starts[start], len(self.text)

    def is_unreadable(self, span: Span) -> bool:
        """Return whether the tokenizer lacks most of the letters in a span of characters."""
        letters = [position for position in range(*span) if self.text[position].isalpha()]
        return 2 * len(self._unknown_characters.intersection(letters)) > len(letters)

    def _spell(self, pieces: Any) -> str:
        """Return the text as its pieces spell it, and note where values may start and end."""
        spelling = []
        position = 0
        for token, piece, offsets in zip(pieces.ids, pieces.tokens, pieces.offsets, strict=True):
            start, end = offsets
            if token == self._unknown_token:
                piece = _UNKNOWN
                self._unknown_characters.update(range(start, end))
            spelling.append(piece)
            position += len(piece)
            letters = piece.removeprefix(self._space)
            source = self.text[start:end].strip()
            if letters and source:
                source_start = self.text.index(source, start)
                source_span = (source_start, source_start + len(source))
                self._map_piece((position - len(letters), position), source_span)
        return "".join(spelling)

    def _map_piece(self, piece: Span, source: Span) -> None:
        """Map a piece letter by letter where it is as long as its source; else only as a whole."""
        if piece[1] - piece[0] != source[1] - source[0]:
            self._map_boundaries(piece, source)
            return
        for position, character in zip(range(*piece), range(*source), strict=True):
            self._map_boundaries((position, position + 1), (character, character + 1))

    def _map_boundaries(self, spelled: Span, source: Span) -> None:
        start, end = source
        if is_boundary(self.text, start):
            self.starts[spelled[0]] = start
        while end < len(self.text) and is_mark(self.text[end]):
            end += 1  # An accent that is a character of its own stays with its letter.
        if is_boundary(self.text, end):
            self.ends[spelled[1]] = end

    def _tokens_at(self, position: int, prefix: str = "") -> list[tuple[int, int]]:
        """Return the tokens that spell `prefix` and what follows `position`, with their ends."""
        ahead = self._spelling[position : position + _LONGEST_PIECE]
        if ahead.startswith(_UNKNOWN) and not prefix:
            return [(self._unknown_token, position + 1)]
        tokens = []
        for length in range(len(ahead) + 1):
            token = self._vocabulary.get(prefix + ahead[:length])
            if token is not None:
                tokens.append((token, position + length))
        return tokens


@final
class Decoding:
    """One greedy answer: a span or the tokens of `absent`, or with `free` any text.

    Its confidence is the product of the model's own probabilities, not scaled up for what the
    constraint rules out.
    """

    def __init__(self, passage: Passage, absent: Sequence[int], *, end: int, free: bool) -> None:
        self._passage = passage
        self._absent = list(absent)
        self._end = end
        self._free = free
        self._moves = passage.openings
        self._spans: list[Span] = []
        self._written: list[int] = []
        self._log_probability = 0.0
        self._log_probability_of_absent = -math.inf
        self._ended = False

    def advance(self, log_probabilities: Tensor) -> int:
        """Return the next token, given the model's log-probabilities [vocabulary]."""
        if self._ended:
            return self._end
        if self._written == self._absent[:-1]:
            last_of_absent = log_probabilities[self._absent[-1]].item()
            self._log_probability_of_absent = self._log_probability + last_of_absent
        if self._free:
            token = int(log_probabilities.argmax())
        else:
            allowed = self._allowed_tokens()
            token = allowed[int(log_probabilities[allowed].argmax())]
        self._log_probability += log_probabilities[token].item()
        self._ended = token == self._end
        if not self._ended:
            self._written.append(token)
            self._spans = self._moves.get(token, [])
            self._moves = self._passage.moves(self._spans)
        return token

    def result(self, answer: str = "") -> Decoded:
        """Return what was decoded. `answer` is the written text, for a value that is no span."""
        confidence = math.exp(self._log_probability)
        if self._written in ([], self._absent) or not (self._free or self._spans):
            return self._absence(confidence)
        # A value that is less probable than its absence would be a guess.
        if self._log_probability_of_absent > self._log_probability:
            return self._absence(math.exp(self._log_probability_of_absent))

        spans = self._passage.locate(self._spans)
        if not spans and self._free:
            return Decoded(answer or None, confidence, cut=not self._ended)
        spans = spans or [self._passage.complete(span) for span in self._spans]
        start, end = spans[0]
        return Decoded(
            self._passage.text[start:end],
            confidence,
            span=spans[0] if len(set(spans)) == 1 else None,
            cut=not self._ended,
            unreadable=self._passage.is_unreadable(spans[0]),
        )

    def _absence(self, confidence: float) -> Decoded:
        whole_text = (0, len(self._passage.text))
        return Decoded(None, confidence, unreadable=self._passage.is_unreadable(whole_text))

    def _allowed_tokens(self) -> list[int]:
        allowed = list(self._moves)
        count = len(self._written)
        if self._written == self._absent[:count]:
            allowed += self._absent[count : count + 1] or [self._end]
        if not allowed or self._passage.locate(self._spans):
            allowed.append(self._end)
        return allowed


@final
class Guide(LogitsProcessor):
    """Leaves each row of a batch the one token that its `Decoding` chooses."""

    def __init__(self, decodings: Sequence[Decoding]) -> None:
        self._decodings = decodings

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        chosen = []
        for decoding, row in zip(self._decodings, scores.log_softmax(-1).cpu(), strict=True):
            chosen.append([decoding.advance(row)])
        tokens = torch.tensor(chosen, device=scores.device)
        return torch.full_like(scores, -math.inf).scatter_(1, tokens, 0.0)
