"""A fitted question: the shared adapter, and the pooling and head that were generated for it."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, final

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.loading import load_encoder
from taskfit.backbones.tokenizing import Windows
from taskfit.classify.base import BaseClassifierTask
from taskfit.classify.questions.spec import QuestionSpec
from taskfit.generators.question_pooling import LinearHead, Pooling
from taskfit.runtimes.base import states_under
from taskfit.runtimes.select import RuntimeName, open_runtime
from taskfit.tasks.base import OnProgress, ignore_progress
from taskfit.tasks.locate import SavedTask

_WEIGHT = "head.weight"
_BIAS = "head.bias"
_EXAMPLES = "examples"
_ADAPTER_PREFIX = "adapter."
_POOLING_PREFIX = "pooling."
_CERTAIN = 10.0
"""A logit that leaves no doubt."""


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class QuestionTask(BaseClassifierTask):
    """A text's logits are `head(pooling(token states))`, over its windows by their relevance.

    Attributes:
        adapter: Shared by all questions of one generator. None for the frozen control.
    """

    spec: QuestionSpec
    adapter: Adapter | None
    pooling: Pooling
    head: LinearHead

    @classmethod
    def restore(
        cls, saved: SavedTask[QuestionSpec], device: str | None, runtime: RuntimeName
    ) -> Self:
        spec = saved.spec
        bundled_backbone = saved.find_bundled_backbone()
        encoder = load_encoder(spec.backbone, device, bundled_backbone)
        adapter = None if spec.adapter is None else encoder.neutral_adapter(spec.adapter, seed=0)
        pooling = Pooling.zeros(encoder.width, spec.hidden, spec.probes)
        classes = len(spec.classes)
        head = LinearHead(torch.zeros(classes, pooling.features), torch.zeros(classes))
        examples = saved.tensors.get(_EXAMPLES, torch.zeros(0)).flatten().long()
        saved.check_tensors(_name_tensors(adapter, pooling, head) | {_EXAMPLES: examples})

        tensors = {name: tensor.to(encoder.device) for name, tensor in saved.tensors.items()}
        if adapter is not None:
            adapter = adapter.replace({n: tensors[_ADAPTER_PREFIX + n] for n in adapter.tensors})
        return cls(
            spec=spec,
            adapter=adapter,
            pooling=Pooling(**{name: tensors[_POOLING_PREFIX + name] for name in pooling.tensors}),
            head=LinearHead(tensors[_WEIGHT], tensors[_BIAS]),
            examples=examples,
            device=device,
            runtime=runtime,
            bundled_backbone=bundled_backbone,
        )

    def tensors(self) -> dict[str, Tensor]:
        tensors = _name_tensors(self.adapter, self.pooling, self.head)
        if self.examples is not None:
            tensors[_EXAMPLES] = self.examples
        return tensors

    @cached_property
    def adapter_digest(self) -> str:
        """Equal for tasks that have the same adapter, and so the same token states."""
        digest = hashlib.sha256()
        if self.adapter is not None:
            for name, tensor in sorted(self.adapter.tensors.items()):
                digest.update(name.encode() + tensor.cpu().numpy().tobytes())
        return digest.hexdigest()

    def empty_logits(self) -> Tensor:
        """Return logits that choose no label, or `other`, or else favour none."""
        logits = torch.zeros(1, len(self.spec.classes))
        if self.spec.multi_label:
            return logits - _CERTAIN
        if self.spec.other_number is not None:
            logits[0, self.spec.other_number] = _CERTAIN
        return logits

    @classmethod
    def compute_logits(
        cls, tasks: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Tensor]:
        """Return each task's logits. All the layers run once for the questions of one generator."""
        heads = [task.head for task in tasks]
        return _pool_windows(tasks, heads, windows, on_progress)

    @torch.no_grad()
    def features(self, windows: Windows) -> Tensor:
        """Return what the head reads of each text: [texts, features], on the CPU."""
        return _pool_windows([self], [None], windows, ignore_progress)[0]

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Return the states that the question attends to, and the mean ones: [texts, 2 x width]."""
        return self.features(self.tokenizer(self.preprocess(texts)))[:, self.spec.hidden :]


def _pool_windows(
    tasks: Sequence[QuestionTask],
    heads: Sequence[LinearHead | None],
    windows: Windows,
    on_progress: OnProgress,
) -> list[Tensor]:
    """Return for each task its head's logits or, without a head, the features: [texts, any]."""
    members: dict[str, list[int]] = defaultdict(list)
    for number, task in enumerate(tasks):
        members[task.adapter_digest].append(number)
    groups = list(members.values())
    adapters = [tasks[group[0]].adapter for group in groups]
    layers = max((task.spec.adapter or AdapterSpec()).layers for task in tasks)
    encoder = tasks[0].encoder
    runtime = open_runtime(tasks[0].runtime, encoder, layers)

    count = len(windows.tokens)
    lengths = torch.tensor([len(row) for row in windows.tokens], device=encoder.device)
    outputs = []
    for task, head in zip(tasks, heads, strict=True):
        outputs.append(torch.empty(count, len(head.bias) if head else task.pooling.features))
    relevance = torch.empty(len(tasks), count)
    done = 0
    for group, positions, states in states_under(runtime, windows.tokens, adapters):
        states = states.to(encoder.device)
        mask = torch.arange(states.shape[1], device=encoder.device) < lengths[positions, None]
        for number in groups[group]:
            (features,), (scores,) = tasks[number].pooling(states, mask)
            head = heads[number]
            outputs[number][positions] = (head(features) if head else features).cpu()
            relevance[number, positions] = scores.cpu()
        done += len(positions)
        on_progress(done / (len(groups) * count))
    return [_join_windows(*pair, windows.owners) for pair in zip(outputs, relevance, strict=True)]


def _join_windows(rows: Tensor, relevance: Tensor, owners: Tensor) -> Tensor:
    """Return each text's mean of `rows` [windows, any], weighted by the softmax of `relevance`.

    A plain mean would drown the one sentence of a long text that answers the question.
    """
    texts = len(owners.unique_consecutive())
    highest = torch.full((texts,), -torch.inf).scatter_reduce(0, owners, relevance, "amax")
    weights = (relevance - highest[owners]).exp()[:, None]
    totals = torch.zeros(texts, rows.shape[1]).index_add(0, owners, weights * rows)
    return totals / torch.zeros(texts, 1).index_add(0, owners, weights)


def _name_tensors(adapter: Adapter | None, pooling: Pooling, head: LinearHead) -> dict[str, Tensor]:
    tensors = {_WEIGHT: head.weight, _BIAS: head.bias}
    for name, tensor in pooling.tensors.items():
        tensors[_POOLING_PREFIX + name] = tensor
    if adapter is not None:
        for name, tensor in adapter.tensors.items():
            tensors[_ADAPTER_PREFIX + name] = tensor
    return tensors
