"""Scores for extracted fields. Every share is from 0 to 1."""

import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from taskfit.metrics.intervals import Interval, wilson_by_rows

Cell = str | Sequence[str] | None
"""What one field holds for one text: a value, a list of them, or nothing."""

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_GROUPING_COMMA = re.compile(r"(?<=\d),(?=(\d\d,)*\d{3}(?!\d))")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_BETWEEN_NUMBERS = re.compile(r"(?<=\d)[-+/:;*](?=\d)")
_DECIMAL_POINT = r"(?<![^\W\d])\.\d"
_SIGN = r"(?<!\w)[-+][$£€¥]?\.?\d"
_PUNCTUATION = re.compile(rf"(?!{_DECIMAL_POINT}|{_SIGN})[{re.escape(string.punctuation)}]")
_ARTICLE = re.compile(r"\b(a|an|the)\b")


@dataclass(frozen=True)
class FieldScore:
    """The scores of one field, or of all if `field` is None. A share of nothing is None.

    Attributes:
        rows: The labelled cells.
        accuracy: The share of cells that got exactly their values.
        interval: The accuracy's 95% interval, which allows for a row's cells failing together.
        f1: The mean F1 over a cell's words, which also credits a part of a value.
        answerable_rows: The cells that truly have a value.
        answerable_accuracy: The accuracy on those.
        absent_accuracy: The accuracy on the others.
        precision: The share of the predicted values that are right.
        recall: The share of the true values that were predicted.
        value_f1: The harmonic mean of those two.
    """

    field: str | None
    rows: int
    accuracy: float
    interval: Interval
    f1: float
    answerable_rows: int
    answerable_accuracy: float | None
    absent_accuracy: float | None
    precision: float | None
    recall: float | None
    value_f1: float | None


def normalise_value(value: str) -> str:
    """Return the form in which values are compared: without case, punctuation or articles.

    A number keeps its sign and its decimal point, and two numbers stay apart.

    >>> [normalise_value(value) for value in ("The Hague.", "$1,250", "-$12.50", "1/2")]
    ['hague', '1250', '-12.50', '1 2']
    """
    text = value.lower().replace("\N{MINUS SIGN}", "-")
    text = _GROUPING_COMMA.sub("", text)
    text = _DECIMAL_COMMA.sub(".", text)
    text = _BETWEEN_NUMBERS.sub(" ", text)
    words = without_articles(_PUNCTUATION.sub("", text))
    # Nothing is left of a value such as "A" or "+".
    return " ".join(words) or value.casefold()


def list_values(cell: Cell) -> list[str]:
    """Return a cell's values as a list, which is empty if it has none."""
    if cell is None:
        return []
    return [cell] if isinstance(cell, str) else list(cell)


def matches(truth: Cell, predicted: Cell) -> bool:
    """Return whether two cells hold the same values, in any order."""
    return _Comparison(truth, predicted).is_exact


def score_fields(
    fields: Sequence[str],
    truth: Sequence[Mapping[str, Cell]],
    predicted: Sequence[Mapping[str, Cell]],
) -> tuple[FieldScore, list[FieldScore]]:
    """Return the scores over all labelled cells, and those of each field that has any.

    A field that a row of `truth` leaves out is not labelled there.
    """
    rows = [
        {field: _Comparison(labelled[field], guess[field]) for field in fields if field in labelled}
        for labelled, guess in zip(truth, predicted, strict=True)
    ]
    by_field = []
    for field in fields:
        cells = [[row[field]] for row in rows if field in row]
        if cells:
            by_field.append(_score_rows(field, cells))
    return _score_rows(None, [list(row.values()) for row in rows if row]), by_field


def normalised(text: str) -> list[str]:
    """Return a text's words as KILT compares them: in lower case, without punctuation or articles.

    It takes 12.50 for 1250, so use it only where scores must compare with published ones.
    """
    return without_articles(text.lower().translate(NO_PUNCTUATION))


def without_articles(text: str) -> list[str]:
    """Return the words of a lower-case text, but not a, an or the."""
    return _ARTICLE.sub(" ", text).split()


def token_f1(predicted: str, gold: str) -> float:
    """Return KILT's F1 over the words of two answers."""
    return _score_overlap(normalised(predicted), normalised(gold))


def _score_overlap(first: Sequence[str], second: Sequence[str]) -> float:
    """Return the F1 of two bags of words."""
    shared = (Counter(first) & Counter(second)).total()
    return 2 * shared / (len(first) + len(second)) if shared else 0.0


class _Comparison:
    """One cell's true and predicted values, normalised."""

    def __init__(self, truth: Cell, predicted: Cell) -> None:
        self.truth = set(map(normalise_value, list_values(truth)))
        self.predicted = set(map(normalise_value, list_values(predicted)))
        self.is_exact = self.truth == self.predicted

    @property
    def word_f1(self) -> float:
        if self.is_exact:
            return 1.0
        return _score_overlap(" ".join(self.truth).split(), " ".join(self.predicted).split())


def _score_rows(field: str | None, rows: Sequence[Sequence[_Comparison]]) -> FieldScore:
    cells = [cell for row in rows for cell in row]
    answerable = []
    absent = []
    true_values = 0
    predicted_values = 0
    right_values = 0
    for cell in cells:
        if cell.truth:
            answerable.append(cell.is_exact)
        else:
            absent.append(cell.is_exact)
        true_values += len(cell.truth)
        predicted_values += len(cell.predicted)
        right_values += len(cell.truth & cell.predicted)
    right_cells = sum(answerable) + sum(absent)
    return FieldScore(
        field=field,
        rows=len(cells),
        accuracy=right_cells / len(cells),
        interval=wilson_by_rows([[cell.is_exact for cell in row] for row in rows]),
        f1=fmean(cell.word_f1 for cell in cells),
        answerable_rows=len(answerable),
        answerable_accuracy=_share(sum(answerable), len(answerable)),
        absent_accuracy=_share(sum(absent), len(absent)),
        precision=_share(right_values, predicted_values),
        recall=_share(right_values, true_values),
        value_f1=_share(2 * right_values, true_values + predicted_values),
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
