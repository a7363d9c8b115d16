"""A closed-form linear head in which a label's name counts as some examples."""

import math
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from taskfit.generators.evidence import Embedded
from taskfit.generators.settings import SCALE_SPREAD

_TINY = 1e-8
_ROWS_AT_A_TIME = 64
_LOG_FACTORS = tuple(step / 20 for step in range(-40, 61))

# The learned scale is not extrapolated far beyond the episodes that it was learned on.
_MOST_SHOTS = 8
_MOST_CLASSES = 30

# The share of its class's mean that `discriminant` takes from an example, and from how many
# classes on it takes that much.
_MOST_CENTRING = 0.5
_MANY_CLASSES = 12

_NAME_RIDGE = 0.3
"""r in `_set_apart`. The smaller, the more of what the names share is taken from each."""


@final
class RidgeHead(nn.Module):
    """Ridge regression on one-hot targets, with each class's weights scaled to one length.

        m_c = (sum of the examples x of class c) + k name_c
        M = (I + sum of x x^T / lambda)^-1
        logit_c(x) = s x^T M m_c / sqrt(m_c^T M m_c)

    The metric M plays down what all the examples share, such as their domain. The equal lengths
    keep a class with few examples, or none, in the race. k, lambda and s are meta-learned.
    """

    def __init__(self, scale_spread: float = SCALE_SPREAD) -> None:
        super().__init__()
        self.scale_spread = scale_spread
        self.log_name_weight = nn.Parameter(torch.tensor(math.log(2.0)))
        self.log_ridge = nn.Parameter(torch.tensor(math.log(2.0)))
        self.log_scale = nn.Parameter(torch.tensor([math.log(12.0), 0.15, 0.1, 0.0]))

    def forward(self, task: Embedded) -> Tensor:
        """Return the weights: [classes, features]."""
        sums, metric = self._solve(task)
        return self._compute_scale(task, metric) * _compute_directions(sums, metric)

    def discriminant(self, task: Embedded) -> Tensor:
        """Return the weights that a fitted task keeps: [classes, features].

        With many classes, the differences between them fill M, which then plays those down too.
        So w times its class's mean is taken from each x in M, and lambda is multiplied by 1 - w;
        w grows from 0 at two classes to a half. This has no leave-one-out form, so nothing
        trains on it.
        """
        plain: Tensor = self(task)
        centring = _MOST_CENTRING * min((task.classes - 2) / (_MANY_CLASSES - 2), 1)
        if centring <= 0 or not len(task.targets) or task.members is not None:
            return plain
        sums = self._sum_by_class(task)
        sizes = task.counts + self.log_name_weight.exp() * task.named
        means = sums / sizes.clamp(min=_TINY)[:, None]
        centred = task.examples - centring * means[task.targets]
        metric = _compute_metric(centred, (1 - centring) * self.log_ridge.exp())
        directions = _compute_directions(sums, metric)
        # The scale was learned for the plain head, so the mean logit of a class's mean is kept.
        return directions * (plain * means).sum() / (directions * means).sum()

    def leave_one_out(self, task: Embedded) -> tuple[Tensor, Tensor]:
        """Return each example's logits under the head fitted without it, by Sherman-Morrison.

        An example that is the only evidence for a class is not scored.

        Returns:
            Logits [scored, classes], and targets [scored]; in a multi-label task, members
            [scored, classes] in place of the targets.
        """
        sums, metric = self._solve(task)
        members = one_hot(task.targets, task.classes) if task.members is None else task.members
        ridge = self.log_ridge.exp()
        mapped = task.examples @ metric
        leverage = (mapped * task.examples).sum(1, keepdim=True)  # x^T M x
        dots = mapped @ sums.T  # x^T M m_c
        # Take x out of the sums m_c of its classes.
        squared_lengths = ((sums @ metric) * sums).sum(1) + members * (leverage - 2 * dots)
        dots = dots - members * leverage
        # Take x out of the metric M.
        denominator = ridge - leverage
        lengths = (squared_lengths + dots**2 / denominator).clamp(min=_TINY).sqrt()
        logits = self._compute_scale(task, metric) * dots * ridge / denominator / lengths
        scored = self.scored(task)
        targets = task.targets if task.members is None else members
        return logits[scored], targets[scored]

    @staticmethod
    def scored(task: Embedded) -> Tensor:
        """Return which examples `leave_one_out` scores: [examples]."""
        has_one_member = task.counts + task.named <= 1
        if task.members is None:
            return ~has_one_member[task.targets]
        return ~task.members[:, has_one_member].any(1)

    def sharpening(self, task: Embedded) -> float:
        """Return the most probable factor on the logits, given the leave-one-out predictions."""
        classes_with_evidence = (task.counts + task.named).count_nonzero()
        if not len(task.targets) or classes_with_evidence < 2:
            return 1.0
        costs = self.scale_costs(*self.leave_one_out(task))
        return math.exp(_LOG_FACTORS[int(costs.argmin())])

    def scale_costs(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Return the negative log posterior of each factor in a grid: [factors].

        Args:
            logits: [examples, classes], each from a head that has not seen its example.
            targets: [examples].
        """
        log_factors = torch.tensor(_LOG_FACTORS, device=logits.device)
        # The prior; the rows add their likelihood.
        costs = (log_factors / self.scale_spread) ** 2 / 2
        chunks = zip(logits.split(_ROWS_AT_A_TIME), targets.split(_ROWS_AT_A_TIME), strict=True)
        for rows, row_targets in chunks:
            scaled = log_factors.exp()[:, None, None] * rows
            of_targets = scaled[:, torch.arange(len(row_targets)), row_targets]
            costs += (scaled.logsumexp(2) - of_targets).sum(1)
        return costs

    def learned_scale(self, task: Embedded) -> Tensor:
        """Return s, the logit of a text that points the way of a class.

        Its logarithm is linear in those of the classes and shots, and in the share without names.
        """
        features = [
            1.0,
            math.log(min(task.classes, _MOST_CLASSES)),
            math.log1p(min(len(task.targets) / task.classes, _MOST_SHOTS)),
            1 - task.named.float().mean().item(),
        ]
        return (self.log_scale @ self.log_scale.new_tensor(features)).exp()

    def _sum_by_class(self, task: Embedded) -> Tensor:
        """Return m: [classes, features]."""
        name_weight = self.log_name_weight.exp()
        if task.members is not None:
            names = task.names.index_put((task.named,), _set_apart(task.names[task.named]))
            return name_weight * names + task.members.T @ task.examples
        return (name_weight * task.names).index_add(0, task.targets, task.examples)

    def _solve(self, task: Embedded) -> tuple[Tensor, Tensor]:
        """Return m and M."""
        return self._sum_by_class(task), _compute_metric(task.examples, self.log_ridge.exp())

    def _compute_scale(self, task: Embedded, metric: Tensor) -> Tensor:
        """Return s over the length of an unseen text under M, which shrinks as examples come in."""
        scale = self.learned_scale(task)
        if not len(task.targets):
            return scale
        leverage = ((task.examples @ metric) * task.examples).sum(1)
        return scale / (leverage / (1 - leverage / self.log_ridge.exp())).mean().sqrt()


def _set_apart(names: Tensor) -> Tensor:
    """Return (1 + r) (N N^T + r I)^-1 N, for the unit vectors N of names: [labels, features].

    The labels of a multi-label task do not compete, so a text on their common subject would
    otherwise get them all. A name that shares nothing with the others stays as it is.
    """
    identity = torch.eye(len(names), dtype=names.dtype, device=names.device)
    solved: Tensor = torch.linalg.solve(names @ names.T + _NAME_RIDGE * identity, names)
    return (1 + _NAME_RIDGE) * solved


def _compute_metric(x: Tensor, ridge: Tensor) -> Tensor:
    """Return M: [examples, features] -> [features, features]."""
    examples, features = x.shape
    identity = torch.eye(features, dtype=x.dtype, device=x.device)
    if examples >= features:
        inverse: Tensor = torch.linalg.inv(identity + x.T @ x / ridge)
        return inverse
    # Woodbury's identity: with few examples, the smaller system is the cheaper one.
    solved: Tensor = torch.linalg.solve(x @ x.T + ridge * identity[:examples, :examples], x)
    return identity - x.T @ solved


def _compute_directions(sums: Tensor, metric: Tensor) -> Tensor:
    """Return M m / sqrt(m^T M m): [classes, features]."""
    directions = sums @ metric
    return directions / (directions * sums).sum(1, keepdim=True).clamp(min=_TINY).sqrt()
