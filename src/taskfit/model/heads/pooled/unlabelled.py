"""Learning from rows that have no label: texts that are alike should get the same answer.

Only the head changes, so this costs one pass over the rows, and the task holds nothing of them.
Each row's logits are corrected by the other rows' answers and smoothed over its neighbours, and
the head is regressed on the result. Nothing assumes that the classes are of one size, which fails
badly where they are not.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit, softmax

from taskfit import limits
from taskfit.model.digests import digests
from taskfit.model.heads.labelling import WEIGHT, LabelHead
from taskfit.model.heads.pooled.head import PooledHead
from taskfit.model.heads.pooled.neighbours import Floats, smooth

_ROWS_AT_A_TIME = 1_024
_SMOOTHING = 0.15
_RIDGE = 0.4
_MOST_LOSS = 0.015
"""The share of all rows by which a class may shrink. Smoothing feeds whichever class leads, even
one that leads by mistake; this bounds what that can cost."""

_SELF_TRAINING_WEIGHT = 3.0
_SELF_TRAINING_RIDGE = 1.0
_SELF_TRAINING_ROUNDS = 3
_UNEVEN_SHARES = (0.3, 0.45)
"""As the largest class grows from the one share to the other, self-training ceases to count: it
would split a class that has most of the rows."""
_SCALE_LIKE_SHARES = (0.65, 0.85)
"""The same for the share of the logits' variance that lies along one line. Such classes are the
steps of a scale, between which the rows have no gaps."""


def learn_from_unlabelled(
    task: PooledHead, texts: Sequence[str], *, examples: Sequence[str], seed: int
) -> tuple[PooledHead, int]:
    """Return the task with a head that suits `texts`, and how many of them it has learned from.

    That is none, and the task is as it was, if they are too few.

    Args:
        task: Fitted on its labels' names and its examples.
        texts: The rows that it is to label.
        examples: The texts that it was fitted on, whose answers should stay.
        seed: For the sample of a long list.
    """
    rng = random.Random(seed)
    rows = _choose_rows(texts, examples, rng)
    if len(rows) < limits.FEWEST_UNLABELLED_ROWS:
        return task, 0
    # At most half as many, so that all this takes under twice the time of predicting the rows.
    anchors = rng.sample(sorted(examples), min(len(examples), len(rows) // 2))
    vectors = embed_in_parts(task, [*rows, *anchors])
    return adapt_task(task, vectors[: len(rows)], anchors=vectors[len(rows) :]), len(rows)


def embed_in_parts(task: LabelHead[Any], texts: Sequence[str]) -> Floats:
    """Return `task.embed` of at least one text, with only some texts' tokens held at a time."""
    parts = []
    for start in range(0, len(texts), _ROWS_AT_A_TIME):
        parts.append(task.embed(texts[start : start + _ROWS_AT_A_TIME]))
    return np.concatenate(parts)


def adapt_task(task: PooledHead, vectors: Floats, *, anchors: Floats) -> PooledHead:
    """Return the task adapted to rows, given their vectors and those of its examples."""
    spec = task.output
    weight = task.weight.copy()
    # The row of `other` stays: what fits no label has no neighbourhood of its own.
    is_label = np.array([number != spec.other_number for number in range(len(weight))])
    bar = None
    if spec.other_number is not None:
        bar = task.window_logits(vectors)[:, ~is_label]
    elif task.floor is not None:
        bar = task.floor + logit(np.clip(spec.threshold, 0.01, 0.99))
    head = ArrayHead(
        weight=weight[is_label],
        shots=sum(entry.examples for entry in spec.classes) / len(spec.classes),
        bar=bar,
        multi_label=spec.multi_label,
    )
    weight[is_label] = adapt_head(head, vectors, anchors=anchors)
    return task.with_weights({WEIGHT: weight})


@dataclass(frozen=True, kw_only=True)
class ArrayHead:
    """A linear head, and how its logits are read.

    Attributes:
        weight: [classes, features], without `other`.
        shots: The mean number of examples in a class.
        bar: What a logit must reach for its label to apply: [rows, 1] beside `other`, [classes]
            in a multi-label task, else None.
    """

    weight: Floats
    shots: float
    bar: Floats | None = None
    multi_label: bool = False


def adapt_head(head: ArrayHead, vectors: Floats, *, anchors: Floats) -> Floats:
    """Return a new weight [classes, features], for the rows `vectors` [rows, features].

    The logits of `anchors` [any, features] are kept as far as a linear head can.
    """
    before = vectors @ head.weight.T
    classes_compete = not head.multi_label and len(head.weight) > 1
    targets: Floats = before
    if classes_compete and head.bar is None:
        targets = _self_train(targets, vectors, head.shots)
    targets = smooth(targets, vectors, _SMOOTHING)
    if classes_compete:
        # Averaging has drawn the classes' logits together, which would lower every confidence.
        targets = targets * _divide(_lead(before), _lead(targets))

    wanted = np.column_stack([targets - before, np.ones(len(vectors))])
    solution = _regress(wanted, vectors, anchors)
    weight = head.weight + solution[:-1]
    # The head has no bias, but every row lies about 1 along this direction.
    bias_direction = solution[-1]
    bias_reach = (vectors @ bias_direction).clip(min=0.1)[:, None]

    if classes_compete:
        biases = _limit_losses(before, vectors @ weight.T, bias_reach)
        weight = weight + biases[:, None] * bias_direction
    if head.bar is not None:
        margins_before = before - head.bar
        margins = vectors @ weight.T - head.bar
        if not head.multi_label:
            margins_before = margins_before.max(1, keepdims=True)
            margins = margins.max(1, keepdims=True)
        biases = _keep_counts(margins_before / bias_reach, margins / bias_reach)
        weight = weight + biases[:, None] * bias_direction
    return weight


