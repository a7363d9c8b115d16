"""An adapter, and a linear head over each window's pooled vector."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Self, final

import numpy as np

from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array, Shape
from taskfit.backbones.tokenizing import Windows
from taskfit.model.heads.encoder import open_runtime
from taskfit.model.heads.labelling import WEIGHT, LabelHead
from taskfit.model.heads.specs import PooledSpec
from taskfit.model.progress import OnProgress
from taskfit.model.reading import ScoredTexts, UniqueTexts
from taskfit.runtimes.base import embed_under
from taskfit.runtimes.needs import VECTORS
from taskfit.text.labels import Label
from taskfit.text.predictions import Prediction

if TYPE_CHECKING:
    from onnx_ir import Value

    from taskfit.runtimes.onnx_editing import Nodes

FLOOR = "head.floor"


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class PooledHead(LabelHead[PooledSpec]):
    """A window's logits are `apply_floor(weight @ vector)`, and a text's are their mean."""

    @property
    def floor(self) -> Array | None:
        """[1] beside `other`, [classes] for several labels a text, else None."""
        return self.weights.get(FLOOR)

    @property
    def vector_adapter(self) -> AdapterArrays | None:
        return self.adapter

    def shapes(self) -> dict[str, Shape]:
        classes = len(self.output.classes)
        shapes = {WEIGHT: (classes, self.outline.features), **self.adapter_shapes()}
        if self.output.multi_label or self.output.other is not None:
            shapes[FLOOR] = (classes if self.output.multi_label else 1,)
        return shapes

    def floor_terms(self) -> tuple[Array, Array]:
        """Return each class's least logit, and the logit that counts as its zero: [classes] each.

        The class `other` gets at least the floor. Without one, the floor is each label's zero.
        """
        least = np.full(len(self.weight), np.finfo(np.float32).min)
        zero = np.zeros_like(least)
        if self.floor is not None and self.output.other_number is not None:
            least[self.output.other_number] = self.floor[0]
        elif self.floor is not None:
            zero += self.floor
        return least, zero

    def apply_floor(self, logits: Array) -> Array:
        """Return the head's logits [any, classes] with the floor applied."""
        least, zero = self.floor_terms()
        floored: Array = np.maximum(logits, least) - zero
        return floored

    def window_logits(self, vectors: Array) -> Array:
        """Return the logits [windows, classes] of unit vectors [windows, features]."""
        return self.apply_floor(vectors @ self.weight.T)

    def add_logits(self, nodes: "Nodes", values: Mapping[str, "Value"]) -> "Value":
        least, zero = self.floor_terms()
        logits = nodes.add("Gemm", values[VECTORS], self.weight, transB=1)
        return nodes.add("Sub", nodes.add("Max", logits, least), zero)

    def measure_fit(self) -> Callable[[Array], Array]:
        return lambda vectors: self.window_logits(vectors).max(1, keepdims=True)

    def empty_logits(self) -> Array:
        """Return the logits of a vector of zeros, which favours no label."""
        return self.window_logits(np.zeros_like(self.weight[:1]))

    @classmethod
    def compute_logits(
        cls, heads: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Array]:
        """Return each head's logits. The frozen layers run once for all of the heads."""
        runtime = open_runtime(heads, windows.token_count)
        adapters = [head.adapter for head in heads]
        logits = [np.empty((len(windows.tokens), len(head.weight)), np.float32) for head in heads]
        done = 0
        for number, positions, vectors in embed_under(runtime, windows.tokens, adapters):
            logits[number][positions] = heads[number].window_logits(vectors)
            done += len(positions)
            on_progress(done / (len(heads) * len(windows.tokens)))
        return [windows.mean(head_logits) for head_logits in logits]

    def pairs_key(self) -> Hashable:
        """Only torch gives each row of a batch its own adapter."""
        from taskfit.runtimes.auto import runs_on_cpu

        uses_torch = self.runtime == "torch" or (
            self.runtime == "auto" and not runs_on_cpu(self.device)
        )
        return type(self) if uses_torch else self

    @classmethod
    def predict_pairs(cls, pairs: Sequence[tuple[Self, str]]) -> list[list[Prediction]]:
        """Return each text's prediction. Heads whose adapters have one shape share batches."""
        groups: dict[Hashable, dict[PooledHead, list[str]]] = defaultdict(dict)
        for head, text in pairs:
            key = (head.pairs_key(), head.placement, head.spec.adapter)
            groups[key].setdefault(head, []).append(text)
        rows = {}
        for texts_by_head in groups.values():
            for head, scored in _score_in_one_batch(texts_by_head).items():
                rows[head] = iter(head._answer(texts_by_head[head], scored))
        return [next(rows[head]) for head, _ in pairs]

    def find_similar_labels(self, most: int) -> list[tuple[Label, Label]]:
        """Return the pairs of labels whose rows of the head have the highest cosine."""
        lengths = np.linalg.norm(self.weight, axis=1)
        is_known = lengths > 0  # `other` may have neither a name nor examples.
        labels = list(compress(self.output.labels, is_known))
        unit_rows = self.weight[is_known] / lengths[is_known, None]
        firsts, seconds = np.triu_indices(len(labels), k=1)
        cosines = (unit_rows @ unit_rows.T)[firsts, seconds]
        best = np.argsort(-cosines, kind="stable")[: min(len(labels) // 2, most)]
        return [(labels[firsts[pair]], labels[seconds[pair]]) for pair in best]

    def features(self, texts: Sequence[str]) -> Array:
        """Return the mean of each text's window vectors under the adapter: [texts, features]."""
        windows = self.tokenizer(texts)
        runtime = open_runtime([self], windows.token_count)
        vectors = np.empty((len(windows.tokens), self.outline.features), np.float32)
        for _, positions, batch in embed_under(runtime, windows.tokens, [self.adapter]):
            vectors[positions] = batch
        return windows.mean(vectors)


def _score_in_one_batch(
    texts_by_head: Mapping[PooledHead, list[str]],
) -> dict[PooledHead, ScoredTexts]:
    """Score each head's own texts. Several heads have one encoder and one shape of adapter."""
    first = next(iter(texts_by_head))
    if len(texts_by_head) == 1:
        return {first: first.score(texts_by_head[first])}
    from taskfit.runtimes.torch import embed_each_under

    inputs = []
    tokens: list[list[int]] = []
    adapters = []
    for head, texts in texts_by_head.items():
        unique = UniqueTexts(head.preprocess(texts))
        windows = head.tokenizer(unique.texts)
        inputs.append((head, unique, windows, len(tokens)))
        tokens += windows.tokens
        adapters += [head.adapter] * len(windows.tokens)

    vectors = embed_each_under(first.encoder, tokens, adapters)
    scored = {}
    for head, unique, windows, start in inputs:
        logits = windows.mean(head.window_logits(vectors[start : start + len(windows.tokens)]))
        problems = head.find_problems(unique.texts, windows)
        scored[head] = head.expand_scores(unique, [logits], problems)
    return scored
