"""How far a task's confidences can be acted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from taskfit.metrics.intervals import wilson

BINS = 10
_FEWEST_KEPT = 10
"""The accuracy of fewer rows says nothing about a cut-off."""


@dataclass(frozen=True)
class Bin:
    """The rows whose confidence is from `low` to a tenth above it."""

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
    interval: tuple[float, float]


class Confidences:
    """Each row's confidence, and whether its answer was right."""

    def __init__(self, confidences: Sequence[float], right: Sequence[bool]) -> None:
        order = np.argsort(-np.array(confidences), kind="stable")
        self._sure, self._right = np.array(confidences)[order], np.array(right)[order]

    def bins(self) -> list[Bin]:
        numbers = np.minimum((self._sure * BINS).astype(int), BINS - 1)
        rows = {int(number): numbers == number for number in np.unique(numbers)}
        return [
            Bin(n / BINS, int(r.sum()), float(self._sure[r].mean()), float(self._right[r].mean()))
            for n, r in rows.items()
        ]

    def calibration_error(self) -> float:
        """The expected gap between confidence and accuracy (Naeini et al. 2015)."""
        return sum(b.rows * abs(b.confidence - b.accuracy) for b in self.bins()) / len(self._sure)

    def at(self, cutoff: float) -> Coverage | None:
        """None if no row is that sure."""
        if not (kept := int((self._sure >= cutoff).sum())):
            return None
        right = int(self._right[:kept].sum())
        return Coverage(cutoff, kept / len(self._sure), right / kept, wilson(right, kept))

    def curve(self, points: int = 10) -> list[Coverage]:
        """From every row down to the surest, in equal steps."""
        ranks = np.ceil(np.arange(points, 0, -1) * len(self._sure) / points).astype(int)
        cutoffs = dict.fromkeys(self._cutoffs()[ranks - 1].tolist())
        return [found for cutoff in cutoffs if (found := self.at(cutoff))]

    def reaching(self, accuracy: float) -> Coverage | None:
        """The lowest cut-off that gives this accuracy."""
        cutoffs = self._cutoffs()
        kept = np.searchsorted(-self._sure, -cutoffs, side="right")
        shares = self._right.cumsum()[kept - 1] / kept
        enough = (shares >= accuracy) & (kept >= min(_FEWEST_KEPT, len(kept)))
        return self.at(float(cutoffs[enough][-1])) if enough.any() else None

    def _cutoffs(self) -> np.ndarray:
        """Rounded down to what is printed, so that typing one in keeps the same rows."""
        rounded = np.floor(self._sure * 1e4) / 1e4
        return np.asarray(np.where(rounded <= self._sure, rounded, np.round(rounded - 1e-4, 4)))
