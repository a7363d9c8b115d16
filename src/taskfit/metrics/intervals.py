"""95% confidence intervals."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import binomtest

Interval = tuple[float, float]

_RESAMPLES = 10_000


def wilson(right: int, rows: int) -> Interval:
    """Return Wilson's 95% interval for the share `right / rows`."""
    low, high = binomtest(right, rows).proportion_ci(method="wilson")
    return float(low), float(high)


def bootstrap(scores: Sequence[float], weights: Sequence[float] | None = None) -> Interval:
    """Return the percentile bootstrap's 95% interval for the weighted mean of `scores`.

    Each score is that of a whole unit, such as an episode or a sub-task. For a paired test, pass
    the differences. The resampling is seeded, so the same scores give the same interval.
    """
    values = np.array(scores, dtype=float)
    sizes = np.ones_like(values) if weights is None else np.array(weights, dtype=float)
    rng = np.random.default_rng(0)
    means = []
    for _ in range(_RESAMPLES):
        sample = rng.integers(len(values), size=len(values))
        means.append(np.average(values[sample], weights=sizes[sample]))
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def format_with_interval(share: float, interval: Interval) -> str:
    """Return a share and its interval as they are shown to the user.

    >>> format_with_interval(0.8, wilson(8, 10))
    '80.0% (95% interval 49.0% to 94.3%)'
    """
    low, high = interval
    return f"{share:.1%} (95% interval {low:.1%} to {high:.1%})"
