"""Each label's share of some rows, from a model's answers for all and the truth for a sample.

This is prediction-powered inference (Angelopoulos et al. 2023), with the tuned weight of PPI++
(Angelopoulos, Duchi and Zrnic 2023), for a sample that is drawn from the rows themselves:

    share = mean of the truth in the sample + weight (model's mean in all - model's in the sample)

A model that knows nothing gets a weight near 0, which leaves the sample's own share.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

Floats = NDArray[np.floating[Any]]

_Z = float(ndtri(0.975))
_MOST_WEIGHT = 1.5
"""Above 1, because a model's probabilities may be more timid than its accuracy warrants."""
_POOLED_ROWS = 4.0
"""How many of a label's checked rows the error rate of all labels together counts as."""
_UNSEEN_MISTAKES = 1.0
"""Added to each label's mistakes, since a small sample often shows none by luck."""


@dataclass(frozen=True)
class Shares:
    """Each label's share of the rows, and the ends of its 95% interval: [labels] each."""

    estimate: Floats
    low: Floats
    high: Floats


def estimate_shares(
    truth: Floats, predicted: Floats, *, predicted_mean: Floats, rows: int, exclusive: bool
) -> Shares:
    """Return each label's share of `rows` rows, of which a random sample has been checked.

    The interval is Wilson's, for the size of a plain sample that would be as precise (Kish's
    effective size). Unlike the paper's normal interval, it does not shrink to a point for a
    label that the sample lacks.

    Args:
        truth: [sample, labels], 1 where a checked row has the label and else 0.
        predicted: [sample, labels], the model's probabilities for those rows.
        predicted_mean: [labels], the mean of its probabilities for all of the rows.
        rows: Their number, with the sample.
        exclusive: Whether each row has exactly one label, so that the shares sum to 1.
    """
    sample = len(truth)
    sample_shares = truth.mean(0)
    if sample == rows:
        return Shares(sample_shares, sample_shares, sample_shares)
    centred_truth = truth - sample_shares
    centred_predicted = predicted - predicted.mean(0)
    weight = _choose_weight(centred_truth, centred_predicted)
    estimate = sample_shares + weight * (predicted_mean - predicted.mean(0))

    # The checked rows are known, whatever the others hold.
    least = truth.sum(0) / rows
    most = least + 1 - sample / rows
    estimate = estimate.clip(least, most)
    if exclusive:
        unchecked = estimate - least
        estimate = least + unchecked * (1 - sample / rows) / unchecked.sum()

    variance_left = _share_of_variance(centred_truth - weight * centred_predicted, centred_truth)
    effective_size = sample / variance_left * (rows - 1) / (rows - sample)
    low, high = _wilson(estimate, effective_size)
    low[sample_shares == 0] = 0  # Only the model says that these labels occur at all.
    return Shares(estimate, low.clip(least, estimate), high.clip(estimate, most))


def _choose_weight(centred_truth: Floats, centred_predicted: Floats) -> float:
    """Return the weight that leaves the least variance. Fifty rows can choose only one for all."""
    spread = np.square(centred_predicted).sum()
    if np.isclose(spread, 0):
        return 0.0
    return float(np.clip((centred_truth * centred_predicted).sum() / spread, 0, _MOST_WEIGHT))


def _share_of_variance(residuals: Floats, centred_truth: Floats) -> Floats:
    """Return how much of each label's variance the model leaves unexplained: [labels]."""
    unexplained = np.square(residuals).sum(0)
    total = np.square(centred_truth).sum(0)
    pooled = unexplained.sum() / total.sum() if total.any() else 1.0
    prior = _POOLED_ROWS * pooled + _UNSEEN_MISTAKES
    shares: Floats = (unexplained + prior) / (total + _POOLED_ROWS + _UNSEEN_MISTAKES)
    return shares


def _wilson(shares: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Return the ends of Wilson's interval, for sample sizes that need not be whole."""
    added = _Z**2 / sizes
    centre = (shares + added / 2) / (1 + added)
    margin = np.sqrt(added * shares * (1 - shares) + added**2 / 4) / (1 + added)
    return centre - margin, centre + margin
