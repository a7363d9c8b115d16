"""An accuracy estimate from the examples alone, for less than the cost of one more fit."""

import random

import torch

from taskfit.arrays import to_array
from taskfit.generators.evidence import Evidence
from taskfit.metrics.classification import Scores
from taskfit.model.heads.cross_validate import choose_folds, score_held_out
from taskfit.model.heads.pooled.fitter import Fitter
from taskfit.model.heads.pooled.head import PooledHead

_EFFORT = 0.5
"""The share of the fit's refinement that all folds together may cost."""


def cross_validate(
    task: PooledHead, evidence: Evidence, fitter: Fitter, *, factor: float, support: float
) -> Scores | None:
    """Score each fold under an adapter made without it. Return None with too few examples.

    Args:
        task: The task that was fitted on all of the evidence.
        evidence: Its examples and names.
        fitter: What fitted it.
        factor: The factor of its calibration.
        support: How far it has moved from the names alone to the examples.
    """
    folds = choose_folds(evidence, random.Random(fitter.seed))
    if not folds:
        return None
    effort = _EFFORT / len(folds)
    fold_logits = [fitter.cross_predict(evidence, fold, effort, support) for fold in folds]
    logits = task.apply_floor(
        factor * to_array(torch.cat(fold_logits))[:, : len(task.output.classes)]
    )
    return score_held_out(task.output, evidence, folds, logits)
