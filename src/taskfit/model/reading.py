"""Reading many texts: each different one once, and only so many at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar, final

import numpy as np

from taskfit.arrays import Array
from taskfit.model.problems import Problems
from taskfit.model.progress import OnProgress, part_of

T = TypeVar("T")

_CHUNK_SIZE = 2048
_CHUNK_CHARACTERS = 2_000_000
"""The tokens of so many texts, or of about so many characters, are held at a time."""


@dataclass(frozen=True)
class ScoredTexts:
    """What a classifier makes of some texts, before it decides.

    Attributes:
        probabilities: [texts, classes], in float64.
        problems: For each text, why it could not be read.
        empty: For each text, whether it is empty, and so gets no label.
    """

    probabilities: Array
    problems: list[Problems]
    empty: list[bool]


def split_into_chunks(texts: Sequence[str], most: int = _CHUNK_CHARACTERS) -> Iterator[list[str]]:
    """Yield the texts in order, in parts whose tokens fit in memory."""
    chunk: list[str] = []
    characters = 0
    for text in texts:
        chunk.append(text)
        characters += len(text)
        if len(chunk) == _CHUNK_SIZE or characters >= most:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


@final
class UniqueTexts:
    """The different texts of a list, without the empty ones, so that each is computed once."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.given = texts
        # By length already here, so that a chunk's batches need little padding.
        self.texts = sorted((text for text in dict.fromkeys(texts) if text.strip()), key=len)

    def chunks(
        self, on_progress: OnProgress, most: int = _CHUNK_CHARACTERS
    ) -> Iterator[tuple[list[str], OnProgress]]:
        """Yield the texts in parts, each with a callback for the share of it that is done."""
        all_characters = sum(map(len, self.texts))
        done = 0
        for chunk in split_into_chunks(self.texts, most):
            characters = sum(map(len, chunk))
            yield chunk, part_of(on_progress, done / all_characters, characters / all_characters)
            done += characters

    def map(
        self,
        read: Callable[[list[str], OnProgress], Sequence[T]],
        on_progress: OnProgress,
        *,
        empty: T,
        most: int,
    ) -> list[T]:
        """Return what `read` makes of each given text, `most` characters at a time."""
        results: dict[str, T] = {}
        for chunk, on_chunk_progress in self.chunks(on_progress, most):
            results.update(zip(chunk, read(chunk, on_chunk_progress), strict=True))
        return [results.get(text, empty) for text in self.given]

    def expand(self, chunks: Sequence[Array], *, empty: Array) -> Array:
        """Return a row for each text that was given: [given texts, any].

        Args:
            chunks: Together, a row for each of `texts`.
            empty: The row for an empty text, [1, any].
        """
        row_numbers = {text: number for number, text in enumerate(self.texts)}
        order = [row_numbers.get(text, len(self.texts)) for text in self.given]
        return np.concatenate([*chunks, empty])[order]
