"""An encoder without its weights: its sizes and its tokenizer. It needs no torch."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from tokenizers import Tokenizer

from taskfit.adapters.kinds import Sites
from taskfit.backbones.batching import replace_surrogates
from taskfit.backbones.identity import BackboneId
from taskfit.schema import Record

_CHARACTERS_PER_TOKEN = 200
"""A generous bound: it only saves tokenizing a whole book to read its first page."""


class EncoderFacts(Record):
    """What only loading an encoder in torch finds out.

    Attributes:
        width: The size of a token's state.
        features: The size of a text's vector.
        longest: The most tokens that the model can read at once.
        linear_maps: For each layer from the bottom, the (inputs, outputs) of each role.
        prompt: What is put before each text.
        lower_case: Whether texts are put in lower case first.
        vocabulary: The number of different tokens.
        cut_side: The end at which a text that is too long is cut.
        splits_special_tokens: Whether `[SEP]` in a text is read as plain characters.
    """

    width: int
    features: int
    longest: int
    linear_maps: list[dict[str, tuple[int, int]]]
    prompt: str
    lower_case: bool
    vocabulary: int
    pad_id: int | None
    unknown_id: int | None
    cut_side: Literal["left", "right"]
    splits_special_tokens: bool


@dataclass(frozen=True)
class TokenizedText:
    """A whole text's token ids, and for each the (start, end) of its characters in the text."""

    ids: list[int]
    offsets: list[tuple[int, int]]


class EncoderOutline:
    """All that a task needs of its encoder, whichever runtime holds the weights.

    Attributes:
        width: The size of a token's state.
        depth: The number of layers.
        features: The size of a text's vector.
        longest: The most tokens that the model can read at once.
        operations_per_token: The floating-point operations of its linear maps for one token.
        frame: The ids of an empty text: the opening token, any prompt, and the closing token.
        text_start: The position in a row of the text's first token.
    """

    def __init__(self, identity: BackboneId, facts: EncoderFacts, backend: Tokenizer) -> None:
        self.identity = identity
        self.facts = facts
        self.width = facts.width
        self.depth = len(facts.linear_maps)
        self.features = facts.features
        self.longest = facts.longest
        self.operations_per_token = 2 * sum(map(math.prod, self.sites(self.depth).values()))
        self._backend = backend
        # Setting a tokenizer's truncation changes it in place.
        self._tokenizer_lock = threading.Lock()
        self.frame = self.token_ids([""], self.longest)[0]
        self.text_start = len(self.frame) - 1

    @cached_property
    def spells_spaces(self) -> bool:
        """Whether the kind and the amount of white space change the tokens."""
        one, other = self.tokenize_with_offsets([" a a", "a\n\ta"])
        return one.ids != other.ids

    def sites(self, top: int) -> Sites:
        """Return the (inputs, outputs) of the linear maps of the top layers, by site."""
        sites = {}
        for number in range(max(self.depth - top, 0), self.depth):
            for role, sizes in self.facts.linear_maps[number].items():
                sites[f"{number}.{role}"] = sizes
        return sites

    def token_ids(self, texts: Sequence[str], max_length: int) -> list[list[int]]:
        """Return each text's row of ids, in its frame and cut to `max_length`."""
        if not texts:
            return []
        prompted = []
        for text in texts:
            start = (self.facts.prompt + text).strip()[: max_length * _CHARACTERS_PER_TOKEN]
            start = replace_surrogates(start)
            prompted.append(start.lower() if self.facts.lower_case else start)
        with self._tokenizer_lock:
            return self._encode(prompted, max_length)

    def tokenize_with_offsets(self, texts: Sequence[str]) -> list[TokenizedText]:
        """Return each whole text's tokens, without a frame, and where each lies in the text.

        `text[start:end]` is a token's characters, without the space before it. The tokens of one
        character, such as the bytes of an emoji, share its offsets.
        """
        readable = [replace_surrogates(text) for text in texts]
        if self.facts.lower_case:
            # The one letter whose lower case is two characters would shift the offsets.
            readable = [text.replace("İ", "I").lower() for text in readable]
        with self._tokenizer_lock:
            self._backend.no_padding()
            self._backend.no_truncation()
            self._backend.encode_special_tokens = True
            encodings = self._backend.encode_batch(readable, add_special_tokens=False)
        tokenized = []
        for text, encoding in zip(texts, encodings, strict=True):
            tokenized.append(TokenizedText(encoding.ids, _trim_spaces(text, encoding.offsets)))
        return tokenized

    def add_special_tokens(self, ids: Sequence[int]) -> list[int]:
        """Return the row for the model to read these ids, which start at `text_start`."""
        return [*self.frame[:-1], *ids, self.frame[-1]]

    def _encode(self, texts: list[str], max_length: int) -> list[list[int]]:
        self._backend.no_padding()
        self._backend.enable_truncation(max_length, direction=self.facts.cut_side)
        self._backend.encode_special_tokens = self.facts.splits_special_tokens
        return [encoding.ids for encoding in self._backend.encode_batch_fast(texts)]


def _trim_spaces(text: str, offsets: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the offsets without the space that SentencePiece counts as part of the next word."""
    trimmed = []
    for start, end in offsets:
        while start < end and text[start].isspace():
            start += 1
        trimmed.append((start, end))
    return trimmed
