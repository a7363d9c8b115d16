"""A text-to-text model: one adapter for each field, and one pass for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, final

import torch

from taskfit.adapters.adapter import Adapter
from taskfit.arrays import Array, Shape, to_array
from taskfit.backbones.loading import load_text_to_text
from taskfit.backbones.seq2seq import TextToText
from taskfit.model.free_text.decoding import Decoded, Decoding, Guide, Passage
from taskfit.model.heads.base import Head, Rows
from taskfit.model.heads.specs import WritingSpec
from taskfit.model.outputs.fields import FieldOutput
from taskfit.model.progress import OnProgress, ignore_progress
from taskfit.model.reading import UniqueTexts
from taskfit.text.predictions import Prediction
from taskfit.text.windows import windows

_CHUNK_SIZE = 512
_CHUNK_CHARACTERS = 200_000
"""The windows, and the characters of texts, whose tokens are held at a time."""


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
class WritingHead(Head[WritingSpec, FieldOutput]):
    """Asks a text-to-text model for each field in each window, and keeps the best answer.

    Its weights are the fields' adapters, as `pack_adapters` names them.
    """

    suggestion_candidates: ClassVar[int] = 40

    def shapes(self) -> dict[str, Shape]:
        neutral, fields = self._neutral, range(len(self.outputs))
        tensors = {} if neutral is None else neutral.tensors
        return {self._key(n, name): tuple(tensors[name].shape) for n in fields for name in tensors}

    @cached_property
    def adapters(self) -> Sequence[Adapter | None]:
        """One for each field; None for the frozen control."""
        neutral, device = self._neutral, self.backbone.device
        tensors = {key: torch.tensor(array, device=device) for key, array in self.weights.items()}
        return [
            neutral and neutral.replace({k: tensors[self._key(field, k)] for k in neutral.tensors})
            for field in range(len(self.outputs))
        ]

    @cached_property
    def _neutral(self) -> Adapter | None:
        spec, backbone = self.spec.adapter, self.backbone
        return None if spec is None else backbone.neutral_adapter(spec, torch.Generator())

    def _key(self, field: int, name: str) -> str:
        return f"{field}.{name}" if f"{field}.{name}" in self.weights else f"all.{name}"

    @cached_property
    def backbone(self) -> TextToText:
        return load_text_to_text(self.spec.backbone, self.device, self.bundled_backbone)

    def predict(self, texts: Sequence[str], on_progress: OnProgress = ignore_progress) -> Rows:
        nothing = [Prediction(None, 1.0)] * len(self.outputs)
        unique = UniqueTexts(texts)
        return unique.map(self._predict_chunk, on_progress, empty=nothing, most=_CHUNK_CHARACTERS)

    def _predict_chunk(self, texts: list[str], on_progress: OnProgress) -> list[list[Prediction]]:
        """Return each text's best prediction for each field, over the text's windows."""
        all_windows = split_into_windows(self.backbone, texts, self.spec.max_length)
        field_count = len(self.outputs)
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
        description = self.outputs[field].description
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


def pack_adapters(adapters: Sequence[Adapter]) -> dict[str, Array]:
    """Return a tensor's commonest version as `all.NAME`, and any other as `FIELD.NAME`."""
    tensors = {}
    for name in adapters[0].tensors if adapters else ():
        versions = [adapter.tensors[name] for adapter in adapters]
        commonest = max(versions, key=lambda one: sum(torch.equal(one, v) for v in versions))
        tensors[f"all.{name}"] = to_array(commonest)
        for field, version in enumerate(versions):
            if not torch.equal(version, commonest):
                tensors[f"{field}.{name}"] = to_array(version)
    return tensors
