"""How far a task's confidences can be acted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from taskfit.metrics.intervals import Interval, wilson

BINS = 10
_CUTOFF_DIGITS = 4
_FEWEST_ANSWERED = 10
"""The accuracy of fewer rows says nothing about a cut-off."""


@dataclass(frozen=True)
class Bin:
    """The rows whose confidence is from `low` to a tenth above it, with their mean confidence."""

    low: float
    rows: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Coverage:
    """What `abstain_below=cutoff` gives: the share of rows answered, and their accuracy."""

    cutoff: float
    coverage: float
    accuracy: float
    interval: Interval


class Confidences:
    """Each row's confidence, and whether its prediction was right."""

    def __init__(self, confidences: Sequence[float], right: Sequence[bool]) -> None:
        most_confident_first = np.argsort(-np.array(confidences), kind="stable")
        self._confidences = np.array(confidences)[most_confident_first]
        self._right = np.array(right)[most_confident_first]
        self._rows = len(confidences)

    def bins(self) -> list[Bin]:
        """Return the bins that hold any rows, from the least confident up."""
        bin_of_row = np.minimum((self._confidences * BINS).astype(int), BINS - 1)
        bins = []
        for number in np.unique(bin_of_row).tolist():
            members = bin_of_row == number
            entry = Bin(
                low=number / BINS,
                rows=int(members.sum()),
                confidence=float(self._confidences[members].mean()),
                accuracy=float(self._right[members].mean()),
            )
            bins.append(entry)
        return bins

    def calibration_error(self) -> float:
        """Return the expected gap between confidence and accuracy (Naeini et al. 2015)."""
        total = 0.0
        for entry in self.bins():
            total += entry.rows * abs(entry.confidence - entry.accuracy)
        return total / self._rows

    def apply_cutoff(self, cutoff: float) -> Coverage | None:
        """Return what a cut-off gives, or None if no row reaches it."""
        answered = int((self._confidences >= cutoff).sum())
        if answered == 0:
            return None
        right = int(self._right[:answered].sum())
        return Coverage(
            cutoff=cutoff,
            coverage=answered / self._rows,
            accuracy=right / answered,
            interval=wilson(right, answered),
        )

    def curve(self, points: int = 10) -> list[Coverage]:
        """Return up to `points` cut-offs, in equal steps from all rows to the most confident."""
        ranks = np.ceil(np.arange(points, 0, -1) * self._rows / points).astype(int)
        curve = []
        for cutoff in np.unique(self._cutoffs()[ranks - 1]).tolist():
            coverage = self.apply_cutoff(cutoff)
            if coverage is not None:
                curve.append(coverage)
        return curve

    def find_cutoff(self, accuracy: float) -> Coverage | None:
        """Return the lowest cut-off that gives this accuracy on enough rows, if there is one.

        It is 0 if all of the rows together have that accuracy.
        """
        if self._right.mean() >= accuracy:
            return self.apply_cutoff(0.0)
        cutoffs = self._cutoffs()
        answered = np.searchsorted(-self._confidences, -cutoffs, side="right")
        accuracies = self._right.cumsum()[answered - 1] / answered
        suitable = (accuracies >= accuracy) & (answered >= min(_FEWEST_ANSWERED, self._rows))
        if not suitable.any():
            return None
        return self.apply_cutoff(float(cutoffs[suitable][-1]))

    def _cutoffs(self) -> NDArray[np.float64]:
        """Return each confidence rounded down as it is printed, so that typing it keeps its row."""
        scale = 10.0**_CUTOFF_DIGITS
        rounded = np.floor(self._confidences * scale) / scale
        # The product itself can round up, past the confidence.
        one_lower = np.round(rounded - 1 / scale, _CUTOFF_DIGITS)
        cutoffs: NDArray[np.float64] = np.where(rounded <= self._confidences, rounded, one_lower)
        return cutoffs
