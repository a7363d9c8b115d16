"""What the tagger should say of labelled windows, and the loss of what it does say."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from taskfit.arrays import Array
from taskfit.model.heads.tagging.shapes import CONTINUE, INSIDE, OUTPUTS, START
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


def mark_windows(windows: Sequence[Tokens], marks: Sequence[Sequence[Marks | None]]) -> list[Array]:
    """Return each window's targets and weights, [2, fields, tokens, OUTPUTS].

    The weights make the loss one for each value that the windows hold.
    marks: by window, then by field; None is unlabelled.
    """
    marked = []
    for window, own in zip(windows, marks, strict=True):
        marked.append(np.zeros((2, len(own), len(window), OUTPUTS), np.float32))
        for targets, weights, field_marks in zip(*marked[-1], own, strict=True):
            if field_marks is not None:
                _mark(targets, weights, window, field_marks)
    values = sum(pair[0, ..., START].sum() for pair in marked) + _FEWEST_VALUES
    for pair in marked:
        pair[1] /= values
    return marked


def pad_marked(marked: Sequence[Array], first: int) -> Array:
    """Return [2, windows, fields, tokens, OUTPUTS], with each window's tokens from `first` on."""
    fields, tokens = (max(own.shape[axis] for own in marked) for axis in (1, 2))
    padded = np.zeros((2, len(marked), fields, first + tokens, OUTPUTS), np.float32)
    for row, own in enumerate(marked):
        padded[:, row, : own.shape[1], first : first + own.shape[2]] = own
    return padded


def tagging_loss(logits: Tensor, marked: Tensor) -> Tensor:
    """Return the negative log-likelihood of what `pad_marked` gave.

    logits: [windows, fields, tokens, OUTPUTS], which may go on past the marked tokens.
    """
    own = logits[:, :, : marked.shape[3]]
    return binary_cross_entropy_with_logits(own, marked[0], marked[1], reduction="sum")


def token_range(window: Tokens, span: Span) -> range:
    """Return the positions of the window's tokens that share characters with `span`."""
    first = bisect_right(window.offsets, span[0], key=lambda offset: offset[1])
    end = bisect_left(window.offsets, span[1], key=lambda offset: offset[0])
    return range(first, end)


def _mark(targets: Array, weights: Array, window: Tokens, marks: Marks) -> None:
    """Fill in one field's targets and weights, each [tokens, OUTPUTS]."""
    everywhere = np.zeros(OUTPUTS)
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
