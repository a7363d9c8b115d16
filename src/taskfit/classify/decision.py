"""From logits to probabilities, and from those to labels. Importing it needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

from taskfit.text.labels import SEPARATORS, Label, LabelSet, scale_values
from taskfit.text.predictions import Prediction

if TYPE_CHECKING:
    from torch import Tensor

DEFAULT_THRESHOLD = 0.5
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
    threshold: float = DEFAULT_THRESHOLD
    abstain_below: float | None = None
    separator: str = SEPARATORS[0]
    ordered: bool = False

    def probabilities(self, logits: "Tensor") -> "Tensor":
        """Return the probabilities for logits [texts, classes], in float64 on the CPU."""
        logits = logits.cpu().double()
        return logits.sigmoid() if self.multi_label else logits.softmax(1)

    def decide(self, probabilities: "Tensor") -> list[Prediction]:
        """Return a prediction for each row of probabilities [texts, classes]."""
        if self.multi_label:
            return self._decide_label_sets(probabilities)
        confidences, numbers = probabilities.max(dim=1)
        expected: list[float | None] = [None] * len(probabilities)
        if self.ordered:
            expected = (
                self.expected_values(probabilities).round(decimals=_EXPECTED_DECIMALS).tolist()
            )
        predictions = []
        for number, confidence, value in zip(
            numbers.tolist(), confidences.tolist(), expected, strict=True
        ):
            abstains = self.abstain_below is not None and confidence < self.abstain_below
            label = None if abstains else self.labels[number]
            predictions.append(Prediction(label, confidence, parsed=value))
        return predictions

    def expected_values(self, probabilities: "Tensor") -> "Tensor":
        """Return each text's mean place on the scale, weighted by probability: [texts]."""
        return probabilities @ probabilities.new_tensor(scale_values(self.labels))

    def margins(self, probabilities: "Tensor") -> "Tensor":
        """Return how far each text is from getting another answer, from 0 to 1: [texts]."""
        if self.multi_label:
            return (2 * probabilities - 1).abs().amin(1)
        best, second = probabilities.topk(2).values.unbind(1)
        return best - second

    def _decide_label_sets(self, probabilities: "Tensor") -> list[Prediction]:
        """Return each text's set of labels, which is as confident as its least sure choice."""
        applies = probabilities >= self.threshold
        confidences = probabilities.where(applies, 1 - probabilities).amin(1)
        predictions = []
        for row, confidence in zip(applies.tolist(), confidences.tolist(), strict=True):
            labels = LabelSet.of(compress(self.labels, row), self.separator)
            predictions.append(Prediction(labels, confidence))
        return predictions
