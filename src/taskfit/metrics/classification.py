"""Scores for classification. Every share is from 0 to 1."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from scipy.sparse import csr_matrix
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from taskfit.metrics.intervals import Interval, wilson
from taskfit.text.labels import Label

LabelSets = Sequence[Collection[Label]]
"""The labels of each row."""


@dataclass(frozen=True)
class LabelScore:
    """The scores of one label. `rows` counts the rows that truly have it."""

    label: Label
    precision: float
    recall: float
    f1: float
    rows: int


@dataclass(frozen=True)
class Confusion:
    """The number of `rows` of one `label` that were taken for another."""

    label: Label
    predicted: Label
    rows: int


@dataclass(frozen=True)
class Scores:
    """A classifier's scores. `interval` is Wilson's 95% interval for the accuracy."""

    rows: int
    accuracy: float
    interval: Interval
    macro_f1: float
    labels: list[LabelScore]
    confusions: list[Confusion]


@dataclass(frozen=True)
class OrdinalScores:
    """How near the predictions are on a scale.

    Attributes:
        rows: The rows whose true and predicted labels are both on the scale.
        mean_absolute_error: In steps of the scale.
        weighted_kappa: Cohen's kappa with quadratic weights: 1 is perfect and 0 is chance. None
            where every label is the same, so that chance is perfect too.
    """

    rows: int
    mean_absolute_error: float
    weighted_kappa: float | None


def score(truth: Sequence[Label], predicted: Sequence[Label]) -> Scores:
    """Score rows that have one label each. The commonest confusion comes first."""
    mistakes: Counter[tuple[Label, Label]] = Counter()
    for label, prediction in zip(truth, predicted, strict=True):
        if label != prediction:
            mistakes[label, prediction] += 1
    confusions = []
    for (label, prediction), rows in mistakes.most_common():
        confusions.append(Confusion(label, prediction, rows))
    scores = score_sets([[label] for label in truth], [[label] for label in predicted])
    return replace(scores, confusions=confusions)


def score_sets(truth: LabelSets, predicted: LabelSets) -> Scores:
    """Score rows that have any number of labels.

    A row is right if it got exactly its labels. Macro-F1 is the mean over the labels that are true
    or predicted for some row.
    """
    right = 0
    for labels, predictions in zip(truth, predicted, strict=True):
        if set(labels) == set(predictions):
            right += 1
    by_label = _score_labels(truth, predicted)
    return Scores(
        rows=len(truth),
        accuracy=right / len(truth),
        interval=wilson(right, len(truth)),
        macro_f1=fmean(entry.f1 for entry in by_label) if by_label else 1.0,
        labels=by_label,
        confusions=[],
    )


def score_micro_f1(truth: LabelSets, predicted: LabelSets) -> float:
    """Return the F1 over all pairs of a row and a label, or 1 if there are none."""
    hits = 0
    total = 0
    for labels, predictions in zip(truth, predicted, strict=True):
        hits += len(set(labels) & set(predictions))
        total += len(labels) + len(predictions)
    return 2 * hits / total if total else 1.0


def score_on_scale(
    truth: Sequence[Label], predicted: Sequence[Label], scale: Sequence[Label]
) -> OrdinalScores | None:
    """Score predictions of ordered labels, or return None if no row is on the scale.

    >>> scale = ["low", "medium", "high"]
    >>> score_on_scale(["low", "high"], ["medium", "high"], scale).mean_absolute_error
    0.5
    """
    steps = {label: step for step, label in enumerate(scale)}
    true_steps = []
    predicted_steps = []
    distances = []
    for label, prediction in zip(truth, predicted, strict=True):
        if label in steps and prediction in steps:
            true_steps.append(steps[label])
            predicted_steps.append(steps[prediction])
            distances.append(abs(steps[label] - steps[prediction]))
    if not distances:
        return None
    kappa = None
    if len({*true_steps, *predicted_steps}) > 1:
        # Without `labels`, a step that no row has would shorten the distances across it.
        every_step = list(range(len(scale)))
        kappa = float(
            cohen_kappa_score(true_steps, predicted_steps, labels=every_step, weights="quadratic")
        )
    return OrdinalScores(len(distances), fmean(distances), kappa)


def _score_labels(truth: LabelSets, predicted: LabelSets) -> list[LabelScore]:
    labels = sorted(set[Label]().union(*truth, *predicted), key=str)
    if not labels:
        return []
    # Numbered here, because scikit-learn cannot sort labels of mixed types.
    columns = {label: column for column, label in enumerate(labels)}
    precisions, recalls, f1s, counts = precision_recall_fscore_support(
        _to_indicators(truth, columns),
        _to_indicators(predicted, columns),
        labels=list(columns.values()),
        zero_division=0,
    )
    scores = []
    for label, column in columns.items():
        entry = LabelScore(
            label=label,
            precision=float(precisions[column]),
            recall=float(recalls[column]),
            f1=float(f1s[column]),
            rows=int(counts[column]),
        )
        scores.append(entry)
    return scores


def _to_indicators(rows: LabelSets, columns: Mapping[Label, int]) -> csr_matrix:
    """Return a 0/1 matrix [rows, labels + 1].

    The spare column keeps scikit-learn from reading a single label as two classes.
    """
    numbered = []
    for labels in rows:
        numbered.append([columns[label] for label in labels])
    binarizer = MultiLabelBinarizer(classes=range(len(columns) + 1), sparse_output=True)
    return binarizer.fit_transform(numbered)
