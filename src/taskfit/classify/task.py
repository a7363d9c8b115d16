"""A fitted classifier: an adapter, and a linear head over each window's pooled vector."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self, final

import torch
from torch import Tensor
from torch.nn.functional import normalize

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.loading import load_encoder
from taskfit.backbones.tokenizing import Windows
from taskfit.classify.base import BaseClassifierTask
from taskfit.classify.calibrate import with_floor
from taskfit.classify.predict import ScoredTexts, UniqueTexts
from taskfit.classify.spec import ClassifierSpec
from taskfit.runtimes.base import embed_under
from taskfit.runtimes.select import RuntimeName, open_runtime
from taskfit.tasks.base import OnProgress
from taskfit.tasks.locate import SavedTask
from taskfit.text.labels import Label
from taskfit.text.predictions import Prediction

_WEIGHT = "head.weight"
_FLOOR = "head.floor"
_EXAMPLES = "examples"
_ADAPTER_PREFIX = "adapter."


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class ClassifierTask(BaseClassifierTask):
    """A window's logits are `with_floor(weight @ vector)`, and a text's are their mean.

    Attributes:
        adapter: None for the frozen control.
        weight: The head, [classes, features].
        floor: [1] in a task with `other`, [classes] in a multi-label task, else None.
    """

    adapter: Adapter | None
    weight: Tensor
    floor: Tensor | None = None

    @classmethod
    def restore(
        cls, saved: SavedTask[ClassifierSpec], device: str | None, runtime: RuntimeName
    ) -> Self:
        spec, tensors = saved.spec, saved.tensors
        bundled_backbone = saved.find_bundled_backbone()
        encoder = load_encoder(spec.backbone, device, bundled_backbone)
        adapter = None if spec.adapter is None else encoder.neutral_adapter(spec.adapter, seed=0)
        saved.check_tensors(_expected_tensors(saved, adapter, encoder.features))
        if adapter is not None:
            stored = {name: tensors[_ADAPTER_PREFIX + name] for name in adapter.tensors}
            adapter = adapter.replace(stored).to(encoder.device)
        return cls(
            spec=spec,
            adapter=adapter,
            weight=tensors[_WEIGHT].to(encoder.device),
            floor=tensors[_FLOOR].to(encoder.device) if _FLOOR in tensors else None,
            examples=tensors.get(_EXAMPLES),
            device=device,
            runtime=runtime,
            bundled_backbone=bundled_backbone,
        )

    def tensors(self) -> dict[str, Tensor]:
        tensors = {_WEIGHT: self.weight, **_adapter_tensors(self.adapter)}
        if self.floor is not None:
            tensors[_FLOOR] = self.floor
        if self.examples is not None:
            tensors[_EXAMPLES] = self.examples
        return tensors

    def apply_floor(self, logits: Tensor) -> Tensor:
        """Return the head's logits [any, classes] with the floor applied."""
        return with_floor(logits, self.floor, self.spec.other_number)

    def window_logits(self, vectors: Tensor) -> Tensor:
        """Return the logits [windows, classes] of unit vectors [windows, features], on the CPU."""
        return self.apply_floor(vectors.to(self.weight.device) @ self.weight.T).cpu()

    def empty_logits(self) -> Tensor:
        """Return the logits of a vector of zeros, which favours no label."""
        return self.window_logits(torch.zeros(1, self.encoder.features))

    @classmethod
    def compute_logits(
        cls, tasks: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Tensor]:
        """Return each task's logits. The frozen layers run once for all of the tasks."""
        layers = max((task.spec.adapter or AdapterSpec()).layers for task in tasks)
        runtime = open_runtime(tasks[0].runtime, tasks[0].encoder, layers)
        adapters = [task.adapter for task in tasks]
        logits = [torch.empty(len(windows.tokens), len(task.weight)) for task in tasks]
        done = 0
        for number, positions, vectors in embed_under(runtime, windows.tokens, adapters):
            logits[number][positions] = tasks[number].window_logits(vectors)
            done += len(positions)
            on_progress(done / (len(tasks) * len(windows.tokens)))
        return [windows.mean(task_logits) for task_logits in logits]

    @classmethod
    def predict_pairs(cls, pairs: Sequence[tuple[Self, str]]) -> list[list[Prediction]]:
        """Return each text's prediction. In torch, each row of a batch has its own adapter."""
        groups: dict[Hashable, dict[ClassifierTask, list[str]]] = defaultdict(dict)
        for task, text in pairs:
            key = (task.encoder, task.spec.adapter) if task.runtime == "torch" else task
            groups[key].setdefault(task, []).append(text)
        rows = {}
        for texts_by_task in groups.values():
            for task, scored in _score_in_one_batch(texts_by_task).items():
                rows[task] = iter(task.decide(scored))
        return [next(rows[task]) for task, _ in pairs]

    def find_similar_labels(self, most: int) -> list[tuple[Label, Label]]:
        """Return the pairs of labels whose rows of the head have the highest cosine."""
        is_known = self.weight.any(1)  # `other` may have neither a name nor examples.
        labels = list(compress(self.spec.labels, is_known))
        unit_rows = normalize(self.weight[is_known])
        firsts, seconds = torch.triu_indices(len(labels), len(labels), offset=1)
        cosines = (unit_rows @ unit_rows.T).cpu()[firsts, seconds]
        best = cosines.topk(min(len(labels) // 2, most)).indices
        return [(labels[firsts[pair]], labels[seconds[pair]]) for pair in best]

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> Tensor:
        """Return the mean of each text's window vectors under the adapter: [texts, features]."""
        windows = self.tokenizer(self.preprocess(texts))
        runtime = open_runtime(
            self.runtime, self.encoder, (self.spec.adapter or AdapterSpec()).layers
        )
        vectors = torch.empty(len(windows.tokens), self.encoder.features)
        for _, positions, batch in embed_under(runtime, windows.tokens, [self.adapter]):
            vectors[positions] = batch.cpu()
        return windows.mean(vectors)


@torch.no_grad()
def _score_in_one_batch(
    texts_by_task: Mapping[ClassifierTask, list[str]],
) -> dict[ClassifierTask, ScoredTexts]:
    """Score each task's own texts. Several tasks have one encoder and one shape of adapter."""
    if len(texts_by_task) == 1:
        return {task: task.score(texts) for task, texts in texts_by_task.items()}
    inputs = []
    tokens: list[Tensor] = []
    adapters: list[Adapter] = []
    for task, texts in texts_by_task.items():
        unique = UniqueTexts(task.preprocess(texts))
        windows = task.tokenizer(unique.texts)
        inputs.append((task, unique, windows))
        tokens.extend(windows.tokens)
        if task.adapter is not None:
            adapters.extend([task.adapter] * len(windows.tokens))

    encoder = next(iter(texts_by_task)).encoder
    sizes = [len(windows.tokens) for _, _, windows in inputs]
    vectors_by_task = encoder.embed(tokens, adapters or None).split(sizes)
    scored = {}
    for (task, unique, windows), vectors in zip(inputs, vectors_by_task, strict=True):
        logits = windows.mean(task.window_logits(vectors))
        scored[task] = task.expand_scores(unique, [logits], task.find_cut(unique.texts, windows))
    return scored


def _adapter_tensors(adapter: Adapter | None) -> dict[str, Tensor]:
    if adapter is None:
        return {}
    return {_ADAPTER_PREFIX + name: tensor for name, tensor in adapter.tensors.items()}


def _expected_tensors(
    saved: SavedTask[ClassifierSpec], neutral: Adapter | None, features: int
) -> dict[str, Tensor]:
    """Return tensors with the names, shapes and types that the saved ones must have."""
    classes = len(saved.spec.classes)
    expected = {_WEIGHT: torch.zeros(classes, features), **_adapter_tensors(neutral)}
    if saved.spec.multi_label:
        expected[_FLOOR] = torch.zeros(classes)
    elif saved.spec.other is not None:
        expected[_FLOOR] = torch.zeros(1)
    if _EXAMPLES in saved.tensors:
        expected[_EXAMPLES] = saved.tensors[_EXAMPLES].flatten().long()
    return expected
