"""A fitted classification task: all that prediction needs, and nothing of the generator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.loading import load_encoder
from taskfit.data.results import Answer
from taskfit.runtimes.names import RuntimeName
from taskfit.runtimes.runtime import embed_under, open_runtime
from taskfit.tasks.cut_texts import Limit, warn_of_cut_texts
from taskfit.tasks.places import backbone_beside
from taskfit.tasks.record import TASKS, TaskRecord

_CHUNK = 2048
_HEAD, _ADAPTER = "head.weight", "adapter."


@dataclass(frozen=True, eq=False)
class FittedTask:
    """probabilities = softmax(weight @ the text's unit vector). weight: [classes, features].

    `copy`: the folder of a backbone that came with the task.
    """

    record: TaskRecord
    adapter: Adapter | None
    weight: Tensor
    device: str | None
    runtime: RuntimeName = "torch"
    copy: Path | None = None

    @classmethod
    def restored(
        cls,
        folder: Path,
        record: TaskRecord,
        tensors: Mapping[str, Tensor],
        device: str | None,
        runtime: RuntimeName,
    ) -> Self:
        copy = backbone_beside(folder, record.backbone)
        encoder = load_encoder(record.backbone, device, copy)
        spec = record.adapter
        adapter = None if spec is None else encoder.neutral_adapter(spec, seed=0)
        expected = _tensors(adapter, torch.zeros(len(record.classes), encoder.features))
        TASKS.check_tensors(folder, tensors, expected)
        if adapter is not None:
            stored = {name: tensors[_ADAPTER + name] for name in adapter.tensors}
            adapter = adapter.replace(stored).to(encoder.device)
        return cls(record, adapter, tensors[_HEAD].to(encoder.device), device, runtime, copy)

    def save(self, folder: Path) -> None:
        TASKS.check_output(folder)
        TASKS.save(folder, self.record, _tensors(self.adapter, self.weight))

    @cached_property
    def encoder(self) -> Encoder:
        return load_encoder(self.record.backbone, self.device, self.copy)

    @property
    def limit(self) -> Limit:
        return self.record.max_length, self.encoder.longest

    def head(self, vectors: Tensor) -> Tensor:
        """Unit vectors [texts, features] -> probabilities [texts, classes], float64 on the CPU."""
        return (vectors.to(self.weight.device) @ self.weight.T).cpu().double().softmax(1)

    def probabilities(
        self, texts: Sequence[str], on_progress: Callable[[float], object] = lambda share: None
    ) -> Tensor:
        """[texts, classes]. An empty text gets equal probabilities."""
        (probabilities,), cut = classify([self], texts, on_progress)
        warn_of_cut_texts(cut, self.limit)
        return probabilities

    def answers(
        self, texts: Sequence[str], on_progress: Callable[[float], object] = lambda share: None
    ) -> list[list[Answer]]:
        """For each text, one answer: its best label."""
        return [[answer] for answer in self.best(self.probabilities(texts, on_progress))]

    def best(self, probabilities: Tensor) -> list[Answer]:
        """probabilities: [texts, classes]."""
        confidences, numbers = probabilities.max(dim=1)
        labels = (self.record.classes[number].label for number in numbers.tolist())
        return list(zip(labels, confidences.tolist(), strict=True))

    def __getstate__(self) -> dict[str, Any]:
        # joblib copies estimators between processes; each process loads the backbone for itself.
        return {name: value for name, value in self.__dict__.items() if name != "encoder"}


@torch.no_grad()
def classify(
    tasks: Sequence[FittedTask],
    texts: Sequence[str],
    on_progress: Callable[[float], object] = lambda share: None,
) -> tuple[list[Tensor], int]:
    """Each task's probabilities [texts, classes], and the number of texts that were cut.

    The tasks have one encoder, runtime and `max_length`.
    """
    encoder, length = tasks[0].encoder, tasks[0].record.max_length
    layers = max((task.record.adapter or AdapterSpec()).layers for task in tasks)
    runtime = open_runtime(tasks[0].runtime, encoder, layers)
    # By length already here, so that a chunk's batches need little padding.
    distinct = sorted((text for text in dict.fromkeys(texts) if text.strip()), key=len)
    blank = torch.zeros(1, encoder.features)
    tables = [task.head(blank).repeat(len(distinct) + 1, 1) for task in tasks]
    cut = done = 0
    work = len(tasks) * sum(map(len, distinct))
    for start in range(0, len(distinct), _CHUNK):
        tokens = encoder.tokenize(distinct[start : start + _CHUNK], length)
        cut += sum(len(row) == length for row in tokens)
        for n, positions, vectors in embed_under(runtime, tokens, [t.adapter for t in tasks]):
            tables[n][start + torch.tensor(positions)] = tasks[n].head(vectors)
            done += sum(len(distinct[start + position]) for position in positions)
            on_progress(done / work)
    rows = {text: row for row, text in enumerate(distinct)}
    order = torch.tensor([rows.get(text, -1) for text in texts], dtype=torch.long)
    return [table[order] for table in tables], cut


def _tensors(adapter: Adapter | None, weight: Tensor) -> dict[str, Tensor]:
    adapted = {} if adapter is None else adapter.tensors
    return {_HEAD: weight, **{_ADAPTER + name: value for name, value in adapted.items()}}
