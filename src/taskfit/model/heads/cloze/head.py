"""The blanks of a question's answers, and a linear head over what the backbone puts in them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, final

import numpy as np

from taskfit.arrays import Array, Shape, softmax
from taskfit.backbones.branches import Branch
from taskfit.backbones.tokenizing import Windows
from taskfit.backbones.trees import Tree
from taskfit.model.heads.cloze.windows import SentenceTokenizer
from taskfit.model.heads.labelling import BIAS, WEIGHT, LabelHead
from taskfit.model.heads.specs import ClozeSpec
from taskfit.model.progress import OnProgress, ignore_progress, part_of

DENSE = "blank.dense"
DIRECTION = "blank.direction"

_BRANCH_TOKENS = 256
"""In one tree. Attention grows with their square, so further answers read the text again."""
_SHARPNESS = 4.0
"""Lets the window of a long text that says most decide."""


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class ClozeHead(LabelHead[ClozeSpec]):
    """A text's logits are `weight @ features + bias`.

    The features are each blank's logit of yes, and the blanks' mean hidden state at unit length.
    Without examples, `weight` only passes the logits on.
    """

    suggestion_candidates: ClassVar[int] = 60

    @property
    def tokenizer(self) -> SentenceTokenizer:
        return SentenceTokenizer(self.outline, self.spec.max_length, self.spec.windows)

    def shapes(self) -> dict[str, Shape]:
        classes, width = len(self.output.classes), self.outline.width
        own = {DENSE: (width, width), DIRECTION: (width,), BIAS: (classes,)}
        return self.adapter_shapes() | own | {WEIGHT: (classes, self.spec.blanks + width)}

    def batch_key(self) -> Self:
        return self

    def features(self, texts: Sequence[str]) -> Array:
        return self._read(self.tokenizer(texts), ignore_progress)

    @classmethod
    def compute_logits(
        cls, heads: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Array]:
        logits = []
        for number, head in enumerate(heads):
            features = head._read(
                windows, part_of(on_progress, number / len(heads), 1 / len(heads))
            )
            logits.append(features @ head.weight.T + head.weights[BIAS])
        return logits

    def by_absence(self) -> Collection[int]:
        return super().by_absence() if self.spec.silent is None else [self.spec.silent]

    def read_windows(
        self, texts: Sequence[Sequence[int]], on_progress: OnProgress = ignore_progress
    ) -> tuple[Array, Array]:
        """Return the blanks' logits [windows, blanks], and their mean state [windows, width]."""
        from taskfit.model.heads.cloze.reader import read_trees

        trees = [tree for text in texts for tree in self._grow(text)]
        each = len(self._parts)
        starts = np.cumsum([0, *(sum(branch.blanks for branch in part) for part in self._parts)])
        logits = np.empty((len(texts), self.spec.blanks), np.float32)
        states = np.zeros((len(texts), each, self.outline.width), np.float32)
        read = read_trees(
            self.encoder,
            trees,
            adapter=self.adapter,
            dense=self.weights[DENSE],
            blank_id=self.spec.blank_id,
        )
        for done, (position, hidden) in enumerate(read, 1):
            window, part = divmod(position, each)
            logits[window, starts[part] : starts[part + 1]] = hidden @ self.weights[DIRECTION]
            states[window, part] = hidden.sum(0)
            on_progress(done / len(trees))
        return logits + self.spec.offset, states.sum(1) / (
            self.spec.blanks * states.shape[2] ** 0.5
        )

    def _read(self, windows: Windows, on_progress: OnProgress) -> Array:
        """Return each text's features: [texts, blanks + width].

        Where a text that says nothing has an answer, such as no, the window that is furthest from
        it decides. So one remark counts as it would alone, and windows that say no stay a no.
        """
        logits, states = self.read_windows(windows.tokens, on_progress)
        silent = self.spec.silent
        if self.output.multi_label:
            columns = [windows.mean(own[:, None], _SHARPNESS * own) for own in logits.T]
            return np.hstack([*columns, windows.mean(states, _SHARPNESS * logits.max(1))])
        relevance = None
        if silent is not None:
            odds = softmax(logits @ self.weight[:, : self.spec.blanks].T) + 1e-9
            relevance = _SHARPNESS * np.log(np.delete(odds, silent, 1).max(1) / odds[:, silent])
        return windows.mean(np.hstack([logits, states]), relevance).astype(np.float32)

    def _grow(self, text: Sequence[int]) -> list[Tree]:
        if self.spec.is_joined:
            return [Tree.joined(text, branch) for (branch,) in self._parts]
        return [Tree(text, part) for part in self._parts]

    @cached_property
    def _parts(self) -> list[list[Branch]]:
        """The branches of each tree that a window is read in."""
        room = _BRANCH_TOKENS
        parts: list[list[Branch]] = []
        for branch in (piece for whole in self.spec.branches for piece in whole.split(room)):
            if self.spec.is_joined or not parts or sum(map(len, parts[-1])) + len(branch) > room:
                parts.append([])
            parts[-1].append(branch)
        return parts
