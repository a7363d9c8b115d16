"""Scores for single-label classification."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from taskfit.data.labels import Label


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
    """Macro-F1 is over the labels that are true or predicted for some row."""
    labels = sorted({*truth, *predicted}, key=str)
    numbers = {label: number for number, label in enumerate(labels)}
    precision, recall, f1, rows = precision_recall_fscore_support(
        [numbers[label] for label in truth],
        [numbers[label] for label in predicted],
        zero_division=0,
    )
    wrong = Counter(pair for pair in zip(truth, predicted, strict=True) if pair[0] != pair[1])
    right = len(truth) - wrong.total()
    columns = (values.tolist() for values in (precision, recall, f1, rows.astype(int)))
    return Scores(
        rows=len(truth),
        accuracy=right / len(truth),
        interval=wilson(right, len(truth)),
        macro_f1=float(f1.mean()),
        labels=list(map(LabelScore, labels, *columns)),
        confusions=[Confusion(*pair, count) for pair, count in wrong.most_common()],
    )
