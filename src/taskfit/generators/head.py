"""A closed-form linear head in which a label's name counts as some examples."""

import math
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from taskfit.generators.evidence import Embedded

_TINY = 1e-8
_ROWS = 64
_MOST_SHOTS, _MOST_CLASSES = 8, 30
"""The learned scale is not extrapolated far beyond the episodes that it was learned on."""
SCALE_SPREAD = 0.3
"""How far, in logarithms, a task's best scale is expected to lie from the learned one."""
_WITHIN, _MANY_CLASSES = 0.5, 12


@final
class Head(nn.Module):
    """Ridge regression on one-hot targets, with each class's weights scaled to one length.

        m_c = (sum of the examples x of class c) + k name_c
        M = (I + sum of x x^T / lambda)^-1
        logit_c(x) = s x^T M m_c / sqrt(m_c^T M m_c)

    M plays down what all the examples share, such as their domain. The equal lengths keep a class
    with few examples, or none, in the race. k, lambda and s are meta-learned.
    """

    def __init__(self) -> None:
        super().__init__()
        self.log_name_weight = nn.Parameter(torch.tensor(math.log(2.0)))
        self.log_ridge = nn.Parameter(torch.tensor(math.log(2.0)))
        self.log_scale = nn.Parameter(torch.tensor([math.log(12.0), 0.15, 0.1, 0.0]))

    def forward(self, task: Embedded) -> Tensor:
        """The weights [classes, features]."""
        sums, metric = self._solve(task)
        return self._scale(task, metric) * _directions(sums, metric)

    def discriminant(self, task: Embedded) -> Tensor:
        """`forward`, for a fitted task. It has no leave-one-out form, so nothing trains on it.

        With many classes, the differences between them fill M, which then plays those down too.
        So w times its class's mean is taken from each x in M, and lambda is multiplied by 1 - w;
        w grows from 0 at two classes to a half.
        """
        plain: Tensor = self(task)
        within = _WITHIN * min((task.classes - 2) / (_MANY_CLASSES - 2), 1)
        if within <= 0 or not len(task.targets) or task.members is not None:
            return plain
        sums, weight = self._sums(task), self.log_name_weight.exp()
        means = sums / (task.counts + weight * task.named).clamp(min=_TINY)[:, None]
        spread = task.examples - within * means[task.targets]
        found = _directions(sums, _metric(spread, (1 - within) * self.log_ridge.exp()))
        # The scale was learned for the plain head, so the mean logit of a class's mean is kept.
        return found * (plain * means).sum() / (found * means).sum()

    def leave_one_out(self, task: Embedded) -> tuple[Tensor, Tensor]:
        """Each example's logits under the head fitted without it, by Sherman-Morrison.

        Returns logits [scored, classes], and targets [scored] or, in a multi-label task, members.
        An example that is the only evidence for a class is not scored.
        """
        sums, metric = self._solve(task)
        own = one_hot(task.targets, task.classes) if task.members is None else task.members
        ridge = self.log_ridge.exp()
        mapped = task.examples @ metric
        leverage = (mapped * task.examples).sum(1, keepdim=True)
        dots = mapped @ sums.T
        squares = ((sums @ metric) * sums).sum(1) + own * (leverage - 2 * dots)
        dots = dots - own * leverage
        rest = ridge - leverage
        lengths = (squares + dots**2 / rest).clamp(min=_TINY).sqrt()
        logits = self._scale(task, metric) * dots * ridge / rest / lengths
        scored = self.scored(task)
        return logits[scored], (task.targets if task.members is None else own)[scored]

    @staticmethod
    def scored(task: Embedded) -> Tensor:
        """Which examples `leave_one_out` scores: [examples]."""
        lone = task.counts + task.named <= 1
        return ~(lone[task.targets] if task.members is None else task.members[:, lone].any(1))

    def sharpening(self, task: Embedded) -> float:
        """The most probable factor on the logits, given the leave-one-out predictions."""
        if not len(task.targets) or (task.counts + task.named).count_nonzero() < 2:
            return 1.0
        logits, targets = self.leave_one_out(task)
        steps = torch.arange(-40, 61, device=logits.device) / 20
        costs = (steps / SCALE_SPREAD) ** 2 / 2
        for rows, own in zip(logits.split(_ROWS), targets.split(_ROWS), strict=True):
            scaled = steps.exp()[:, None, None] * rows
            costs += (scaled.logsumexp(2) - scaled[:, torch.arange(len(own)), own]).sum(1)
        return math.exp(steps[costs.argmin()].item())

    def learned_scale(self, task: Embedded) -> Tensor:
        """s, the logit of a text that points the way of a class."""
        traits = [
            1.0,
            math.log(min(task.classes, _MOST_CLASSES)),
            math.log1p(min(len(task.targets) / task.classes, _MOST_SHOTS)),
            1 - task.named.float().mean().item(),
        ]
        return (self.log_scale @ self.log_scale.new_tensor(traits)).exp()

    def _sums(self, task: Embedded) -> Tensor:
        """m: [classes, features]."""
        names = self.log_name_weight.exp() * task.names
        if task.members is not None:
            return names + task.members.T @ task.examples
        return names.index_add(0, task.targets, task.examples)

    def _solve(self, task: Embedded) -> tuple[Tensor, Tensor]:
        return self._sums(task), _metric(task.examples, self.log_ridge.exp())

    def _scale(self, task: Embedded, metric: Tensor) -> Tensor:
        scale = self.learned_scale(task)
        if not len(task.targets):
            return scale
        # M shrinks as examples come in; dividing by an unseen text's length makes up for that.
        leverage = ((task.examples @ metric) * task.examples).sum(1)
        return scale / (leverage / (1 - leverage / self.log_ridge.exp())).mean().sqrt()


def _metric(x: Tensor, ridge: Tensor) -> Tensor:
    """M: [examples, features] -> [features, features]."""
    identity = torch.eye(x.shape[1], dtype=x.dtype, device=x.device)
    if len(x) >= x.shape[1]:
        inverse: Tensor = torch.linalg.inv(identity + x.T @ x / ridge)
        return inverse
    # Woodbury's identity: with few examples, the smaller system is the cheaper one.
    solved: Tensor = torch.linalg.solve(x @ x.T + ridge * identity[: len(x), : len(x)], x)
    return identity - x.T @ solved


def _directions(sums: Tensor, metric: Tensor) -> Tensor:
    """M m / sqrt(m^T M m): [classes, features]."""
    directions = sums @ metric
    return directions / (directions * sums).sum(1, keepdim=True).clamp(min=_TINY).sqrt()
