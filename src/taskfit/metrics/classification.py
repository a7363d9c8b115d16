"""Scores for classification."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from scipy.stats import binomtest

from taskfit.text.labels import Label


@dataclass(frozen=True)
class LabelScore:
    label: Label
    precision: float
    recall: float
    f1: float
    rows: int


@dataclass(frozen=True)
class Confusion:
    label: Label
    predicted: Label
    rows: int


@dataclass(frozen=True)
class Scores:
    """Shares are from 0 to 1. `interval` is Wilson's 95% interval for the accuracy."""

    rows: int
    accuracy: float
    interval: tuple[float, float]
    macro_f1: float
    labels: list[LabelScore]
    confusions: list[Confusion]


def wilson(right: int, rows: int) -> tuple[float, float]:
    low, high = binomtest(right, rows).proportion_ci(method="wilson")
    return float(low), float(high)


def score(truth: Sequence[Label], predicted: Sequence[Label]) -> Scores:
    """With one label a row."""
    wrong = Counter(pair for pair in zip(truth, predicted, strict=True) if pair[0] != pair[1])
    scores = score_sets([[label] for label in truth], [[label] for label in predicted])
    return replace(scores, confusions=[Confusion(*pair, n) for pair, n in wrong.most_common()])


def score_sets(
    truth: Sequence[Collection[Label]], predicted: Sequence[Collection[Label]]
) -> Scores:
    """A row is right if all of its labels are. Macro-F1 is over those true or predicted for any."""
    pairs = [(set(own), set(found)) for own, found in zip(truth, predicted, strict=True)]
    true, said = (Counter(label for pair in pairs for label in pair[side]) for side in (0, 1))
    hits = Counter(label for own, found in pairs for label in own & found)
    labels = [
        LabelScore(
            label,
            precision=hits[label] / max(said[label], 1),
            recall=hits[label] / max(true[label], 1),
            f1=2 * hits[label] / (said[label] + true[label]),
            rows=true[label],
        )
        for label in sorted(true | said, key=str)
    ]
    right = sum(own == found for own, found in pairs)
    macro_f1 = fmean([entry.f1 for entry in labels] or [1.0])
    return Scores(len(pairs), right / len(pairs), wilson(right, len(pairs)), macro_f1, labels, [])
