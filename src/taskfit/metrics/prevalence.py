"""Each label's share of some rows, from a model's answers for all and the truth for a sample.

For each label, the rows fall into two strata: those that the model gave it, and the rest. The
sample says how many of each truly have it (post-stratification). So a label that the model never
gives has just the sample's own share and interval, however good the model is at the others.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

Floats = NDArray[np.floating[Any]]

_TAIL = 0.025
_CONTRARY_ROWS = 0.85
"""Added against each bound. Jeffreys' 0.5 can hold under 90% of the time, as Wilson's interval can,
and Clopper and Pearson's 1 is wider than it need be."""


@dataclass(frozen=True)
class Shares:
    """Each label's share of the rows, and the ends of its 95% interval: [labels] each."""

    estimate: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class _Strata:
    """Numbers of rows, [2, labels] each: where the model gave the label, and where it did not."""

    rows: Floats
    sampled: Floats

    def lower_bound(self, found: Floats, expected: Floats) -> Floats:
        """Return the fewest rows that may be of a kind, of which the sample has `found`: [labels].

        The strata's margins add in quadrature (Zou and Donner 2008). `expected` is the share to
        start from where a stratum has no sampled row.
        """
        unseen = self.rows - self.sampled
        weight = np.maximum(self.rows - 1, 1) / np.maximum(unseen, 1)  # For a finite population.
        share = betaincinv(
            weight * found + 1 - _CONTRARY_ROWS,
            weight * (self.sampled - found) + _CONTRARY_ROWS,
            _TAIL,
        )
        centre = self.rows * _divide(found, self.sampled, expected)
        bound = np.where(found > 0, self.rows * share, 0).clip(found, centre)
        joint: Floats = centre.sum(0) - np.linalg.norm(centre - bound, axis=0)
        return joint


def estimate_shares(
    truth: Floats, predicted: Floats, *, predicted_mean: Floats, rows: int, exclusive: bool
) -> Shares:
    """Return each label's share of `rows` rows, of which a random sample has been checked.

    Args:
        truth: [sample, labels], 1 where a checked row has the label and else 0. A skipped row is
            all NaN: it may have any label, so it counts against both ends of each interval.
        predicted: [sample, labels], 1 where the model gave the label and else 0.
        predicted_mean: [labels], the share of all rows to which it gave each label.
        rows: Their number, with the sample.
        exclusive: Whether each row has exactly one label, so that the shares sum to 1.
    """
    in_stratum = np.stack([predicted == 1, predicted != 1])
    given = np.round(predicted_mean * rows)
    strata = _Strata(np.stack([given, rows - given]), in_stratum.sum(1, dtype=float))
    having = (in_stratum * (truth == 1)).sum(1, dtype=float)
    lacking = (in_stratum * (truth == 0)).sum(1, dtype=float)
    claimed = np.array([[1.0], [0.0]])

    unknown = strata.rows - having - lacking
    estimated = (unknown * _divide(having, having + lacking, claimed)).sum(0)
    if exclusive and estimated.any():
        estimated *= (rows - having.sum()) / estimated.sum()
    estimate = having.sum(0) + estimated
    low = np.minimum(strata.lower_bound(having, claimed), estimate)
    high = np.maximum(rows - strata.lower_bound(lacking, 1 - claimed), estimate)
    return Shares(estimate / rows, low / rows, high / rows)


def _divide(part: Floats, whole: Floats, where_empty: Floats) -> Floats:
    return np.where(whole > 0, part / np.maximum(whole, 1), where_empty)
