"""From the head's logits to probabilities, corrected by the examples' leave-one-out logits."""

from typing import NamedTuple

import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from taskfit.generators.evidence import Embedded
from taskfit.generators.head import SCALE_SPREAD, Head

_FITS, _FITS_WEIGHT = 0.2, 4
"""The cosine from which a text fits a name, and the number of examples that this counts as."""
_OF_USUAL = 2 / 3
"""A text fits a class from this share of what the examples reach."""
_FLOOR_SPREAD, _OWN_FLOOR_SPREAD = 1.5, 0.7
"""In logits: for all the labels of a multi-label task, and for each."""


class Calibration(NamedTuple):
    """`factor` multiplies the head. `floor` is [1] with `other`, [labels] for multi-label."""

    factor: float
    floor: Tensor | None


def with_floor(logits: Tensor, floor: Tensor | None, other: int | None) -> Tensor:
    """[texts, classes]. `other` gets at least the floor; without one, it is each label's zero."""
    if floor is None:
        return logits
    if other is None:
        return logits - floor
    is_other = torch.arange(logits.shape[1], device=logits.device) == other
    return torch.where(is_other, logits.maximum(floor), logits)


def calibrate(head: Head, task: Embedded, other: int | None) -> Calibration:
    if task.members is not None:
        return _for_each_label(head, task, task.members)
    factor = head.sharpening(task)
    if other is None:
        return Calibration(factor, None)
    best, share = task.examples.new_zeros(0), 1.0
    if len(task.targets):
        logits, targets = head.leave_one_out(task)
        best = logits[targets != other].amax(1)
        # Examples of `other` draw the line themselves, so the floor gives way to them.
        share = (task.targets != other).float().mean().item()
    return Calibration(factor, (factor * share * _floor(head, task, best))[None])


def _floor(head: Head, task: Embedded, usual: Tensor) -> Tensor:
    """`usual`: [any], logits of texts that do fit."""
    prior = _FITS_WEIGHT * _FITS * head.learned_scale(task)
    return (_OF_USUAL * usual.sum() + prior) / (len(usual) + _FITS_WEIGHT)


def _for_each_label(head: Head, task: Embedded, members: Tensor) -> Calibration:
    """The most probable a and b in sigmoid(a (logit_c - floor) - b - b_c).

    The last class, of the texts that have no label, is left out.
    """
    found = head.leave_one_out(task) if len(members) else (members, members)
    (logits, targets), labels = (part[:, :-1] for part in found), task.classes - 1
    floor = _floor(head, task, logits[targets > 0])
    if not len(logits) or bool(targets.all()):  # With no text that lacks a label, b has no bound.
        return Calibration(1.0, floor.repeat(labels))
    margins, targets = (logits - floor).cpu().double(), targets.cpu().double()
    spreads = torch.tensor([SCALE_SPREAD, _FLOOR_SPREAD, *[_OWN_FLOOR_SPREAD] * labels])

    def cost(point: object) -> tuple[float, object]:
        values = (unit := torch.tensor(point, requires_grad=True)) * spreads
        found = values[0].exp() * margins - values[1] - values[2:]
        loss = binary_cross_entropy_with_logits(found, targets, reduction="sum") + unit @ unit / 2
        return loss.item(), torch.autograd.grad(loss, unit)[0].numpy()

    best = minimize(cost, [0.0] * len(spreads), jac=True, method="L-BFGS-B").x
    values = (torch.tensor(best) * spreads).to(floor)
    return Calibration(values[0].exp().item(), values[0].exp() * floor + values[1] + values[2:])
