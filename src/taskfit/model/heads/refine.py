"""Refining a generated head on examples, with the generated head as the prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from taskfit.generators.answer_loss import answer_losses
from taskfit.generators.question_pooling import LinearHead

AUTO_STEPS = 100

_BIAS_SPREAD = 2.0
_SMOOTHING = 0.5
"""Added to each label's count of examples."""
_EXAMPLES_FOR_SHARES = 100
"""With this many examples, the labels' shares among them count for half."""


@dataclass(frozen=True, kw_only=True)
class Refiner:
    """Finds the most probable head, under a Gaussian prior around the generated one.

    Attributes:
        generated: The head for the question alone.
        spreads: The prior's standard deviation for each feature's weights.
        steps: The most iterations of L-BFGS. The problem is convex unless `ordered`.
    """

    generated: LinearHead
    spreads: Sequence[float]
    steps: int
    multi_label: bool
    ordered: bool

    def __call__(self, features: Tensor, members: Tensor) -> LinearHead:
        """Return the refined head. features: [examples, features]. members: [examples, classes].

        A few examples are picked by hand, so their labels' shares say nothing of the texts to come.
        The shares are therefore added to the logits while fitting (Menon et al. 2021), which keeps
        them out of the head, and are put back as far as the number of examples warrants.
        """
        if self.steps == 0 or len(features) == 0:
            return self.generated
        log_shares = self._log_shares(members)
        centre = features.mean(0)
        spreads = features.new_tensor(self.spreads)
        weight, bias = self._minimise(
            (features - centre) * spreads, self.generated(features) + log_shares, members
        )
        change = weight * spreads
        trust = len(features) / (len(features) + _EXAMPLES_FOR_SHARES)
        shift = bias * _BIAS_SPREAD - change @ centre + trust * log_shares
        return LinearHead(self.generated.weight + change, self.generated.bias + shift)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _minimise(self, inputs: Tensor, logits: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        """Return the changes of weight and bias, in units of the prior's standard deviations."""
        # Copies, because tensors that were made in inference mode take no part in autograd.
        inputs, logits, members = inputs.clone(), logits.clone(), members.clone()
        weight = inputs.new_zeros(logits.shape[1], inputs.shape[1], requires_grad=True)
        bias = inputs.new_zeros(logits.shape[1], requires_grad=True)
        optimiser = torch.optim.LBFGS(
            [weight, bias], max_iter=self.steps, history_size=10, line_search_fn="strong_wolfe"
        )

        def compute_loss() -> Tensor:
            optimiser.zero_grad()
            loss = self._total_loss(logits + inputs @ weight.T + bias * _BIAS_SPREAD, members)
            loss = loss + (weight.square().sum() + bias.square().sum()) / 2
            torch.autograd.backward(loss)
            return loss

        optimiser.step(compute_loss)
        return weight.detach(), bias.detach()

    def _total_loss(self, logits: Tensor, members: Tensor) -> Tensor:
        if self.multi_label:
            return binary_cross_entropy_with_logits(logits, members, reduction="sum")
        return answer_losses(logits, members.argmax(1), self.ordered).sum()

    def _log_shares(self, members: Tensor) -> Tensor:
        """Return the logits [classes] that the labels' counts alone would give."""
        log_counts = (members.sum(0) + _SMOOTHING).log()
        if self.multi_label:
            return log_counts - ((1 - members).sum(0) + _SMOOTHING).log()
        return log_counts - log_counts.mean()
