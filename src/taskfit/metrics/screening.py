"""Finding nearly all rows of one label while reading few: where to stop, and what is left."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context

import numpy as np
from scipy.special import betaincinv
from scipy.stats import hypergeom

from taskfit.metrics.intervals import Interval, wilson
from taskfit.text.labels import Label

_RISK = 0.05
"""How often a promise may fail."""
_AS_PRINTED = Context(prec=4, rounding=ROUND_FLOOR)


@dataclass(frozen=True, kw_only=True)
class RecallCutoff:
    """What reading the rows whose probability of `label` is at least `cutoff` gives.

    Attributes:
        rows: The scored rows that truly have the label.
        rows_needed: How many it takes to assure the wanted recall. With fewer, `cutoff` is 0.
        recall: The share of those that reach the cut-off.
        interval: The one-sided 95% interval of the recall on new rows.
        to_read: The share of all rows that reach it.
    """

    label: Label
    rows: int
    rows_needed: int
    cutoff: float
    recall: float
    interval: Interval
    to_read: float
    to_read_interval: Interval

    def describe(self, wanted: float) -> str:
        """Return the advice in a sentence or two."""
        goal = f"{100 * wanted:g}% of {self.label!r}"
        if self.rows < self.rows_needed:
            most = math.floor(100 * _RISK ** (1 / self.rows)) if self.rows else 0
            instead = f", or ask for --wanted-recall {most / 100:g}" if most else ""
            return (
                f"To find {goal}, read every row: a cut-off takes {self.rows_needed:,} rows with "
                f"that label, and there are {self.rows:,}. Label more{instead}."
            )
        low, high = self.to_read_interval
        return (
            f"To find {goal}, use suggest --most-likely with --threshold {self.cutoff:g}. It "
            f"finds {self.recall:.1%} here, and at least {self.interval[0]:.1%} with 95% "
            f"confidence. That leaves {self.to_read:.0%} of the rows to read ({low:.0%} to "
            f"{high:.0%})."
        )


def find_recall_cutoff(
    label: Label, probabilities: Sequence[float], has_label: Sequence[bool], wanted: float
) -> RecallCutoff:
    """Return the highest cut-off that gives the wanted recall on new rows, with 95% confidence.

    The recall at the kth lowest of n random positives has the distribution Beta(n - k + 1, k),
    whatever the model (Wilks 1941). The cut-off that just reaches it here would fail half the time.
    """
    scores = np.array(probabilities, dtype=float)
    positives = np.sort(scores[np.array(has_label, dtype=bool)])
    missed = np.arange(len(positives))
    assured = betaincinv(len(positives) - missed, missed + 1, _RISK)
    cutoff, recall, least, to_read, margin = 0.0, 1.0, 1.0, 1.0, (1.0, 1.0)
    if (assured >= wanted).any():
        last = missed[assured >= wanted][-1]
        cutoff = float(_AS_PRINTED.create_decimal_from_float(float(positives[last])))
        recall, least = float((positives >= cutoff).mean()), float(assured[last])
        read = int((scores >= cutoff).sum())
        to_read, margin = read / len(scores), wilson(read, len(scores))
    return RecallCutoff(
        label=label,
        rows=len(positives),
        rows_needed=math.ceil(math.log(_RISK) / math.log(wanted)),
        cutoff=cutoff,
        recall=recall,
        interval=(least, 1.0),
        to_read=to_read,
        to_read_interval=margin,
    )


def bound_remaining(rows: int, drawn: int, found: int) -> int:
    """Return the most of the rows that were not drawn that have a label, with 95% confidence.

    `drawn` of the `rows` were checked at random, and `found` had it. The bound is exact.

    >>> bound_remaining(1000, drawn=100, found=0)
    28
    """

    def is_unlikely(remaining: int) -> bool:
        return bool(hypergeom.cdf(found, rows, found + remaining, drawn) <= _RISK)

    return bisect_left(range(rows - drawn + 1), True, key=is_unlikely) - 1
