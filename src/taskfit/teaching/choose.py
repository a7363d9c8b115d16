"""The rows of one round. The rule and its sizes were chosen on ten sets outside the suite."""

import random
from collections.abc import Sequence

import numpy as np

from taskfit.model.task import Task
from taskfit.workflows.suggest import choose_central_rows

_CANDIDATES_PER_ROW = 25
_MOST_CANDIDATES = 2_000
_SHORTLISTED_PER_ROW = 3


def choose_rows(task: Task, texts: Sequence[str], count: int, *, has_examples: bool) -> list[str]:
    """Return `count` of the texts, which are all different: uncertain ones, unlike each other.

    Without examples, a task's doubts are about its labels' names, so typical rows teach it more.
    """
    seed = task.spec.fitted_with.seed
    shortlisted = _SHORTLISTED_PER_ROW * count
    wanted = max(min(_CANDIDATES_PER_ROW * count, _MOST_CANDIDATES), shortlisted)
    # Another sample each round, so that no row of a long file is out of reach.
    candidates = random.Random(f"{seed} {len(texts)}").sample(texts, min(wanted, len(texts)))
    weights = np.ones(len(candidates))
    if has_examples:
        uncertainty = task.uncertainty(candidates)
        order = np.argsort(-uncertainty, kind="stable")[:shortlisted]
        candidates, weights = [candidates[number] for number in order], uncertainty[order]
    central = choose_central_rows(task.head.embed(candidates), weights, count=count, seed=seed)
    return [candidates[number] for number in central]
