"""A fitted classification task: all that prediction needs, and nothing of the generator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.loading import load_encoder
from taskfit.backbones.tokenizing import WindowTokenizer
from taskfit.classify.calibrate import with_floor
from taskfit.classify.digests import digests
from taskfit.runtimes.base import embed_under
from taskfit.runtimes.select import RuntimeName, open_runtime
from taskfit.tasks.cut_texts import Limit, warn_of_cut_texts
from taskfit.tasks.language import warn_of_language
from taskfit.tasks.locate import backbone_beside
from taskfit.tasks.schema import TASKS, ClassifierSpec
from taskfit.text.cleaning import cleaned
from taskfit.text.labels import LabelSet
from taskfit.text.predictions import Answer

_CHUNK = 2048
_HEAD, _FLOOR, _EXAMPLES, _ADAPTER = "head.weight", "head.floor", "examples", "adapter."


@dataclass(frozen=True, eq=False)
class ClassifierTask:
    """logits = weight @ the text's unit vector, then `with_floor`. weight: [classes, features].

    `copy`: the folder of a backbone that came with the task. `examples`: their `digests`.
    """

    record: ClassifierSpec
    adapter: Adapter | None
    weight: Tensor
    device: str | None
    runtime: RuntimeName = "torch"
    copy: Path | None = None
    floor: Tensor | None = None
    examples: Tensor | None = None

    @classmethod
    def restored(
        cls,
        folder: Path,
        record: ClassifierSpec,
        tensors: Mapping[str, Tensor],
        device: str | None,
        runtime: RuntimeName,
    ) -> Self:
        copy = backbone_beside(folder, record.backbone)
        encoder = load_encoder(record.backbone, device, copy)
        spec = record.adapter
        adapter = None if spec is None else encoder.neutral_adapter(spec, seed=0)
        classes, examples = len(record.classes), tensors.get(_EXAMPLES)
        floors = classes if record.multi_label else int(record.other is not None)
        expected = _tensors(
            adapter,
            torch.zeros(classes, encoder.features),
            torch.zeros(floors) if floors else None,
            None if examples is None else examples.flatten().long(),
        )
        TASKS.check_tensors(folder, tensors, expected)
        if adapter is not None:
            stored = {name: tensors[_ADAPTER + name] for name in adapter.tensors}
            adapter = adapter.replace(stored).to(encoder.device)
        floor = tensors[_FLOOR].to(encoder.device) if floors else None
        weight = tensors[_HEAD].to(encoder.device)
        return cls(record, adapter, weight, device, runtime, copy, floor, examples)

    def save(self, folder: Path) -> None:
        TASKS.check_output(folder)
        tensors = _tensors(self.adapter, self.weight, self.floor, self.examples)
        TASKS.save(folder, self.record, tensors)

    @cached_property
    def encoder(self) -> Encoder:
        return load_encoder(self.record.backbone, self.device, self.copy)

    @property
    def reader(self) -> WindowTokenizer:
        return WindowTokenizer(self.encoder, self.record.max_length, self.record.windows)

    @property
    def limit(self) -> Limit:
        return self.reader.reach, self.encoder.longest

    def readable(self, texts: Sequence[str]) -> list[str]:
        """What the model reads. It warns, once, of texts in another language."""
        texts = list(map(cleaned, texts)) if self.record.clean else list(texts)
        if not vars(self).get("_language_known"):
            vars(self)["_language_known"] = warn_of_language(self.encoder, texts)
        return texts

    def fitted_on(self, texts: Sequence[str]) -> list[bool]:
        if self.examples is None:
            return [False] * len(texts)
        found: list[bool] = torch.isin(digests(texts), self.examples).tolist()
        return found

    def floored(self, scores: Tensor) -> Tensor:
        return with_floor(scores, self.floor, self.record.other_number)

    def logits(self, vectors: Tensor) -> Tensor:
        """Unit vectors [windows, features] -> [windows, classes]. A text's are their mean."""
        return self.floored(vectors.to(self.weight.device) @ self.weight.T)

    def activated(self, logits: Tensor) -> Tensor:
        """Probabilities [texts, classes], float64 on the CPU."""
        logits = logits.cpu().double()
        return logits.sigmoid() if self.record.multi_label else logits.softmax(1)

    def head(self, vectors: Tensor) -> Tensor:
        """Vectors [texts, features] -> probabilities [texts, classes]."""
        return self.activated(self.logits(vectors))

    def probabilities(
        self, texts: Sequence[str], on_progress: Callable[[float], object] = lambda share: None
    ) -> Tensor:
        """[texts, classes]. An empty text is a vector of zeros, which favours no label."""
        (probabilities,), cut = classify([self], texts, on_progress)
        warn_of_cut_texts(cut, self.limit)
        return probabilities

    def answers(
        self, texts: Sequence[str], on_progress: Callable[[float], object] = lambda share: None
    ) -> list[list[Answer]]:
        """For each text, one answer."""
        return [[answer] for answer in self.best(self.probabilities(texts, on_progress))]

    def best(self, probabilities: Tensor) -> list[Answer]:
        """probabilities: [texts, classes]. A set of labels is as sure as its least sure choice."""
        record, labels = self.record, self.record.labels
        if record.multi_label:
            sure = torch.where(probabilities >= record.threshold, probabilities, 1 - probabilities)
            return list(zip(self.label_sets(probabilities), sure.amin(1).tolist(), strict=True))
        confidences, numbers = probabilities.max(dim=1)
        pairs = zip(numbers.tolist(), confidences.tolist(), strict=True)
        return [(labels[n] if c >= (record.abstain_below or 0) else None, c) for n, c in pairs]

    def label_sets(self, probabilities: Tensor) -> list[LabelSet]:
        labels, rows = self.record.labels, (probabilities >= self.record.threshold).tolist()
        return [LabelSet.of(compress(labels, row), self.record.separator) for row in rows]

    def __getstate__(self) -> dict[str, Any]:
        # joblib copies estimators between processes; each process loads the backbone for itself.
        return {name: value for name, value in self.__dict__.items() if name != "encoder"}


