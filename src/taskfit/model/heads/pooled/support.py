"""How much of what the examples teach is kept, beside what the labels' names say alone."""

import math

import torch

from taskfit.generators.evidence import Embedded
from taskfit.generators.head import RidgeHead

_GAIN_FOR_ALL = 8.0
"""The gain in log evidence that is worth the whole range from none to all."""
_PER_COSINE = 8.0
"""How fast the prior share rises as a task is less familiar."""
_MOST_AGAINST = 25
"""Leaving an example out handicaps its class, and over many examples that alone adds up."""
_PER_DOUBLING = 0.5
"""For each doubling of the examples beyond those that were scored: refinement learns from all."""


def measure_support(head: RidgeHead, embedded: Embedded, *, novelty: float, examples: int) -> float:
    """Return the share, from 0 to 1, by which a fit moves from the names alone to the examples.

    Each example is predicted by the others and the names, and by the names alone. The share grows
    with the first's lead, from a prior that is low where the names are known to do well.

    Args:
        head: The generator's.
        embedded: Examples with one label each, perhaps a sample, under the generated adapter.
        novelty: How far the names' cosine is above that of a familiar task: see `NamesPrior`.
        examples: The number of all examples.
    """
    if ((embedded.counts > 0) & ~embedded.named).any():
        return 1.0  # The names alone cannot give these answers.
    logits, targets = head.leave_one_out(embedded)
    of_names = embedded.examples @ head(embedded_names(embedded)).T
    # Without its only example, a class would stand against others that have theirs.
    fair = embedded.counts[targets] > 1
    with_examples, without = (
        torch.logsumexp(-head.scale_costs(rows[fair], targets[fair]), 0).item()
        for rows in (logits, of_names)
    )
    gain = with_examples - without
    if gain < 0:
        gain *= min(_MOST_AGAINST / int(fair.sum()), 1)
    prior = _PER_COSINE * novelty + _PER_DOUBLING * math.log2(examples / len(targets))
    return min(max(prior + gain / _GAIN_FOR_ALL, 0.0), 1.0)


def embedded_names(embedded: Embedded) -> Embedded:
    """Return a task with one label a text, without its examples."""
    return Embedded(embedded.examples[:0], embedded.targets[:0], embedded.names, embedded.named)
