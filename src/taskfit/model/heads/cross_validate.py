"""Holding examples out in folds, and scoring what a head says of them."""

import random
from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import cast

from taskfit.arrays import Array
from taskfit.generators.evidence import Evidence
from taskfit.metrics.classification import Scores, score, score_sets
from taskfit.model.outputs.labels import LabelOutput
from taskfit.text.labels import Label, LabelSet

FEWEST_EXAMPLES = 10

_ENOUGH_HELD_OUT = 150
_MOST_HELD_OUT = 500
_MOST_PARTS = 5


def score_held_out(
    output: LabelOutput, evidence: Evidence, folds: list[list[int]], logits: Array
) -> Scores:
    """Score the logits [held-out examples, classes], which are in the order of the folds."""
    held_out = list(chain.from_iterable(folds))
    labels = output.labels
    rule = replace(output.decision_rule, abstain_below=None)
    values = [prediction.value for prediction in rule.decide(rule.probabilities(logits))]
    if evidence.label_sets is None:
        truth = [labels[evidence.targets[position]] for position in held_out]
        return score(truth, cast(list[Label], values))
    true_sets = []
    for position in held_out:
        targets = evidence.label_sets[position]
        true_sets.append([labels[target] for target in targets if target < len(labels)])
    return score_sets(true_sets, cast(list[LabelSet], values))


def choose_folds(evidence: Evidence, rng: random.Random) -> list[list[int]]:
    """Return stratified folds: two halves or, of many examples, one part that is large enough.

    A class's only example is never held out, because the task without it would be another one.
    """
    counts = Counter(evidence.flattened().targets)
    label_sets = evidence.label_sets or [[target] for target in evidence.targets]
    order: list[int] = []
    for members in evidence.by_class():
        eligible = []
        for position in members:
            if all(counts[target] > 1 for target in label_sets[position]):
                eligible.append(position)
        order.extend(rng.sample(eligible, len(eligible)))

    if len(order) < FEWEST_EXAMPLES:
        return []
    if len(order) < 2 * _ENOUGH_HELD_OUT:
        return [order[::2], order[1::2]]
    stride = min(len(order) // _ENOUGH_HELD_OUT, _MOST_PARTS)
    return [order[:: max(stride, len(order) // _MOST_HELD_OUT)]]
