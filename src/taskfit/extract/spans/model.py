"""Running the encoder and the tagger: on one batch for training, or on whole texts."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.encoder import Encoder
from taskfit.extract.spans.settings import TaggerShape
from taskfit.extract.spans.tagger import OUTPUTS, FieldAdapters, Tagger
from taskfit.extract.spans.tokens import Batch, Span, Tokens, make_batch, plan_windows
from taskfit.runtimes.base import Runtime, states_under
from taskfit.tasks.base import OnProgress, ignore_progress

_FIELDS_AT_ONCE = 16
"""Bounds the tagger's memory, and keeps its work in the CPU's cache."""


@dataclass(frozen=True)
class _Window:
    """Some tokens of the text at position `owner`. Its logits count for the tokens `decided`."""

    owner: int
    start: int
    decided: Span
    tokens: Tokens


@dataclass(frozen=True, eq=False)
class SpanModel:
    """All the weights that extract some fields, but the backbone's.

    Attributes:
        layers: The number of the encoder's top layers, below which the layout is added.
        adapter: What changes those layers, for every field alike.
        fields: Each field's own adapter and head, [fields].
    """

    layers: int
    adapter: Adapter | None
    tagger: Tagger
    fields: FieldAdapters

    @classmethod
    def make_blank(
        cls,
        encoder: Encoder,
        *,
        layers: int,
        adapter: AdapterSpec | None,
        shape: TaggerShape,
        fields: int,
        words: int,
    ) -> Self:
        """Return a model whose tensors have the right shapes, for saved ones to be checked by."""
        with torch.device("meta"):
            tagger = Tagger(encoder.width, shape)
        return cls(
            layers=layers,
            adapter=None if adapter is None else encoder.neutral_adapter(adapter, seed=0),
            tagger=tagger,
            fields=FieldAdapters.make_blank(fields, words, encoder.width, shape),
        )

    def tensors(self) -> dict[str, Tensor]:
        """Return every weight, by the name that it is saved under."""
        parts = {
            "adapter": {} if self.adapter is None else self.adapter.tensors,
            "tagger": self.tagger.state_dict(),
            "fields": self.fields.tensors,
        }
        tensors = {}
        for part, named in parts.items():
            for name, value in named.items():
                # A copy, because safetensors refuses views, as of an LSTM's weights on a GPU.
                tensors[f"{part}.{name}"] = value.clone()
        return tensors

    def with_tensors(self, tensors: Mapping[str, Tensor], device: torch.device) -> Self:
        """Return a model of this shape with the weights that `tensors` gave."""
        parts: dict[str, dict[str, Tensor]] = {"adapter": {}, "tagger": {}, "fields": {}}
        for key, value in tensors.items():
            part, name = key.split(".", 1)
            parts[part][name] = value.to(device)
        tagger = deepcopy(self.tagger)
        tagger.load_state_dict(parts["tagger"], assign=True)
        return type(self)(
            layers=self.layers,
            adapter=None if self.adapter is None else self.adapter.replace(parts["adapter"]),
            tagger=tagger.requires_grad_(False),
            fields=FieldAdapters(**parts["fields"]),
        )

    def tag_batch(self, encoder: Encoder, batch: Batch, asked: Tensor) -> Tensor:
        """Return the logits [windows, fields, tokens, OUTPUTS], with their gradients.

        asked: [windows or 1, fields], the numbers of the fields to look for in each window.
        """
        trunk = encoder.run_trunk(batch.ids, batch.mask, self.layers)
        trunk = trunk + self.tagger.embed_layout(batch)[:, :, None]
        states = encoder.run_top(
            batch.ids, batch.mask, trunk, top=self.layers, adapter=self.adapter
        )
        spellings = encoder.model.get_input_embeddings()(batch.ids)
        logits: Tensor = self.tagger(states, spellings, batch, self.fields.select(asked))
        return logits

    @torch.no_grad()
    def tag_texts(
        self,
        runtime: Runtime,
        texts: Sequence[Tokens],
        window: int,
        on_progress: OnProgress = ignore_progress,
    ) -> list[Tensor]:
        """Return each text's logits [fields, tokens, OUTPUTS], on the CPU.

        The encoder reads a text once for all its fields, `window` tokens at a time. Where windows
        overlap, a token's logits come from the one that has more context around it. So a value
        may run from one window into the next.
        """
        encoder = runtime.encoder
        windows = _cut_into_windows(texts, window)
        rows = [encoder.add_special_tokens(part.tokens.ids) for part in windows]
        logits = [torch.empty(len(self.fields), len(text), OUTPUTS) for text in texts]

        def batch_at(positions: list[int]) -> Batch:
            return make_batch(encoder, [windows[position].tokens for position in positions])

        def layout_at(_: int, positions: list[int], ids: Tensor) -> Tensor:
            return self.tagger.embed_layout(batch_at(positions))

        done = 0
        for _, positions, states in states_under(runtime, rows, [self.adapter], shift=layout_at):
            batch = batch_at(positions)
            tagged = self._tag_states(encoder, batch, states.to(encoder.device)).cpu()
            for position, window_logits in zip(positions, tagged, strict=True):
                part = windows[position]
                start, end = part.decided
                offset = batch.first - part.start
                logits[part.owner][:, start:end] = window_logits[:, start + offset : end + offset]
            done += len(positions)
            on_progress(done / len(windows))
        return logits

    def _tag_states(self, encoder: Encoder, batch: Batch, states: Tensor) -> Tensor:
        spellings = encoder.model.get_input_embeddings()(batch.ids)
        logits = []
        for numbers in torch.arange(len(self.fields)).split(_FIELDS_AT_ONCE):
            logits.append(self.tagger(states, spellings, batch, self.fields.select(numbers[None])))
        return torch.cat(logits, dim=1)


def _cut_into_windows(texts: Sequence[Tokens], size: int) -> list[_Window]:
    windows = []
    for owner, text in enumerate(texts):
        if not text:
            continue
        spans = plan_windows(len(text), size)
        decided_from = 0
        for number, (start, end) in enumerate(spans):
            is_last = number == len(spans) - 1
            decided_to = end if is_last else (end + spans[number + 1][0]) // 2
            tokens = text.window(start, end)
            windows.append(_Window(owner, start, (decided_from, decided_to), tokens))
            decided_from = decided_to
    return windows
