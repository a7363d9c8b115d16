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
_SCALE_SPREAD = 0.3
"""How far, in logarithms, a task's best scale is expected to lie from the learned one."""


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
        directions = sums @ metric
        lengths = (directions * sums).sum(1, keepdim=True).clamp(min=_TINY).sqrt()
        return self._scale(task, metric) * directions / lengths

    def leave_one_out(self, task: Embedded) -> tuple[Tensor, Tensor]:
        """Each example's logits under the head fitted without it, by Sherman-Morrison.

        Returns logits [scored, classes] and targets [scored]. An example that is the only
        evidence for its class is not scored.
        """
        sums, metric = self._solve(task)
        ridge, own = self.log_ridge.exp(), one_hot(task.targets, task.classes)
        mapped = task.examples @ metric
        leverage = (mapped * task.examples).sum(1, keepdim=True)
        dots = mapped @ sums.T
        squares = ((sums @ metric) * sums).sum(1) + own * (leverage - 2 * dots)
        dots = dots - own * leverage
        rest = ridge - leverage
        lengths = (squares + dots**2 / rest).clamp(min=_TINY).sqrt()
        logits = self._scale(task, metric) * dots * ridge / rest / lengths
        scored = (task.counts + task.named > 1)[task.targets]
        return logits[scored], task.targets[scored]

    def sharpening(self, task: Embedded) -> float:
        """The most probable factor on the logits, given the leave-one-out predictions."""
        if not len(task.targets):
            return 1.0
        logits, targets = self.leave_one_out(task)
        steps = torch.arange(-40, 61, device=logits.device) / 20
        costs = (steps / _SCALE_SPREAD) ** 2 / 2
        for rows, own in zip(logits.split(_ROWS), targets.split(_ROWS), strict=True):
            scaled = steps.exp()[:, None, None] * rows
            costs += (scaled.logsumexp(2) - scaled[:, torch.arange(len(own)), own]).sum(1)
        return math.exp(steps[costs.argmin()].item())

    def _solve(self, task: Embedded) -> tuple[Tensor, Tensor]:
        """m [classes, features] and M [features, features]."""
        x = task.examples
        sums = (self.log_name_weight.exp() * task.names).index_add(0, task.targets, x)
        identity = torch.eye(x.shape[1], dtype=x.dtype, device=x.device)
        if len(x) >= x.shape[1]:
            return sums, torch.linalg.inv(identity + x.T @ x / self.log_ridge.exp())
        # Woodbury's identity: with few examples, the smaller system is the cheaper one.
        gram = x @ x.T + self.log_ridge.exp() * identity[: len(x), : len(x)]
        return sums, identity - x.T @ torch.linalg.solve(gram, x)

    def _scale(self, task: Embedded, metric: Tensor) -> Tensor:
        count = len(task.targets)
        traits = [
            1.0,
            math.log(min(task.classes, _MOST_CLASSES)),
            math.log1p(min(count / task.classes, _MOST_SHOTS)),
            1 - task.named.float().mean().item(),
        ]
        scale = (self.log_scale @ self.log_scale.new_tensor(traits)).exp()
        if not count:
            return scale
        # M shrinks as examples come in; dividing by an unseen text's length makes up for that.
        leverage = ((task.examples @ metric) * task.examples).sum(1)
        return scale / (leverage / (1 - leverage / self.log_ridge.exp())).mean().sqrt()
