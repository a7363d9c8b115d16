"""95% confidence intervals."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

Interval = tuple[float, float]

_RESAMPLES = 10_000
_Z = float(ndtri(0.975))


def wilson(right: float, rows: float) -> Interval:
    """Return Wilson's 95% interval for the share `right / rows`. They need not be whole."""
    centre = right + _Z**2 / 2
    margin = _Z * (right * (rows - right) / rows + _Z**2 / 4) ** 0.5
    low, high = (centre - margin) / (rows + _Z**2), (centre + margin) / (rows + _Z**2)
    return float(low) if right > 0 else 0.0, float(high) if right < rows else 1.0


def wilson_by_rows(outcomes: Sequence[Sequence[bool]]) -> Interval:
    """Return the interval for the share of right cells, where a row's cells may fail together.

    It is Wilson's, for the number of independent cells that would vary as much (Kish's effective
    size). Two further rows, all right and all wrong, keep a few lucky rows from counting as many.
    """
    right = np.array([sum(row) for row in outcomes], dtype=float)
    cells = np.array([len(row) for row in outcomes], dtype=float)
    share = right.sum() / cells.sum()
    right = np.append(right, [cells.mean(), 0])
    padded = np.append(cells, [cells.mean()] * 2)
    centre = right.sum() / padded.sum()
    design_effect = np.square(right - centre * padded).sum() / (right.sum() * (1 - centre))
    size = cells.sum() / max(design_effect, 1)
    return wilson(share * size, size)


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
