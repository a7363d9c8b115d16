"""What the tagger should say of labelled windows, and the loss of what it does say."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from taskfit.model.heads.tagging.shapes import CONTINUE, INSIDE, OUTPUTS, START
from taskfit.model.heads.tagging.tagger import WindowBatch
from taskfit.model.heads.tagging.tokens import Span, Tokens

_INSIDE_WEIGHT = 0.3
_FEWEST_VALUES = 4
"""Added to a batch's values before dividing by them, so that a batch with none weighs little."""


@dataclass(frozen=True)
class Marks:
    """What is known of one field in one text, in characters.

    `spans` are its values. Where `known` is given, the text is labelled only there. `doubtful`
    spans may or may not be values, and teach nothing.
    """

    spans: Sequence[Span]
    known: Sequence[Span] | None = None
    doubtful: Sequence[Span] = ()


def tagging_loss(
    logits: Tensor,
    batch: WindowBatch,
    windows: Sequence[Tokens],
    marks: Sequence[Sequence[Marks | None]],
) -> Tensor:
    """Return the negative log-likelihood of the marks, for each value that the windows hold.

    logits: [windows, fields, tokens, OUTPUTS]. marks: by window, then by field; None is unlabelled.
    """
    targets = torch.zeros(logits.shape)
    weights = torch.zeros(logits.shape)
    for row, window in enumerate(windows):
        own_tokens = slice(batch.first, batch.first + len(window))
        for field, field_marks in enumerate(marks[row]):
            if field_marks is not None:
                place = (row, field, own_tokens)
                _mark(targets[place], weights[place], window, field_marks)
    values = targets[..., START].sum().item() + _FEWEST_VALUES
    targets, weights = targets.to(logits.device), weights.to(logits.device)
    return binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum") / values


def token_range(window: Tokens, span: Span) -> range:
    """Return the positions of the window's tokens that share characters with `span`."""
    first = bisect_right(window.offsets, span[0], key=lambda offset: offset[1])
    end = bisect_left(window.offsets, span[1], key=lambda offset: offset[0])
    return range(first, end)


def _mark(targets: Tensor, weights: Tensor, window: Tokens, marks: Marks) -> None:
    """Fill in one field's targets and weights, each [tokens, OUTPUTS]."""
    everywhere = torch.zeros(OUTPUTS)
    everywhere[START], everywhere[INSIDE] = 1, _INSIDE_WEIGHT
    if marks.known is None:
        weights[:] = everywhere
    for span in marks.known or ():
        tokens = token_range(window, span)
        weights[tokens.start : tokens.stop] = everywhere
    for span in marks.doubtful:
        tokens = token_range(window, span)
        weights[tokens.start : tokens.stop] = 0
    for span in marks.spans:
        tokens = token_range(window, span)
        if not tokens:
            continue
        if span[0] >= window.offsets[0][0]:  # Else the value began before this window.
            targets[tokens.start, START] = 1
        targets[tokens.start : tokens.stop, INSIDE] = 1
        targets[tokens.start + 1 : tokens.stop, CONTINUE] = 1
        weights[tokens.start + 1 : tokens.stop + 1, CONTINUE] = 1
