"""A fitted classification task: all that prediction needs, and nothing of the generator."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.loading import load_encoder
from taskfit.data.results import Answer
from taskfit.tasks.record import TASKS, TaskRecord

log = logging.getLogger(__name__)

_CHUNK = 1024
_HEAD, _ADAPTER = "head.weight", "adapter."


@dataclass(frozen=True, eq=False)
class FittedTask:
    """probabilities = softmax(weight @ the text's unit vector). weight: [classes, features]."""

    record: TaskRecord
    adapter: Adapter | None
    weight: Tensor
    device: str | None

    @classmethod
    def restored(
        cls, folder: Path, record: TaskRecord, tensors: Mapping[str, Tensor], device: str | None
    ) -> Self:
        encoder = load_encoder(record.backbone, device)
        spec = record.adapter
        adapter = None if spec is None else encoder.neutral_adapter(spec, seed=0)
        expected = _tensors(adapter, torch.zeros(len(record.classes), encoder.features))
        TASKS.check_tensors(folder, tensors, expected)
        if adapter is not None:
            stored = {name: tensors[_ADAPTER + name] for name in adapter.tensors}
            adapter = adapter.replace(stored).to(encoder.device)
        return cls(record, adapter, tensors[_HEAD].to(encoder.device), device)

    def save(self, folder: Path) -> None:
        TASKS.check_output(folder)
        TASKS.save(folder, self.record, _tensors(self.adapter, self.weight))

    @cached_property
    def encoder(self) -> Encoder:
        return load_encoder(self.record.backbone, self.device)

    @torch.no_grad()
    def probabilities(
        self, texts: Sequence[str], on_progress: Callable[[float], object] = lambda share: None
    ) -> Tensor:
        """[texts, classes], in float64 on the CPU. An empty text gets equal probabilities."""
        distinct = [text for text in dict.fromkeys(texts) if text.strip()]
        logits = torch.zeros(len(distinct) + 1, len(self.weight), dtype=torch.float64)
        cut = 0
        for start in range(0, len(distinct), _CHUNK):
            tokens = self.encoder.tokenize(distinct[start : start + _CHUNK], self.record.max_length)
            cut += sum(len(row) == self.record.max_length for row in tokens)
            vectors = self.encoder.embed(tokens, self.adapter)
            logits[start : start + len(tokens)] = (vectors @ self.weight.T).cpu()
            on_progress((start + len(tokens)) / len(distinct))
        warn_of_cut_texts(cut, self.record.max_length, self.encoder)
        rows = {text: row for row, text in enumerate(distinct)}
        return logits.softmax(1)[torch.tensor([rows.get(t, -1) for t in texts], dtype=torch.long)]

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


def warn_of_cut_texts(count: int, max_length: int, encoder: Encoder) -> None:
    if count:
        more = f" Fit with a max_length of up to {encoder.longest} to read more."
        message = "Only the first %d tokens of a text are read, and %d of the texts reach that.%s"
        log.warning(message, max_length, count, more if max_length < encoder.longest else "")


def _tensors(adapter: Adapter | None, weight: Tensor) -> dict[str, Tensor]:
    adapted = {} if adapter is None else adapter.tensors
    return {_HEAD: weight, **{_ADAPTER + name: value for name, value in adapted.items()}}
