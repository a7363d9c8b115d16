"""An extractor's misses, marked in excerpts of their texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from taskfit.metrics.evaluation import ScoredCell
from taskfit.metrics.extraction import normalise_value
from taskfit.values.spelling import find_value

_CONTEXT = 120
"""The characters shown on either side of a mark."""
_LONGEST_SEGMENT = 600

Kind = Literal["missed", "wrong"]


@dataclass(frozen=True)
class Segment:
    """A piece of a text. It is of both kinds where a missed and a wrong value overlap."""

    text: str
    kinds: Sequence[Kind] = ()


@dataclass(frozen=True, kw_only=True)
class Miss:
    """A cell that is not right.

    Attributes:
        missed: The labelled values that were not predicted.
        wrong: The predicted values that are not labelled.
        is_not_in_text: Whether a missed value is nowhere in the text, and so has no mark.
    """

    excerpt: Sequence[Segment]
    missed: Sequence[str]
    wrong: Sequence[str]
    is_not_in_text: bool
    confidence: float


@dataclass(frozen=True)
class _Mark:
    start: int
    end: int
    kind: Kind


def highlight_miss(cell: ScoredCell) -> Miss:
    """Return how a cell's prediction differs from its label, with both marked in the text."""
    true_forms = set(map(normalise_value, cell.truth))
    predicted_forms = set(map(normalise_value, cell.predicted))
    marks = []
    wrong = []
    for value, span in zip(cell.predicted, cell.spans, strict=True):
        if normalise_value(value) not in true_forms:
            wrong.append(value)
            if span is not None:
                marks.append(_Mark(*span, "wrong"))
    missed = []
    is_not_in_text = False
    for value in cell.truth:
        if normalise_value(value) not in predicted_forms:
            missed.append(value)
            mentions = find_value(cell.text, value)
            if mentions:
                marks.append(_Mark(*mentions[0], "missed"))
            else:
                is_not_in_text = True
    return Miss(
        excerpt=_cut_excerpt(cell.text, marks),
        missed=missed,
        wrong=wrong,
        is_not_in_text=is_not_in_text,
        confidence=cell.confidence,
    )


def _cut_excerpt(text: str, marks: Sequence[_Mark]) -> list[Segment]:
    """Split a text at the ends of its marks, and shorten what is far from any."""
    edges = {0, len(text)}
    for mark in marks:
        edges |= {mark.start, mark.end}
    segments = []
    for start, end in pairwise(sorted(edges)):
        kinds = sorted({mark.kind for mark in marks if mark.start <= start < mark.end})
        if kinds or not marks:
            head = tail = _LONGEST_SEGMENT // 2
        else:
            head = _CONTEXT if start > 0 else 0
            tail = _CONTEXT if end < len(text) else 0
        segments.append(Segment(_elide(text[start:end], head, tail), kinds))
    return segments


def _elide(text: str, head: int, tail: int) -> str:
    """Keep the first `head` and the last `tail` characters of a text that is longer."""
    if len(text) <= head + tail:
        return text
    return f"{text[:head]} … {text[len(text) - tail :]}"
