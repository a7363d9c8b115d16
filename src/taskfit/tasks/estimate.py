"""An accuracy estimate from the examples alone, by cross-validation of the whole fit."""

import random
from collections.abc import Sequence
from statistics import median

from taskfit.data.labels import Label
from taskfit.evaluation.metrics import Scores, score
from taskfit.generators.evidence import Evidence
from taskfit.generators.fitting import Fitter

FEWEST_EXAMPLES = 10
_MOST_FOLDS = 5
_ENOUGH, _MOST_IN_A_FOLD = 150, 500


def estimate(fitter: Fitter, evidence: Evidence, labels: Sequence[Label]) -> Scores | None:
    """Each fold is predicted by a task generated and refined without it. None if too few."""
    truth: list[Label] = []
    predicted: list[Label] = []
    for fold in folds(evidence, random.Random(fitter.seed)):
        rest = sorted(set(range(len(evidence.texts))) - set(fold))
        adapter, weight = fitter(evidence.subset(rest))
        held_out = evidence.subset(fold)
        logits = fitter.cache.embed(held_out.texts, adapter) @ weight.T
        truth += [labels[target] for target in held_out.targets]
        predicted += [labels[target] for target in logits.argmax(1).tolist()]
        if len(truth) >= _ENOUGH:
            break
    return score(truth, predicted) if truth else None


def folds(evidence: Evidence, rng: random.Random) -> list[list[int]]:
    """Stratified. A class's only example is never held out: its class would be another task."""
    classes = [members for members in evidence.by_class() if len(members) > 1]
    order = [position for members in classes for position in rng.sample(members, len(members))]
    if len(order) < FEWEST_EXAMPLES:
        return []
    # No more folds than a class has examples, so that every class loses the same share.
    count = max(min(int(median(map(len, classes))), _MOST_FOLDS), len(order) // _MOST_IN_A_FOLD)
    return [order[start::count] for start in range(count)]
