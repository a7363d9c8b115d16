"""From logits to probabilities, and from those to labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from taskfit.arrays import Array, sigmoid, softmax
from taskfit.text.labels import SEPARATORS, Label, LabelSet, scale_values
from taskfit.text.predictions import Prediction

_EXPECTED_DECIMALS = 4


@dataclass(frozen=True, kw_only=True)
class DecisionRule:
    """How probabilities become labels. Its cut-offs can change without a new fit.

    Attributes:
        threshold: In a multi-label task, the probability from which a label applies.
        abstain_below: In a single-label task, the confidence under which there is no label.
        separator: Between the labels of one text, when they are written as a cell.
        ordered: Whether the labels are a scale. A prediction's `parsed` is then its expected value.
    """

    labels: Sequence[Label]
    multi_label: bool = False
    threshold: float
    abstain_below: float | None = None
    separator: str = SEPARATORS[0]
    ordered: bool = False

    def probabilities(self, logits: Array) -> Array:
        """Return the probabilities for logits [texts, classes], in float64."""
        return sigmoid(logits) if self.multi_label else softmax(logits)

    def decide(self, probabilities: Array) -> list[Prediction]:
        """Return a prediction for each row of probabilities [texts, classes]."""
        if self.multi_label:
            return self._decide_label_sets(probabilities)
        confidences, numbers = probabilities.max(1), probabilities.argmax(1)
        expected: list[float | None] = [None] * len(probabilities)
        if self.ordered:
            expected = self.expected_values(probabilities).round(_EXPECTED_DECIMALS).tolist()
        predictions = []
        for number, confidence, value in zip(
            numbers.tolist(), confidences.tolist(), expected, strict=True
        ):
            abstains = self.abstain_below is not None and confidence < self.abstain_below
            label = None if abstains else self.labels[number]
            predictions.append(Prediction(label, confidence, parsed=value))
        return predictions

    def no_answer(self) -> Prediction:
        """Return the prediction for an empty text."""
        return Prediction(LabelSet.of((), self.separator) if self.multi_label else None, 0.0)

    def expected_values(self, probabilities: Array) -> Array:
        """Return each text's mean place on the scale, weighted by probability: [texts]."""
        return np.asarray(probabilities @ np.array(scale_values(self.labels)))

    def margins(self, probabilities: Array) -> Array:
        """Return how far each text is from getting another answer, from 0 to 1: [texts]."""
        if self.multi_label:
            return np.asarray(np.abs(2 * probabilities - 1).min(1))
        ascending = np.sort(probabilities, axis=1)
        return np.asarray(ascending[:, -1] - ascending[:, -2])

    def _decide_label_sets(self, probabilities: Array) -> list[Prediction]:
        """Return each text's set of labels, which is as confident as its least sure choice."""
        applies = probabilities >= self.threshold
        confidences = np.where(applies, probabilities, 1 - probabilities).min(1)
        predictions = []
        for row, confidence in zip(applies.tolist(), confidences.tolist(), strict=True):
            labels = LabelSet.of(compress(self.labels, row), self.separator)
            predictions.append(Prediction(labels, confidence))
        return predictions
