"""The adapter that questions share, and the pooling and head that were generated for one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, final

import numpy as np

from taskfit.arrays import Array, Shape
from taskfit.backbones.tokenizing import Windows
from taskfit.generators.question_schema import pooling_shapes
from taskfit.model.heads.encoder import open_runtime
from taskfit.model.heads.labelling import BIAS, WEIGHT, LabelHead
from taskfit.model.heads.specs import AttendingSpec
from taskfit.model.progress import OnProgress, ignore_progress
from taskfit.runtimes.base import PaddedRows, read_states_under
from taskfit.runtimes.needs import MASK, STATES, WIDTH, Needs, Network, Sizes

if TYPE_CHECKING:
    from onnx_ir import Value

    from taskfit.runtimes.onnx_editing import Nodes

POOLING_PREFIX = "pooling."


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class AttendingHead(LabelHead[AttendingSpec]):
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

    def shapes(self) -> dict[str, Shape]:
        classes = len(self.output.classes)
        shapes = {WEIGHT: (classes, self.feature_count), BIAS: (classes,), **self.adapter_shapes()}
        pooling = pooling_shapes(self.outline.width, self.spec.hidden, self.spec.probes)
        return shapes | {POOLING_PREFIX + name: shape for name, shape in pooling.items()}

    @property
    def feature_count(self) -> int:
        """The number of features that the head reads of a text."""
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

    def add_logits(self, nodes: "Nodes", values: Mapping[str, "Value"]) -> "Value":
        return nodes.add("Gemm", values["features"], self.weight, self.bias, transB=1)

    def features(self, texts: Sequence[str]) -> Array:
        return _pool_windows([self], self.tokenizer(texts), ignore_progress, with_head=False)[0]

    def embed(self, texts: Sequence[str]) -> Array:
        """Return the states that the question attends to, and the mean ones: [texts, 2 x width]."""
        return super().embed(texts)[:, self.spec.hidden :]


def _pool_windows(
    heads: Sequence[AttendingHead], windows: Windows, on_progress: OnProgress, *, with_head: bool
) -> list[Array]:
    """Return for each head its head's logits or, without the head, the features: [texts, any]."""
    members: dict[str | None, list[int]] = defaultdict(list)
    for number, head in enumerate(heads):
        members[head.adapter and head.adapter.digest].append(number)
    groups = list(members.values())
    adapters = [heads[group[0]].adapter for group in groups]
    runtime = open_runtime(heads, windows.token_count)
    poolings = [runtime.network(head.network) for head in heads]

    def pool(group: int, batch: PaddedRows, states: Array) -> list[tuple[Array, Array]]:
        pooled = []
        for number in groups[group]:
            head = heads[number]
            features, scores = poolings[number]({STATES: states, MASK: batch.mask, **head.pooling})
            pooled.append((features @ head.weight.T + head.bias if with_head else features, scores))
        return pooled

    count = len(windows.tokens)
    outputs = []
    for head in heads:
        columns = len(head.bias) if with_head else head.feature_count
        outputs.append(np.empty((count, columns), np.float32))
    relevance = np.empty((len(heads), count), np.float32)
    done = 0
    for group, positions, pooled in read_states_under(runtime, windows.tokens, adapters, pool):
        for number, (rows, scores) in zip(groups[group], pooled, strict=True):
            outputs[number][positions] = rows
            relevance[number, positions] = scores
        done += len(positions)
        on_progress(done / (len(groups) * count))
    return [windows.mean(*pair) for pair in zip(outputs, relevance, strict=True)]
