"""An accuracy estimate from the examples alone, for less than the cost of one more fit."""

import random
from collections import Counter

import torch

from taskfit.classify.fit import Fitter
from taskfit.classify.task import ClassifierTask
from taskfit.generators.evidence import Evidence
from taskfit.metrics.classification import Scores, score, score_sets

FEWEST_EXAMPLES = 10
_ENOUGH, _MOST_HELD = 150, 500
_EFFORT = 0.5
"""Of the fit's refinement, for all folds together. Each also embeds every example once."""


def estimate(
    fitter: Fitter, evidence: Evidence, task: ClassifierTask, factor: float
) -> Scores | None:
    """Each fold is predicted under an adapter made without it. None with too few examples.

    `factor` is that of the task's calibration.
    """
    if not (parts := folds(evidence, random.Random(fitter.seed))):
        return None
    labels, held = task.record.labels, [position for fold in parts for position in fold]
    logits = torch.cat([fitter.cross_predict(evidence, f, _EFFORT / len(parts)) for f in parts])
    found = task.activated(task.floored(factor * logits[:, : len(labels)]))
    if evidence.label_sets is None:
        predicted = [labels[number] for number in found.argmax(1).tolist()]
        return score([labels[evidence.targets[position]] for position in held], predicted)
    truth = [[labels[n] for n in evidence.label_sets[p] if n < len(labels)] for p in held]
    return score_sets(truth, task.label_sets(found))


def folds(evidence: Evidence, rng: random.Random) -> list[list[int]]:
    """Stratified: two halves or, of many examples, one part that is large enough.

    A class's only example is never held out: its class would be another task.
    """
    counts = Counter(evidence.flattened().targets)
    sets = evidence.label_sets or [[target] for target in evidence.targets]
    classes = [
        [position for position in members if all(counts[target] > 1 for target in sets[position])]
        for members in evidence.by_class()
    ]
    order = [position for members in classes for position in rng.sample(members, len(members))]
    if len(order) < FEWEST_EXAMPLES:
        return []
    if len(order) < 2 * _ENOUGH:
        return [order[::2], order[1::2]]
    return [order[:: max(min(len(order) // _ENOUGH, 5), len(order) // _MOST_HELD)]]
