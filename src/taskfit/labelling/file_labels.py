"""The answers that a sheet's file holds already, in a column of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Answer:
    """Label ids or a field's values, and the row for which they were given.

    `spans` has, for each value, the place in that row's text at which it was selected, if it was.
    """

    row: int
    values: Sequence[str]
    source: Literal["person", "file"]
    check: bool = False
    spans: Sequence[tuple[int, int] | None] = ()


@dataclass(frozen=True)
class FileLabels:
    """What a file's column of labels says.

    Attributes:
        answers: By row, where each of the row's spellings is a label's.
        unmatched: The number of rows with each spelling that is no label's.
    """

    answers: dict[int, Answer]
    unmatched: Counter[str]
