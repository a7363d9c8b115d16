"""The adapter that questions share, and the pooling and head that were generated for one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar, final

import numpy as np

from taskfit.arrays import Array, Shape
from taskfit.backbones.tokenizing import Windows
from taskfit.generators.question_schema import pooling_shapes
from taskfit.model.heads.encoder import open_runtime
from taskfit.model.heads.labelling import BIAS, WEIGHT, LabelHead
from taskfit.model.heads.specs import AttendingSpec, PoolingSpec
from taskfit.model.progress import OnProgress, ignore_progress
from taskfit.runtimes.base import PaddedRows, read_states_under
from taskfit.runtimes.needs import MASK, STATES, WIDTH, Needs, Network, Sizes

if TYPE_CHECKING:
    from onnx_ir import Value

    from taskfit.runtimes.onnx_editing import Nodes

POOLING_PREFIX = "pooling."

SpecT = TypeVar("SpecT", bound=PoolingSpec, covariant=True)
Pool = tuple[Mapping[str, Array], Array, Array]
"""A `Pooling`'s tensors, and the weight and the bias of the classes that read it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PoolingHead(LabelHead[SpecT]):
    """A text's logits are `weight @ pooling(token states) + bias`.

    Its windows count by their relevance: a plain mean would drown the one sentence of a long text
    that answers the question. The adapter is shared by all questions of one generator.
    """

    @cached_property
    def pooling(self) -> Mapping[str, Array]:
        """The tensors of the question's `Pooling`, by name."""
        names = pooling_shapes(WIDTH, self.spec.hidden, self.spec.probes)
        return {name: self.weights[POOLING_PREFIX + name] for name in names}

    @property
    def bias(self) -> Array:
        return self.weights[BIAS]

    @property
    def pools(self) -> list[Pool]:
        """Its poolings, in the order of the classes."""
        return [(self.pooling, self.weight, self.bias)]

    def shapes(self) -> dict[str, Shape]:
        classes = len(self.output.classes)
        shapes = {WEIGHT: (classes, self.feature_count), BIAS: (classes,), **self.adapter_shapes()}
        pooling = pooling_shapes(self.outline.width, self.spec.hidden, self.spec.probes)
        return shapes | {POOLING_PREFIX + name: shape for name, shape in pooling.items()}

    @property
    def feature_count(self) -> int:
        """The number of features that a class reads of a text."""
        return self.spec.hidden + 2 * self.outline.width

    @cached_property
    def network(self) -> Network:
        """The pooling, as a runtime takes it."""
        inputs: dict[str, Sizes] = {
            STATES: ("batch", "tokens", WIDTH),
            MASK: ("batch", "tokens"),
            **pooling_shapes(WIDTH, self.spec.hidden, self.spec.probes),
        }
        return Network(
            builder="taskfit.model.heads.attending.network:build_network",
            inputs=tuple(inputs.items()),
            integers=(MASK,),
            outputs=("features", "relevance"),
        )

    @property
    def needs(self) -> Needs:
        return replace(super().needs, networks=frozenset({self.network}))

    @classmethod
    def compute_logits(
        cls, heads: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Array]:
        """Return each head's logits. All the layers run once for the questions of one generator."""
        return _pool_windows(heads, windows, on_progress, with_head=True)

    def features(self, texts: Sequence[str]) -> Array:
        return _pool_windows([self], self.tokenizer(texts), ignore_progress, with_head=False)[0]

    def embed(self, texts: Sequence[str]) -> Array:
        """Return the states that the question attends to, and the mean ones: [texts, 2 x width]."""
        by_pool = super().embed(texts).reshape(len(texts), len(self.pools), self.feature_count)
        vectors: Array = by_pool[..., self.spec.hidden :].mean(1)
        return vectors


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class AttendingHead(PoolingHead[AttendingSpec]):
    """One question's head, which can be exported as one graph."""

    def add_logits(self, nodes: "Nodes", values: Mapping[str, "Value"]) -> "Value":
        return nodes.add("Gemm", values["features"], self.weight, self.bias, transB=1)


def _pool_windows(
    heads: Sequence[PoolingHead[Any]], windows: Windows, on_progress: OnProgress, *, with_head: bool
) -> list[Array]:
    """Return for each head its head's logits or, without the head, the features: [texts, any]."""
    members: dict[str | None, list[int]] = defaultdict(list)
    for number, head in enumerate(heads):
        members[head.adapter and head.adapter.digest].append(number)
    groups = list(members.values())
    adapters = [heads[group[0]].adapter for group in groups]
    runtime = open_runtime(heads, windows.token_count)
    poolings = [runtime.network(head.network) for head in heads]
    pools = [
        [(number, *own) for number in group for own in heads[number].pools] for group in groups
    ]

    def pool(group: int, batch: PaddedRows, states: Array) -> list[tuple[Array, Array]]:
        pooled = []
        for number, tensors, weight, bias in pools[group]:
            features, scores = poolings[number]({STATES: states, MASK: batch.mask, **tensors})
            pooled.append((features @ weight.T + bias if with_head else features, scores))
        return pooled

    count = len(windows.tokens)
    axis = 0 if with_head else 1
    outputs = [
        [np.empty((count, weight.shape[axis]), np.float32) for _, _, weight, _ in own]
        for own in pools
    ]
    relevance = [np.empty((len(own), count), np.float32) for own in pools]
    done = 0
    for group, positions, pooled in read_states_under(runtime, windows.tokens, adapters, pool):
        for at, (rows, scores) in enumerate(pooled):
            outputs[group][at][positions] = rows
            relevance[group][at, positions] = scores
        done += len(positions)
        on_progress(done / (len(groups) * count))
    by_head: list[list[Array]] = [[] for _ in heads]
    for own in zip(pools, outputs, relevance, strict=True):
        for (number, *_), rows, scores in zip(*own, strict=True):
            by_head[number].append(windows.mean(rows, scores))
    return [np.hstack(columns) for columns in by_head]
