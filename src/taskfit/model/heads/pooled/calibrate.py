"""From the head's logits to probabilities, corrected by the examples' leave-one-out logits."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from taskfit.generators.evidence import Embedded
from taskfit.generators.head import RidgeHead
from taskfit.generators.settings import NamesPrior

_PRIOR_COSINE = 0.2
"""Without examples, the cosine from which a text fits a label's name."""
_PRIOR_WEIGHT = 4
"""The number of examples that this prior counts as."""
_SHARE_OF_USUAL = 2 / 3
"""In a multi-label task, a label applies from this share of the logit that its examples reach."""
_OTHER_SHARE_OF_USUAL = 0.5
_OTHER_BASE_COSINE = 0.05
"""`other` begins below that share of the examples' logit, plus this cosine. Examples that one
person wrote are more alike than the real texts are, so the line follows them only in part."""
_OTHER_COSINE_PER_LOG_CLASS = 0.045
_FEW_CLASSES = 5
_MANY_CLASSES = 30
"""Between these, the prior of `other` rises: the best of more names is nearer to any text."""
_STRAY_COSINE = 0.23
_STRAY_COSINE_PER_LOG_CLASS = 0.06
"""Most unrelated texts lie below this line, which rises from `_MANY_CLASSES` on. Examples never
raise `other` above it: if they are tidier than the real texts, it would take a third of those."""
_FEWEST_FOR_SPREAD = 10
"""From so many examples on, `other` also stays a standard deviation below their mean logit."""
_FAMILIAR_COSINES = (0.8, 0.95)
_MANY_NAMES = (8, 25)
"""Over these ranges, the factors of a `NamesPrior` fade out and in."""
_SHARED_FLOOR_SPREAD = 1.5
"""The prior's spread, in logits, for the floor of all labels of a multi-label task."""
_LABEL_FLOOR_SPREAD = 0.7
"""The same for each label's own floor."""


class Calibration(NamedTuple):
    """What turns the head's logits into honest probabilities.

    Attributes:
        factor: Multiplies the head.
        floor: [1] in a task with `other`, [labels] in a multi-label task, else None.
    """

    factor: float
    floor: Tensor | None

    def times(self, factor: float) -> "Calibration":
        """Return the calibration whose logits are `factor` times these."""
        floor = None if self.floor is None else factor * self.floor
        return Calibration(factor * self.factor, floor)

    def toward(self, end: "Calibration", share: float) -> "Calibration":
        """Return the calibration that is `share` of the way from this one to `end`."""
        floor = None
        if self.floor is not None and end.floor is not None:
            floor = torch.lerp(self.floor, end.floor, share)
        return Calibration(self.factor + share * (end.factor - self.factor), floor)


def calibrate(head: RidgeHead, embedded: Embedded, other: int | None) -> Calibration:
    """Return the calibration for a task. `other` is the class that means "none of these"."""
    if embedded.members is not None:
        return _calibrate_multi_label(head, embedded, embedded.members)
    factor = head.sharpening(embedded)
    if other is None:
        return Calibration(factor, None)

    best_logits = embedded.examples.new_zeros(0)
    share_with_label = 1.0
    if len(embedded.targets):
        logits, targets = head.leave_one_out(embedded)
        best_logits = logits[targets != other].amax(1)
        # Examples of `other` draw the line themselves, so the floor gives way to them.
        share_with_label = (embedded.targets != other).float().mean().item()
    scale = head.learned_scale(embedded)
    classes = min(max(embedded.classes - 1, _FEW_CLASSES), _MANY_CLASSES)
    prior_cosine = _PRIOR_COSINE + _OTHER_COSINE_PER_LOG_CLASS * math.log(classes / _FEW_CLASSES)
    lines = _OTHER_BASE_COSINE * scale + _OTHER_SHARE_OF_USUAL * best_logits
    if len(lines):
        crowding = math.log(max((embedded.classes - 1) / _MANY_CLASSES, 1))
        highest = (_STRAY_COSINE + _STRAY_COSINE_PER_LOG_CLASS * crowding) * scale
        if len(lines) >= _FEWEST_FOR_SPREAD:
            highest = highest.minimum(best_logits.mean() - best_logits.std())
        lines = lines.mean().minimum(highest).expand_as(lines)
    floor = factor * share_with_label * _estimate_floor(prior_cosine * scale, lines)
    return Calibration(factor, floor[None])


def names_factor(prior: NamesPrior, classes: int, name_cosine: float) -> float:
    """Return the factor on the logits of a task with one label a text, and no examples."""
    by_kind = np.interp(name_cosine, _FAMILIAR_COSINES, (prior.familiar_factor, 1))
    return float(by_kind * np.interp(classes, _MANY_NAMES, (1, prior.many_factor)))


def _estimate_floor(prior: Tensor, lines: Tensor) -> Tensor:
    """Return the logit from which a text fits a label, given where each example puts it: [any]."""
    return (lines.sum() + _PRIOR_WEIGHT * prior) / (len(lines) + _PRIOR_WEIGHT)


def _calibrate_multi_label(head: RidgeHead, embedded: Embedded, members: Tensor) -> Calibration:
    """Find the most probable a, b and b_c in p_c = sigmoid(a (logit_c - floor) - b - b_c)."""
    logits, targets = head.leave_one_out(embedded) if len(members) else (members, members)
    # The last class is that of the texts without a label.
    logits, targets = logits[:, :-1], targets[:, :-1]
    label_count = embedded.classes - 1
    prior = _PRIOR_COSINE * head.learned_scale(embedded)
    floor = _estimate_floor(prior, _SHARE_OF_USUAL * logits[targets > 0])
    if not len(logits) or bool(targets.all()):  # With no text that lacks a label, b has no bound.
        return Calibration(1.0, floor.repeat(label_count))

    margins = (logits - floor).cpu().double()
    targets = targets.cpu().double()
    spreads = torch.tensor(
        [head.scale_spread, _SHARED_FLOOR_SPREAD, *[_LABEL_FLOOR_SPREAD] * label_count]
    )

    def loss_and_gradient(point: object) -> tuple[float, object]:
        standardised = torch.tensor(point, requires_grad=True)
        values = standardised * spreads
        calibrated = values[0].exp() * margins - values[1] - values[2:]
        loss = binary_cross_entropy_with_logits(calibrated, targets, reduction="sum")
        loss = loss + standardised @ standardised / 2
        return loss.item(), torch.autograd.grad(loss, standardised)[0].numpy()

    best = minimize(loss_and_gradient, [0.0] * len(spreads), jac=True, method="L-BFGS-B").x
    values = (torch.tensor(best) * spreads).to(floor)
    factor = values[0].exp()
    return Calibration(factor.item(), factor * floor + values[1] + values[2:])
