"""The blanks of a question's answers, and a linear head over what the backbone puts in them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self, final

import numpy as np

from taskfit.arrays import Array, Shape, softmax
from taskfit.backbones.branches import Branch
from taskfit.backbones.outline import EncoderOutline
from taskfit.backbones.tokenizing import Windows
from taskfit.backbones.trees import Tree, batch_alike, pack
from taskfit.model.heads.cloze.windows import SentenceTokenizer
from taskfit.model.heads.labelling import BIAS, WEIGHT, LabelHead
from taskfit.model.heads.specs import ClozeSpec
from taskfit.model.progress import OnProgress, ignore_progress, part_of
from taskfit.runtimes.onnx import open_onnx_outline, side_by_side
from taskfit.runtimes.onnx_parts import OUTLINE, Part
from taskfit.runtimes.onnx_trees import TreeSession
from taskfit.runtimes.select_trees import name_trees, open_trees_if_chosen

DENSE = "blank.dense"
DIRECTION = "blank.direction"

_BRANCH_TOKENS = 256
"""In one tree. Attention grows with their square, so further answers read the text again."""
_ONNX_BATCH = {"rounded_to": 1, "tokens": 256}
_CPU_BATCH = {"rounded_to": 8, "tokens": 768}
"""Torch compiles a kernel for each shape, so it gets few of them."""
_GPU_BATCH = {"rounded_to": 8, "tokens": 16_384}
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
        trees = [tree for text in texts for tree in self._grow(text)]
        each = len(self._parts)
        starts = np.cumsum([0, *(sum(branch.blanks for branch in part) for part in self._parts)])
        logits = np.empty((len(texts), self.spec.blanks), np.float32)
        states = np.zeros((len(texts), each, self.outline.width), np.float32)
        for done, (position, hidden) in enumerate(self._read_trees(trees), 1):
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

    def _read_trees(self, trees: Sequence[Tree]) -> Iterator[tuple[int, Array]]:
        """Yield each tree's position, and the hidden states of its blanks [blanks, width]."""
        each: Callable[..., Iterator[Array]]
        if self._session is not None:
            read, each, sizes = self._session.read_blanks, side_by_side, _ONNX_BATCH
        else:
            from taskfit.model.heads.cloze.reader import read_in_torch

            read, each = partial(read_in_torch, self.encoder, self.adapter), map
            sizes = _CPU_BATCH if self.encoder.device.type == "cpu" else _GPU_BATCH

        def read_batch(batch: tuple[list[int], int]) -> Array:
            rows = pack([trees[at] for at in batch[0]], batch[1], self.spec.blank_id)
            return read(rows, self.weights[DENSE])

        batches = list(batch_alike(trees, **sizes))
        for (positions, _), hidden in zip(batches, each(read_batch, batches), strict=True):
            blanks = [sum(branch.blanks for branch in trees[at].branches) for at in positions]
            yield from zip(positions, np.split(hidden, np.cumsum(blanks)[:-1]), strict=True)

    @cached_property
    def _session(self) -> TreeSession | None:
        width = len(self.weights[DENSE])
        return open_trees_if_chosen(self.runtime, self.placement, self.adapter, width)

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