@torch.no_grad()
def classify(
    tasks: Sequence[ClassifierTask],
    texts: Sequence[str],
    on_progress: Callable[[float], object] = lambda share: None,
) -> tuple[list[Tensor], int]:
    """Each task's probabilities [texts, classes], and the number of texts that were cut.

    The tasks have one runtime, and read alike.
    """
    reader, texts = tasks[0].reader, tasks[0].readable(texts)
    layers = max((task.record.adapter or AdapterSpec()).layers for task in tasks)
    runtime = open_runtime(tasks[0].runtime, reader.encoder, layers)
    # By length already here, so that a chunk's batches need little padding.
    distinct = sorted((text for text in dict.fromkeys(texts) if text.strip()), key=len)
    tables = [torch.zeros(len(distinct), len(task.weight)) for task in tasks]
    cut, done, work = 0, 0, len(tasks) * sum(map(len, distinct))
    for start in range(0, len(distinct), _CHUNK):
        read = reader(chunk := distinct[start : start + _CHUNK])
        cut += read.cut
        logits = [torch.empty(len(read.tokens), len(task.weight)) for task in tasks]
        own_work, windows = len(tasks) * sum(map(len, chunk)), 0
        for n, positions, vectors in embed_under(runtime, read.tokens, [t.adapter for t in tasks]):
            logits[n][positions] = tasks[n].logits(vectors).cpu()
            windows += len(positions)
            on_progress((done + own_work * windows / len(tasks) / len(read.tokens)) / work)
        done += own_work
        for table, rows in zip(tables, logits, strict=True):
            table[start : start + _CHUNK] = read.mean(rows)
    places = {text: row for row, text in enumerate(distinct)}
    order = torch.tensor([places.get(text, -1) for text in texts], dtype=torch.long)
    blank = torch.zeros(1, reader.encoder.features)
    pairs = zip(tasks, tables, strict=True)
    return [t.activated(torch.cat([own, t.logits(blank).cpu()]))[order] for t, own in pairs], cut


def _tensors(
    adapter: Adapter | None, weight: Tensor, floor: Tensor | None, examples: Tensor | None
) -> dict[str, Tensor]:
    adapted = {} if adapter is None else adapter.tensors
    named = {_HEAD: weight, _FLOOR: floor, _EXAMPLES: examples}
    named |= {_ADAPTER + name: value for name, value in adapted.items()}
    return {name: value for name, value in named.items() if value is not None}
