"""A fitted extraction task: all that prediction needs, and nothing of the generator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypedDict

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.loading import load_text_to_text
from taskfit.backbones.seq2seq import TextToText
from taskfit.extract.generative.decoding import Decoding, Guide, Passage
from taskfit.tasks.locate import backbone_beside
from taskfit.tasks.schema import TASKS, ExtractorSpec
from taskfit.text.predictions import Answer
from taskfit.text.windows import windows

_CHUNK = 512


class Details(TypedDict):
    """`text[start:end]` is the value. Both are None for an absent or a freely written one."""

    value: str | None
    confidence: float
    start: int | None
    end: int | None


@dataclass(frozen=True)
class Window:
    """A part of the text at position `owner`, from its character `start`."""

    owner: int
    start: int
    text: str


def windows_of(backbone: TextToText, texts: Sequence[str], size: int) -> list[Window]:
    return [
        Window(owner, start, text[start:end])
        for owner, (text, pieces) in enumerate(zip(texts, backbone.pieces(texts), strict=True))
        for start, end in windows(text, pieces.offsets, size)
    ]


@dataclass(frozen=True, eq=False)
class ExtractorTask:
    """`adapters`: one for each of the record's fields.

    `copy`: the folder of a backbone that came with the task.
    """

    record: ExtractorSpec
    adapters: Sequence[Adapter | None]
    device: str | None
    copy: Path | None = None

    @classmethod
    def restored(
        cls,
        folder: Path,
        record: ExtractorSpec,
        tensors: Mapping[str, Tensor],
        device: str | None,
    ) -> Self:
        copy = backbone_beside(folder, record.backbone)
        backbone = load_text_to_text(record.backbone, device, copy)
        if record.adapter is None:
            TASKS.check_tensors(folder, tensors, {})
            return cls(record, [None] * len(record.fields), device, copy)
        neutral = backbone.neutral_adapter(record.adapter, torch.Generator())
        keys = [
            {name: _stored_as(field, name, tensors) for name in neutral.tensors}
            for field in range(len(record.fields))
        ]
        expected = {key: neutral.tensors[name] for names in keys for name, key in names.items()}
        TASKS.check_tensors(folder, tensors, expected)
        moved = {key: value.to(backbone.device) for key, value in tensors.items()}
        adapters = [neutral.replace({n: moved[key] for n, key in names.items()}) for names in keys]
        return cls(record, adapters, device, copy)

    def save(self, folder: Path) -> None:
        TASKS.check_output(folder)
        TASKS.save(folder, self.record, _without_repeats([a for a in self.adapters if a]))

    @cached_property
    def backbone(self) -> TextToText:
        return load_text_to_text(self.record.backbone, self.device, self.copy)

    def details(
        self, texts: Sequence[str], on_progress: Callable[[float], object] = lambda share: None
    ) -> list[dict[str, Details]]:
        """By text, then by field. Of a long text's windows, the most confident value wins."""
        distinct = [text for text in dict.fromkeys(texts) if text.strip()]
        found: dict[str, dict[str, Details]] = {text: {} for text in distinct}
        for first in range(0, len(distinct), _CHUNK):
            chunk = distinct[first : first + _CHUNK]
            parts = windows_of(self.backbone, chunk, self.record.max_length)
            for start in range(0, len(parts), _CHUNK):
                some = parts[start : start + _CHUNK]
                pieces = zip(some, self.backbone.pieces([part.text for part in some]), strict=True)
                passages = [Passage(part.text, split, self.backbone) for part, split in pieces]
                for number, field in enumerate(self.record.fields):
                    for part, new in zip(some, self._read(number, some, passages), strict=True):
                        row = found[chunk[part.owner]]
                        row[field.name] = max(row.get(field.name, new), new, key=_preference)
                    done = start + len(some) * (number + 1) / len(self.record.fields)
                    on_progress((first + len(chunk) * done / len(parts)) / len(distinct))
        empty = {field.name: _absent(1.0) for field in self.record.fields}
        return [{name: d.copy() for name, d in found.get(text, empty).items()} for text in texts]

    def answers(
        self, texts: Sequence[str], on_progress: Callable[[float], object] = lambda share: None
    ) -> list[list[Answer]]:
        """For each text, an answer for each field."""
        rows = self.details(texts, on_progress)
        return [[(found["value"], found["confidence"]) for found in row.values()] for row in rows]

    def _read(self, field: int, parts: Sequence[Window], passages: list[Passage]) -> list[Details]:
        backbone, prompt = self.backbone, self.record.prompt
        absent = backbone.pieces([prompt.absent])[0].ids
        rows = [Decoding(p, absent, backbone.end, self.record.free_text) for p in passages]
        prompts = [prompt.of(self.record.fields[field].description, part.text) for part in parts]
        written = backbone.generate(
            backbone.tokenize(prompts, backbone.longest),
            self.adapters[field],
            prompt.max_answer,
            guide=lambda batch: Guide([rows[position] for position in batch]),
        )
        details = []
        for part, row, text in zip(parts, rows, written, strict=True):
            reading = row.result()
            entry = _absent(reading.confidence)
            if reading.span is not None:
                start, end = reading.span
                entry["value"] = part.text[start:end]
                entry["start"], entry["end"] = part.start + start, part.start + end
            elif not reading.absent:
                entry["value"] = text or None
            details.append(entry)
        return details

    def __getstate__(self) -> dict[str, Any]:
        # joblib copies estimators between processes; each process loads the backbone for itself.
        return {name: value for name, value in self.__dict__.items() if name != "backbone"}


def _absent(confidence: float) -> Details:
    return Details(value=None, confidence=confidence, start=None, end=None)


def _preference(details: Details) -> float:
    """Any value beats none; a text is only as surely without one as its least sure window."""
    return details["confidence"] + 1 if details["value"] is not None else -details["confidence"]


def _stored_as(field: int, name: str, tensors: Mapping[str, Tensor]) -> str:
    return f"{field}.{name}" if f"{field}.{name}" in tensors else f"all.{name}"


def _without_repeats(adapters: Sequence[Adapter]) -> dict[str, Tensor]:
    """The commonest version of a tensor as `all.NAME`, and any other as `FIELD.NAME`."""
    stored: dict[str, Tensor] = {}
    for name in adapters[0].tensors if adapters else ():
        values = [adapter.tensors[name] for adapter in adapters]
        common = max(values, key=lambda value: sum(torch.equal(value, other) for other in values))
        own = {f"{n}.{name}": v for n, v in enumerate(values) if not torch.equal(v, common)}
        # Copies, because safetensors refuses views of one decoder's output.
        stored |= {key: value.clone() for key, value in {f"all.{name}": common, **own}.items()}
    return stored
