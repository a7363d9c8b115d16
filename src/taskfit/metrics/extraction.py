"""Scores for extracted fields."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from taskfit.metrics.classification import wilson
from taskfit.text.fields import Values

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


@dataclass(frozen=True)
class FieldScore:
    """Shares from 0 to 1, or None where there is no such row.

    `accuracy` is exact match after KILT's normalisation; `f1` also credits a part of a value.
    """

    field: str | None
    rows: int
    accuracy: float
    interval: tuple[float, float]
    f1: float
    answerable_rows: int
    answerable_accuracy: float | None
    absent_accuracy: float | None


def matches(truth: str | None, predicted: str | None) -> bool:
    if truth is None or predicted is None:
        return truth == predicted
    # Normalising leaves nothing of a value such as "A" or "+".
    return (normalised(truth) or truth.casefold()) == (
        normalised(predicted) or predicted.casefold()
    )


def score_fields(
    fields: Sequence[str], truth: Sequence[Values], predicted: Sequence[Values]
) -> tuple[FieldScore, list[FieldScore]]:
    """Over all labelled cells, and for each field that has some."""
    rows = list(zip(truth, predicted, strict=True))
    cells = {field: [(t[field], p[field]) for t, p in rows if field in t] for field in fields}
    each = [_score(field, pairs) for field, pairs in cells.items() if pairs]
    return _score(None, [pair for pairs in cells.values() for pair in pairs]), each


def _score(field: str | None, pairs: Sequence[tuple[str | None, str | None]]) -> FieldScore:
    answerable = [matches(t, p) for t, p in pairs if t is not None]
    absent = [matches(t, p) for t, p in pairs if t is None]
    right = sum(answerable) + sum(absent)
    return FieldScore(
        field=field,
        rows=len(pairs),
        accuracy=right / len(pairs),
        interval=wilson(right, len(pairs)),
        f1=fmean(matches(t, p) or token_f1(p or "", t or "") for t, p in pairs),
        answerable_rows=len(answerable),
        answerable_accuracy=fmean(answerable) if answerable else None,
        absent_accuracy=fmean(absent) if absent else None,
    )


def normalised(text: str) -> list[str]:
    """Lower-case words, without ASCII punctuation or articles."""
    return without_articles(text.lower().translate(NO_PUNCTUATION))


def without_articles(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text).split()


def token_f1(predicted: str, gold: str) -> float:
    first, second = Counter(normalised(predicted)), Counter(normalised(gold))
    common = (first & second).total()
    return 2 * common / (first.total() + second.total()) if common else 0.0
