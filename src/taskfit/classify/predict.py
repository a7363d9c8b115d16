"""The steps of prediction that do not depend on a classifier's head."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import final

import numpy as np

from taskfit.arrays import Array
from taskfit.tasks.base import OnProgress, part_of

_CHUNK_SIZE = 2048
"""Texts whose tokens are held at a time."""


@dataclass(frozen=True)
class ScoredTexts:
    """What a classifier makes of some texts, before it decides.

    Attributes:
        probabilities: [texts, classes], in float64.
        cut: For each text, whether it was longer than the task reads.
    """

    probabilities: Array
    cut: list[bool]


@final
class UniqueTexts:
    """The different texts of a list, without the empty ones, so that each is computed once."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.given = texts
        # By length already here, so that a chunk's batches need little padding.
        self.texts = sorted((text for text in dict.fromkeys(texts) if text.strip()), key=len)

    def chunks(self, on_progress: OnProgress) -> Iterator[tuple[list[str], OnProgress]]:
        """Yield the texts in parts, each with a callback for the share of it that is done."""
        all_characters = sum(map(len, self.texts))
        done = 0
        for start in range(0, len(self.texts), _CHUNK_SIZE):
            chunk = self.texts[start : start + _CHUNK_SIZE]
            characters = sum(map(len, chunk))
            yield chunk, part_of(on_progress, done / all_characters, characters / all_characters)
            done += characters

    def expand(self, chunks: Sequence[Array], *, empty: Array) -> Array:
        """Return a row for each text that was given: [given texts, any].

        Args:
            chunks: Together, a row for each of `texts`.
            empty: The row for an empty text, [1, any].
        """
        row_numbers = {text: number for number, text in enumerate(self.texts)}
        order = [row_numbers.get(text, len(self.texts)) for text in self.given]
        return np.concatenate([*chunks, empty])[order]
