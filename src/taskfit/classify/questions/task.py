"""A fitted question: the shared adapter, and the pooling and head that were generated for it."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, final

import numpy as np

from taskfit.arrays import Array
from taskfit.backbones.tokenizing import Windows
from taskfit.classify.base import BaseClassifierTask
from taskfit.classify.questions.spec import QuestionSpec
from taskfit.generators.question_schema import pooling_shapes
from taskfit.runtimes.base import PaddedRows, read_states_under
from taskfit.runtimes.needs import MASK, STATES, WIDTH, Needs, Network, Sizes
from taskfit.runtimes.select import RuntimeName
from taskfit.tasks.base import OnProgress, ignore_progress
from taskfit.tasks.encoder_task import open_runtime, read_adapter
from taskfit.tasks.locate import EXAMPLES, SavedTask

_WEIGHT = "head.weight"
_BIAS = "head.bias"
_POOLING_PREFIX = "pooling."
_CERTAIN = 10.0
"""A logit that leaves no doubt."""


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class QuestionTask(BaseClassifierTask):
    """A text's logits are `weight @ pooling(token states) + bias`.

    Its windows count by their relevance: a plain mean would drown the one sentence of a long text
    that answers the question. The adapter is shared by all questions of one generator.

    Attributes:
        pooling: The tensors of the question's `Pooling`, by name.
        weight: The head, [classes, hidden + 2 x width].
        bias: [classes].
    """

    spec: QuestionSpec
    pooling: Mapping[str, Array]
    bias: Array

    @classmethod
    def restore(
        cls, saved: SavedTask[QuestionSpec], device: str | None, runtime: RuntimeName
    ) -> Self:
        spec = saved.spec
        task = cls(
            spec=spec,
            adapter=read_adapter(saved),
            pooling=saved.tensors_under(_POOLING_PREFIX),
            weight=saved.tensors.get(_WEIGHT, np.empty(0)),
            bias=saved.tensors.get(_BIAS, np.empty(0)),
            examples=saved.tensors.get(EXAMPLES),
            device=device,
            runtime=runtime,
            bundled_backbone=saved.find_bundled_backbone(),
        )
        shapes = task.adapter_shapes()
        shapes[_WEIGHT] = (len(spec.classes), task.feature_count)
        shapes[_BIAS] = (len(spec.classes),)
        if task.examples is not None:
            shapes[EXAMPLES] = (task.examples.size,)
        for name, shape in pooling_shapes(task.outline.width, spec.hidden, spec.probes).items():
            shapes[_POOLING_PREFIX + name] = shape
        saved.check_tensors(shapes)
        return task

    def tensors(self) -> dict[str, Array]:
        tensors = {_WEIGHT: self.weight, _BIAS: self.bias, **self.adapter_tensors()}
        for name, array in self.pooling.items():
            tensors[_POOLING_PREFIX + name] = array
        return tensors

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
            builder="taskfit.classify.questions.network:build_network",
            inputs=tuple(inputs.items()),
            integers=(MASK,),
            outputs=("features", "relevance"),
        )

    @property
    def needs(self) -> Needs:
        return replace(super().needs, networks=frozenset({self.network}))

    @cached_property
    def adapter_digest(self) -> str:
        """Equal for tasks that have the same adapter, and so the same token states."""
        digest = hashlib.sha256()
        for name, array in sorted(self.adapter_tensors().items()):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()

    def empty_logits(self) -> Array:
        """Return logits that choose no label, or `other`, or else favour none."""
        logits = np.zeros((1, len(self.spec.classes)), np.float32)
        if self.spec.multi_label:
            logits -= _CERTAIN
        elif self.spec.other_number is not None:
            logits[0, self.spec.other_number] = _CERTAIN
        return logits

    @classmethod
    def compute_logits(
        cls, tasks: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Array]:
        """Return each task's logits. All the layers run once for the questions of one generator."""
        return _pool_windows(tasks, windows, on_progress, with_head=True)

    def features(self, windows: Windows) -> Array:
        """Return what the head reads of each text: [texts, features]."""
        return _pool_windows([self], windows, ignore_progress, with_head=False)[0]

    def embed(self, texts: Sequence[str]) -> Array:
        """Return the states that the question attends to, and the mean ones: [texts, 2 x width]."""
        return self.features(self.tokenizer(self.preprocess(texts)))[:, self.spec.hidden :]


def _pool_windows(
    tasks: Sequence[QuestionTask], windows: Windows, on_progress: OnProgress, *, with_head: bool
) -> list[Array]:
    """Return for each task its head's logits or, without the head, the features: [texts, any]."""
    members: dict[str, list[int]] = defaultdict(list)
    for number, task in enumerate(tasks):
        members[task.adapter_digest].append(number)
    groups = list(members.values())
    adapters = [tasks[group[0]].adapter for group in groups]
    runtime = open_runtime(tasks, windows.token_count)
    poolings = [runtime.network(task.network) for task in tasks]

    def pool(group: int, batch: PaddedRows, states: Array) -> list[tuple[Array, Array]]:
        pooled = []
        for number in groups[group]:
            task = tasks[number]
            features, scores = poolings[number]({STATES: states, MASK: batch.mask, **task.pooling})
            pooled.append((features @ task.weight.T + task.bias if with_head else features, scores))
        return pooled

    count = len(windows.tokens)
    outputs = []
    for task in tasks:
        columns = len(task.bias) if with_head else task.feature_count
        outputs.append(np.empty((count, columns), np.float32))
    relevance = np.empty((len(tasks), count), np.float32)
    done = 0
    for group, positions, pooled in read_states_under(runtime, windows.tokens, adapters, pool):
        for number, (rows, scores) in zip(groups[group], pooled, strict=True):
            outputs[number][positions] = rows
            relevance[number, positions] = scores
        done += len(positions)
        on_progress(done / (len(groups) * count))
    return [windows.mean(*pair) for pair in zip(outputs, relevance, strict=True)]
