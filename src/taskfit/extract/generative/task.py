"""A fitted generative extractor: one adapter for each field, and one pass for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, final

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.arrays import Array, to_array
from taskfit.backbones.loading import load_text_to_text
from taskfit.backbones.seq2seq import TextToText
from taskfit.extract.generative.decoding import Decoded, Decoding, Guide, Passage
from taskfit.extract.generative.spec import GenerativeSpec
from taskfit.runtimes.select import RuntimeName
from taskfit.tasks.base import OnProgress, Task, ignore_progress, part_of
from taskfit.tasks.locate import SavedTask
from taskfit.text.predictions import Prediction
from taskfit.text.windows import windows

_CHUNK_SIZE = 512
"""Texts, and then windows, whose tokens are held at a time."""


@dataclass(frozen=True)
class Window:
    """A part of the text at position `owner`, from its character `start`."""

    owner: int
    start: int
    text: str


def split_into_windows(backbone: TextToText, texts: Sequence[str], size: int) -> list[Window]:
    """Return the overlapping windows of all the texts, each of at most `size` tokens."""
    parts = []
    for owner, (text, pieces) in enumerate(zip(texts, backbone.pieces(texts), strict=True)):
        for start, end in windows(text, pieces.offsets, size):
            parts.append(Window(owner, start, text[start:end]))
    return parts


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class GenerativeTask(Task[GenerativeSpec]):
    """Asks a text-to-text model for each field in each window, and keeps the best answer.

    Attributes:
        adapters: One for each field; None for the frozen control.
    """

    suggestion_candidates: ClassVar[int] = 40

    adapters: Sequence[Adapter | None]

    @classmethod
    def restore(
        cls, saved: SavedTask[GenerativeSpec], device: str | None, runtime: RuntimeName
    ) -> Self:
        spec = saved.spec
        bundled_backbone = saved.find_bundled_backbone()
        backbone = load_text_to_text(spec.backbone, device, bundled_backbone)
        adapters: Sequence[Adapter | None] = [None] * len(spec.fields)
        if spec.adapter is None:
            saved.check_tensors({})
        else:
            neutral = backbone.neutral_adapter(spec.adapter, torch.Generator())
            adapters = _restore_adapters(saved, neutral, backbone.device)
        return cls(
            spec=spec,
            adapters=adapters,
            device=device,
            runtime=runtime,
            bundled_backbone=bundled_backbone,
        )

    def tensors(self) -> dict[str, Array]:
        """Return a tensor's commonest version as `all.NAME`, and any other as `FIELD.NAME`."""
        adapters = [adapter for adapter in self.adapters if adapter is not None]
        if not adapters:
            return {}
        tensors = {}
        for name in adapters[0].tensors:
            versions = [adapter.tensors[name] for adapter in adapters]
            commonest = _find_commonest(versions)
            tensors[f"all.{name}"] = to_array(commonest)
            for field, version in enumerate(versions):
                if not torch.equal(version, commonest):
                    tensors[f"{field}.{name}"] = to_array(version)
        return tensors

    @cached_property
    def backbone(self) -> TextToText:
        return load_text_to_text(self.spec.backbone, self.device, self.bundled_backbone)

    def predict(
        self, texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[list[Prediction]]:
        unique = [text for text in dict.fromkeys(texts) if text.strip()]
        rows: dict[str, list[Prediction]] = {}
        for start in range(0, len(unique), _CHUNK_SIZE):
            chunk = unique[start : start + _CHUNK_SIZE]
            progress = part_of(on_progress, start / len(unique), len(chunk) / len(unique))
            rows.update(zip(chunk, self._predict_chunk(chunk, progress), strict=True))
        empty_row = [Prediction(None, 1.0)] * len(self.spec.fields)
        return [list(rows.get(text, empty_row)) for text in texts]

    def _predict_chunk(self, texts: list[str], on_progress: OnProgress) -> list[list[Prediction]]:
        """Return each text's best prediction for each field, over the text's windows."""
        all_windows = split_into_windows(self.backbone, texts, self.spec.max_length)
        field_count = len(self.spec.fields)
        best: list[dict[int, Prediction]] = [{} for _ in texts]
        for start in range(0, len(all_windows), _CHUNK_SIZE):
            batch = all_windows[start : start + _CHUNK_SIZE]
            passages = self._to_passages(batch)
            for field in range(field_count):
                for window, decoded in zip(batch, self._decode(field, passages), strict=True):
                    new = self._to_prediction(decoded, window)
                    earlier = best[window.owner].get(field, new)
                    best[window.owner][field] = max(earlier, new, key=_preference)
                on_progress((start + len(batch) * (field + 1) / field_count) / len(all_windows))
        return [list(by_field.values()) for by_field in best]

    def _to_passages(self, batch: Sequence[Window]) -> list[Passage]:
        texts = [window.text for window in batch]
        pairs = zip(texts, self.backbone.pieces(texts), strict=True)
        return [Passage(text, pieces, self.backbone) for text, pieces in pairs]

    def _decode(self, field: int, passages: Sequence[Passage]) -> list[Decoded]:
        """Ask the model for one field in each passage."""
        backbone, prompt = self.backbone, self.spec.prompt
        description = self.spec.fields[field].description
        absent = backbone.pieces([prompt.absent])[0].ids
        prompts = []
        decodings = []
        for passage in passages:
            prompts.append(prompt.of(description, passage.text))
            decodings.append(Decoding(passage, absent, end=backbone.end, free=self.spec.free_text))
        answers = backbone.generate(
            backbone.tokenize(prompts, backbone.longest),
            self.adapters[field],
            prompt.max_answer,
            guide=lambda positions: Guide([decodings[position] for position in positions]),
        )
        return [row.result(answer) for row, answer in zip(decodings, answers, strict=True)]

    def _to_prediction(self, decoded: Decoded, window: Window) -> Prediction:
        span = None
        if decoded.span is not None:
            span = (window.start + decoded.span[0], window.start + decoded.span[1])
        warnings = []
        if decoded.cut:
            warnings.append(
                f"A value ends after {self.spec.prompt.max_answer} tokens, the most that this task "
                "writes, in {count} of the texts. Check whether it goes on."
            )
        if decoded.unreadable:
            warnings.append(
                f"{self.spec.backbone.name} cannot read the script of {{count}} of the texts, so "
                "their values and confidences mean little. Translate those texts."
            )
        return Prediction(decoded.value, decoded.confidence, span, warnings=tuple(warnings))


def _preference(prediction: Prediction) -> float:
    """Rank a text's windows: any value beats none, and absence is as sure as the least sure."""
    if prediction.value is None:
        return -prediction.confidence
    return 1 + prediction.confidence


def _find_commonest(tensors: Sequence[Tensor]) -> Tensor:
    return max(tensors, key=lambda tensor: sum(torch.equal(tensor, other) for other in tensors))


def _restore_adapters(
    saved: SavedTask[GenerativeSpec], neutral: Adapter, device: torch.device
) -> list[Adapter | None]:
    """Check the saved tensors against a neutral adapter, and return each field's adapter."""
    keys_by_field = []
    expected = {}
    for field in range(len(saved.spec.fields)):
        keys = {name: _saved_key(field, name, saved.tensors) for name in neutral.tensors}
        keys_by_field.append(keys)
        for name, key in keys.items():
            expected[key] = tuple(neutral.tensors[name].shape)
    saved.check_tensors(expected)

    tensors = {key: torch.tensor(array, device=device) for key, array in saved.tensors.items()}
    adapters: list[Adapter | None] = []
    for keys in keys_by_field:
        adapters.append(neutral.replace({name: tensors[key] for name, key in keys.items()}))
    return adapters


def _saved_key(field: int, name: str, tensors: Mapping[str, Array]) -> str:
    return f"{field}.{name}" if f"{field}.{name}" in tensors else f"all.{name}"
