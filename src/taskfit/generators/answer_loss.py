"""The loss on a question's answers, in training and in refinement."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot


def answer_losses(logits: Tensor, targets: Tensor, ordered: bool | Tensor) -> Tensor:
    """Return each text's loss [texts]. logits: [texts, answers]. targets: [texts].

    `ordered` may differ by text. A logit of minus infinity is no answer.

    On a scale, half of the cross-entropy gives way to the ranked probability score (Epstein 1969),
    the squared distance between cumulative distributions, so that near misses cost less.
    """
    losses = cross_entropy(logits, targets, reduction="none")
    if ordered is False:
        return losses
    errors = logits.softmax(1) - one_hot(targets, logits.shape[1])
    return losses + ordered * (torch.cumsum(errors, 1).square().sum(1) - losses / 2)