def _choose_rows(texts: Sequence[str], examples: Sequence[str], rng: random.Random) -> list[str]:
    """Return a sample of the different texts that are not examples, whatever their order."""
    different = sorted({text.strip() for text in texts} - {""})
    sample = rng.sample(different, min(len(different), 2 * limits.SAMPLED_ROWS))
    rows = []
    for text, is_example in zip(sample, np.isin(digests(sample), digests(examples)), strict=True):
        if not is_example:
            rows.append(text)
    return rows[: limits.SAMPLED_ROWS]


def _self_train(logits: Floats, vectors: Floats, shots: float) -> Floats:
    """Add what ridge regression on the other rows' soft labels Q predicts for each row.

        H = X (X^T X + r I)^-1 X^T,  prediction_i = ((H Q)_i - H_ii Q_i) / (1 - H_ii)

    A row's own label is left out, or it would only confirm itself. A name is a poor guess at where
    its class lies, so the prediction counts most without examples.
    """
    weight = _SELF_TRAINING_WEIGHT * _trust_in_clusters(logits) / math.cbrt(1 + shots)
    centred = vectors - vectors.mean(0)
    gram = centred.T @ centred + _SELF_TRAINING_RIDGE * np.eye(centred.shape[1])
    solved = np.linalg.solve(gram, centred.T)  # H is centred @ solved.
    leverage = (centred * solved.T).sum(1, keepdims=True)
    pulled = logits
    for _ in range(_SELF_TRAINING_ROUNDS):
        soft_labels = softmax(pulled, axis=1)
        soft_labels = soft_labels - soft_labels.mean(0)
        fitted = centred @ (solved @ soft_labels)
        predicted = (fitted - leverage * soft_labels) / (1 - leverage)
        # Every class's weights get one length, as in the head, so that a small class counts too.
        predicted /= np.sqrt((soft_labels * fitted).sum(0).clip(min=1e-9))
        predicted -= predicted.mean(1, keepdims=True)
        pulled = logits + weight * predicted * _divide(_spread(logits), _spread(predicted))
    # Each class keeps its mean logit, and so its standing against the others.
    means = logits.mean(0)
    rescaled: Floats = means + (pulled - means) * _divide(_spread(logits), _spread(pulled))
    return rescaled


def _trust_in_clusters(logits: Floats) -> float:
    """Return how far the classes can be taken for clusters of the rows, from 0 to 1."""
    largest_share = np.bincount(logits.argmax(1)).max() / len(logits)
    differences = logits - logits.mean(1, keepdims=True)
    variances = np.linalg.svd(differences - differences.mean(0), compute_uv=False) ** 2
    along_one_line = _divide(float(variances[0]), float(variances.sum()))
    evenness = np.interp(largest_share, _UNEVEN_SHARES, [1, 0])
    return float(evenness * np.interp(along_one_line, _SCALE_LIKE_SHARES, [1, 0]))


def _regress(wanted: Floats, vectors: Floats, anchors: Floats) -> Floats:
    """Return the ridge solution [outputs, features] for `wanted` at rows and 0 at anchors."""
    inputs = np.concatenate([vectors, anchors], dtype=np.float64)
    gram = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1])
    solution: Floats = np.linalg.solve(gram, vectors.T @ wanted).T
    return solution


def _limit_losses(before: Floats, after: Floats, bias_reach: Floats) -> Floats:
    """Return a bias for each class, with which none shrinks by more than `_MOST_LOSS`."""
    rows, classes = before.shape
    fewest = np.bincount(before.argmax(1), minlength=classes) - int(_MOST_LOSS * rows)
    biases = np.zeros(classes)
    scaled = after / bias_reach
    # Raising one class takes rows from others, so some need a second turn.
    for _ in range(4 * classes):
        logits = scaled + biases
        shortfalls = fewest - np.bincount(logits.argmax(1), minlength=classes)
        neediest = shortfalls.argmax()
        if shortfalls[neediest] <= 0:
            break
        gaps = np.sort(logits.max(1) - logits[:, neediest])
        biases[neediest] += gaps[fewest[neediest] - 1] + 1e-3
    return biases


def _keep_counts(margins_before: Floats, margins: Floats) -> Floats:
    """Return a bias for each column of margins [rows, any], with which as many are positive."""
    biases = np.zeros(margins.shape[1])
    for column in range(margins.shape[1]):
        old = np.sort(margins_before[:, column])
        # The margin that now has the rank which zero had; past the ends, as far beyond.
        nearest = np.clip(0, old[0], old[-1])
        biases[column] = nearest - np.interp(0, old, np.sort(margins[:, column]))
    return biases


def _lead(logits: Floats) -> float:
    """Return how far a row's best logit is above its others, on average."""
    return float((logits.max(1) - logits.mean(1)).mean())


def _spread(logits: Floats) -> float:
    """Return how much the differences between classes vary from row to row."""
    differences = logits - logits.mean(1, keepdims=True)
    return float((differences - differences.mean(0)).std())


def _divide(numerator: float, denominator: float) -> float:
    """Return a ratio of two spreads, or 1 where the rows are all alike."""
    return numerator / denominator if denominator > 1e-6 else 1.0
