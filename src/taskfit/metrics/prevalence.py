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

TAIL = 0.025
"""How often the truth may lie beyond one end of an interval."""
POWERS = np.array([[1], [2], [3]])
_CONTRARY_ROWS = 0.85
"""Added against each bound. Jeffreys' 0.5 can hold under 90% of the time, as Wilson's interval can,
and Clopper and Pearson's 1 is wider than it need be."""


@dataclass(frozen=True)
class Shares:
    """Each label's share of the rows, and the ends of its interval: [labels] each."""

    estimate: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, kw_only=True)
class Weights:
    """What an estimate needs of the rows' survey weights, which are above 0.

    Attributes:
        sample: Those of the checked rows, [sample].
        total: The sums of all rows' weights to the `POWERS`, [3].
        given: The same over the rows to which the model gave each label, [3, labels].
    """

    sample: Floats
    total: Floats
    given: Floats


@dataclass(frozen=True, kw_only=True)
class _Strata:
    """The rows to which the model gave each label, and the rest.

    Attributes:
        rows: Their numbers, [2, labels].
        sums: Their weights to the `POWERS`, summed: [3, 2, labels].
        members: Whether each checked row is among them, [2, sample, labels].
        weights: The checked rows', [sample].
    """

    rows: Floats
    sums: Floats
    members: NDArray[np.bool_]
    weights: Floats

    def weigh(self, is_counted: NDArray[np.bool_], power: int = 1) -> Floats:
        """Sum the weights of some checked rows, [sample, labels], by stratum: [2, labels]."""
        return np.asarray(self.weights**power @ (self.members & is_counted))

    def lower_bound(self, is_found: NDArray[np.bool_], expected: Floats, tail: float) -> Floats:
        """Return the least weight of the rows of a kind, given the checked ones that are: [labels].

        A stratum's share has a beta bound, in units of the weight that would make it vary as it
        does (Korn and Graubard 1998). The margins add in quadrature (Zou and Donner 2008).
        `expected` is the share to start from where a stratum has no checked row.
        """
        unseen = self.rows - self.members.sum(1)
        finite = np.maximum(self.rows - 1, 1) / np.maximum(unseen, 1)  # For a finite population.
        found, rest = self.weigh(is_found), self.weigh(~is_found)
        found_unit = _divide(self.weigh(is_found, 2), found, 1)
        # The rows that the sample missed may be the heavy ones (as in Fay and Feuer 1997).
        contrary = _divide(self.sums[2], self.sums[1], 1)
        in_favour = finite * found + (1 - _CONTRARY_ROWS) * found_unit
        against = finite * rest + _CONTRARY_ROWS * contrary
        against_unit = (finite * self.weigh(~is_found, 2) + _CONTRARY_ROWS * contrary**2) / against
        unit = (against * found_unit + in_favour * against_unit) / (in_favour + against)
        share = betaincinv(in_favour / unit, against / unit, tail)
        centre = self.sums[0] * _divide(found, found + rest, expected)
        bound = np.where(found > 0, self.sums[0] * share, 0).clip(found, centre)
        joint: Floats = centre.sum(0) - np.linalg.norm(centre - bound, axis=0)
        return joint


def estimate_shares(
    truth: Floats,
    predicted: Floats,
    *,
    predicted_mean: Floats,
    rows: int,
    exclusive: bool,
    weights: Weights | None = None,
    tail: float = TAIL,
) -> Shares:
    """Return each label's share of `rows` rows, of which a random sample has been checked.

    Args:
        truth: [sample, labels], 1 where a checked row has the label and else 0. A skipped row is
            all NaN: it may have any label, so it counts against both ends of each interval.
        predicted: [sample, labels], 1 where the model gave the label and else 0.
        predicted_mean: [labels], the unweighted share of all rows to which it gave each label.
        rows: Their number, with the sample.
        exclusive: Whether each row has exactly one label, so that the shares sum to 1.
        weights: With them, a share is one of the rows' total weight.
        tail: How often the truth may lie beyond each end.
    """
    given = np.round(predicted_mean * rows)
    if weights is None:
        ones = np.ones(len(truth))
        weights = Weights(sample=ones, total=np.full(3, float(rows)), given=np.tile(given, (3, 1)))
    sizes = np.stack([given, rows - given])
    sums = np.stack([weights.given, weights.total[:, None] - weights.given], axis=1)
    strata = _Strata(
        rows=sizes,
        sums=np.where((sizes > 0) & (sums > 0).all(0), sums, 0),
        members=np.stack([predicted == 1, predicted != 1]),
        weights=weights.sample,
    )
    having, lacking = strata.weigh(truth == 1), strata.weigh(truth == 0)
    claimed = np.array([[1.0], [0.0]])
    total = weights.total[0]

    unknown = np.maximum(strata.sums[0] - having - lacking, 0)
    estimated = (unknown * _divide(having, having + lacking, claimed)).sum(0)
    if exclusive and estimated.any():
        estimated *= (total - having.sum()) / estimated.sum()
    estimate = having.sum(0) + estimated
    low = np.minimum(strata.lower_bound(truth == 1, claimed, tail), estimate)
    high = np.maximum(total - strata.lower_bound(truth == 0, 1 - claimed, tail), estimate)
    return Shares(estimate / total, low / total, high / total)


def widen_to_population(shares: Shares, sizes: Floats, tail: float) -> Shares:
    """Return the intervals for a population that the rows are a random sample of.

    `sizes` [labels] are the numbers of unweighted rows that would say as much as these do.
    """

    def margin(share: Floats) -> Floats:
        having, lacking = sizes * share + 1 - _CONTRARY_ROWS, sizes * (1 - share) + _CONTRARY_ROWS
        return np.asarray(np.maximum(share - betaincinv(having, lacking, tail), 0))

    share = shares.estimate.clip(0, 1)
    low = share - np.hypot(share - shares.low, margin(share))
    high = share + np.hypot(shares.high - share, margin(1 - share))
    return Shares(share, low.clip(0, 1), high.clip(0, 1))


def subtract_shares(after: Shares, before: Shares) -> Shares:
    """Return the change between two independent estimates, with its interval (Newcombe 1998)."""
    change = after.estimate - before.estimate
    down = np.hypot(after.estimate - after.low, before.high - before.estimate)
    up = np.hypot(after.high - after.estimate, before.estimate - before.low)
    return Shares(change, change - down, change + up)


def _divide(part: Floats, whole: Floats, where_empty: Floats | float) -> Floats:
    return np.where(whole > 0, part / np.where(whole > 0, whole, 1), where_empty)
