"""An accuracy estimate from the examples alone, for less than the cost of one more fit."""

import random
from collections.abc import Sequence

from taskfit.data.labels import Label
from taskfit.evaluation.metrics import Scores, score
from taskfit.generators.evidence import Evidence
from taskfit.generators.fitting import Fitter

FEWEST_EXAMPLES = 10
_ENOUGH, _MOST_HELD = 150, 500
_EFFORT = 0.7
"""Of the fit's refinement, for all folds together. Each also embeds every example once."""


def estimate(fitter: Fitter, evidence: Evidence, labels: Sequence[Label]) -> Scores | None:
    """Each fold is predicted under an adapter made without it. None with too few examples."""
    parts = folds(evidence, random.Random(fitter.seed))
    truth = [labels[evidence.targets[position]] for fold in parts for position in fold]
    found = [
        n for fold in parts for n in fitter.cross_predict(evidence, fold, _EFFORT / len(parts))
    ]
    return score(truth, [labels[number] for number in found]) if parts else None


def folds(evidence: Evidence, rng: random.Random) -> list[list[int]]:
    """Stratified: two halves or, of many examples, one part that is large enough.

    A class's only example is never held out: its class would be another task.
    """
    classes = [members for members in evidence.by_class() if len(members) > 1]
    order = [position for members in classes for position in rng.sample(members, len(members))]
    if len(order) < FEWEST_EXAMPLES:
        return []
    if len(order) < 2 * _ENOUGH:
        return [order[::2], order[1::2]]
    return [order[:: max(min(len(order) // _ENOUGH, 5), len(order) // _MOST_HELD)]]
