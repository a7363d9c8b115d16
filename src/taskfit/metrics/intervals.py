"""95% intervals for a mean over episodes or sub-tasks."""

from collections.abc import Sequence

import numpy as np

_RESAMPLES = 10_000


def bootstrap(
    scores: Sequence[float], weights: Sequence[float] | None = None
) -> tuple[float, float]:
    """Percentiles of the weighted mean, resampling whole units. For a paired test, pass gaps."""
    values = np.array(scores, dtype=float)
    sizes = np.ones_like(values) if weights is None else np.array(weights, dtype=float)
    rng = np.random.default_rng(0)
    picks = (rng.integers(len(values), size=len(values)) for _ in range(_RESAMPLES))
    low, high = np.percentile([np.average(values[p], weights=sizes[p]) for p in picks], [2.5, 97.5])
    return float(low), float(high)
