"""The blanks of a question's answers, and a linear head over what the backbone puts in them."""

import hashlib
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import ClassVar, Self, final

import numpy as np

from taskfit.arrays import Array, Shape
from taskfit.backbones.branches import Branch, count_blanks
from taskfit.backbones.outline import EncoderOutline
from taskfit.backbones.tokenizing import Windows
from taskfit.backbones.trees import Tree
from taskfit.model.heads.cloze.windows import SentenceTokenizer
from taskfit.model.heads.labelling import BIAS, WEIGHT, LabelHead
from taskfit.model.heads.specs import ClozeSpec
from taskfit.model.progress import OnProgress, ignore_progress
from taskfit.runtimes.onnx import open_onnx_outline, side_by_side
from taskfit.runtimes.onnx_parts import OUTLINE, Part
from taskfit.runtimes.onnx_trees import TreeSession, batch_by_text
from taskfit.runtimes.select_trees import name_trees, open_if_chosen

DENSE = "blank.dense"
DIRECTION = "blank.direction"

_BRANCH_TOKENS = 256
"""In one tree. Attention grows with their square, so further answers get another."""
_SHARPNESS = 4.0
"""Lets the window of a long text that says most decide."""
_MARGIN = 0.7
"""The logit that it gives up: a window lacks the rest of its text, and is one of many chances.

Held-out long texts chose it. One that grew with their number lost single clauses of contracts.
"""


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class ClozeHead(LabelHead[ClozeSpec]):
    """A text's logits are `weight @ features + bias`.

    The features are each blank's logit of yes, and the blanks' mean hidden state at unit length.
    Without examples, `weight` only passes the logits on.
    """

    suggestion_candidates: ClassVar[int] = 60

    @cached_property
    def outline(self) -> EncoderOutline:
        return self.encoder if self._session is None else open_onnx_outline(self.placement)

    @property
    def tokenizer(self) -> SentenceTokenizer:
        return SentenceTokenizer(self.outline, self.spec.max_length, self.spec.windows)

    def shapes(self) -> dict[str, Shape]:
        classes, width = len(self.output.classes), self.outline.width
        own = {DENSE: (width, width), DIRECTION: (width,), BIAS: (classes,)}
        return self.adapter_shapes() | own | {WEIGHT: (classes, self.spec.blanks + width)}

    def prepare_parts(self) -> set[Part]:
        return set() if self._session is None else {OUTLINE, name_trees(self.runtime, self.adapter)}

    def batch_key(self) -> Hashable:
        return super().batch_key(), self._model_digest

    def features(self, texts: Sequence[str]) -> Array:
        windows = self.tokenizer(texts)
        return self._pool(windows, *read_windows([self], windows.tokens)[0])

    @classmethod
    def compute_logits(
        cls, heads: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Array]:
        read = read_windows(heads, windows.tokens, on_progress)
        return [
            head._pool(windows, *own) @ head.weight.T + head.weights[BIAS]
            for head, own in zip(heads, read, strict=True)
        ]

    def by_absence(self) -> Collection[int]:
        return super().by_absence() if self.spec.silent is None else [self.spec.silent]

    def _pool(self, windows: Windows, logits: Array, states: Array) -> Array:
        """Return each text's features: [texts, blanks + width].

        Where a text that says nothing has an answer, such as no, the window that is furthest from
        it decides, so that one remark counts and windows that say no stay a no.
        """
        silent = self.spec.silent
        if self.output.multi_label:
            columns = [_let_best_decide(windows, own[:, None]) for own in logits.T]
            return np.hstack([*columns, windows.mean(states, _SHARPNESS * logits.max(1))])
        if silent is None:
            return windows.mean(np.hstack([logits, states]))
        passing = self.weight[:, : self.spec.blanks]
        leads = np.delete(passing, silent, 0) - passing[silent]  # [other classes, blanks]
        lead = (logits @ leads.T).max(1, keepdims=True)
        pooled = windows.mean(np.hstack([lead, logits, states]), _SHARPNESS * lead[:, 0])
        excess = pooled[:, :1] - _let_best_decide(windows, lead)
        away = leads.mean(0)
        pooled[:, 1 : 1 + self.spec.blanks] -= excess * away / (away @ away)
        return pooled[:, 1:]

    def _read_trees(self, trees: Sequence[Tree]) -> Iterator[tuple[int, Array]]:
        """Yield each tree's position, and the hidden states of its blanks [blanks, width]."""
        session, blank_id, dense = self._session, self.spec.blank_id, self.weights[DENSE]
        if session is None:
            from taskfit.model.heads.cloze.reader import read_in_torch

            read = read_in_torch(self.encoder, self.adapter, trees, blank_id, dense)
        else:
            read = side_by_side(
                lambda at: (at, session.read_blanks([trees[n] for n in at], blank_id, dense)),
                list(batch_by_text(trees)),
            )
        for positions, hidden in read:
            blanks = [count_blanks(trees[at].branches) for at in positions]
            yield from zip(positions, np.split(hidden, np.cumsum(blanks)[:-1]), strict=True)

    @cached_property
    def _model_digest(self) -> Hashable:
        """Equal for the tasks of one generator."""
        adapter = None if self.adapter is None else self.adapter.digest
        return adapter, hashlib.sha256(self.weights[DENSE].tobytes()).digest()

    @cached_property
    def _session(self) -> TreeSession | None:
        part, width = name_trees(self.runtime, self.adapter), len(self.weights[DENSE])
        return open_if_chosen(self.runtime, self.placement, part, width=width, adapter=self.adapter)

    @cached_property
    def _parts(self) -> list[list[Branch]]:
        """The branches of each tree that a window is read in."""
        room = _BRANCH_TOKENS
        parts: list[list[Branch]] = []
        for branch in (piece for whole in self.spec.branches for piece in whole.split(room)):
            if not parts or sum(map(len, parts[-1])) + len(branch) > room:
                parts.append([])
            parts[-1].append(branch)
        return parts


def _let_best_decide(windows: Windows, leads: Array) -> Array:
    """Return each text's highest lead less the margin, or else its mean. leads: [windows, 1]."""
    best = windows.mean(leads, _SHARPNESS * leads[:, 0])
    decided: Array = np.maximum(best - _MARGIN, windows.mean(leads))
    return decided


def read_windows(
    heads: Sequence[ClozeHead],
    texts: Sequence[Sequence[int]],
    on_progress: OnProgress = ignore_progress,
) -> list[tuple[Array, Array]]:
    """Return each head's blanks' logits [windows, blanks], and their mean state [windows, width].

    The heads have one `batch_key`.
    """
    parts = [(head, part) for head in heads for part in head._parts]
    trees = [Tree(text, part) for text in texts for _, part in parts]
    width = heads[0].outline.width
    logits = [np.empty((len(texts), count_blanks(part)), np.float32) for _, part in parts]
    states = np.empty((len(parts), len(texts), width), np.float32)
    for done, (position, hidden) in enumerate(heads[0]._read_trees(trees), 1):
        window, part = divmod(position, len(parts))
        logits[part][window] = hidden @ parts[part][0].weights[DIRECTION]
        states[part, window] = hidden.sum(0)
        on_progress(done / len(trees))
    stops = accumulate(len(head._parts) for head in heads)
    return [
        (np.hstack(logits[a:b]) + spec.offset, states[a:b].sum(0) / (spec.blanks * width**0.5))
        for spec, (a, b) in zip((head.spec for head in heads), pairwise([0, *stops]), strict=True)
    ]
