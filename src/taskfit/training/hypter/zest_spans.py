"""DROP's score for lists of spans (Dua et al. 2019), on which ZEST's is built."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from taskfit.metrics.extraction import NO_PUNCTUATION, without_articles


def spans_f1(predicted: Sequence[str], gold: Sequence[str]) -> float:
    """The best one-to-one matching of the spans, over the longer list, to two decimals."""
    scores = np.zeros((len(gold), len(predicted)))
    for row, column in np.ndindex(scores.shape):
        scores[row, column] = _words_f1(_words(predicted[column]), _words(gold[row]))
    # Summed in the official order, because the rounding can turn on the last bit.
    matched = np.zeros(max(*scores.shape, 1))
    rows, columns = linear_sum_assignment(-scores)
    matched[rows] = scores[rows, columns]
    return float(np.round(matched.mean(), 2))


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _words(span: str) -> set[str]:
    words = set()
    for piece in re.split("[ -]", span.lower()):
        word = piece if _is_number(piece) else piece.translate(NO_PUNCTUATION)
        words.update(without_articles(str(float(word)) if _is_number(word) else word))
    return words


def _words_f1(predicted: set[str], gold: set[str]) -> float:
    numbers = set(filter(_is_number, gold))
    if numbers and not numbers & predicted:
        return 0.0
    common = len(predicted & gold)
    return f1(common / len(predicted) if predicted else 1.0, common / len(gold) if gold else 1.0)


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0
