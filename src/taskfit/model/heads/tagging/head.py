"""A tagger over token states, which points at the spans of all its fields in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from taskfit.arrays import Array, Shape
from taskfit.backbones.outline import EncoderOutline
from taskfit.model.heads.base import Rows
from taskfit.model.heads.encoder import EncoderHead, open_runtime
from taskfit.model.heads.specs import TaggingSpec
from taskfit.model.heads.tagging.decoding import Candidate, Choice, FieldRule, choose_values
from taskfit.model.heads.tagging.reading import tag_texts
from taskfit.model.heads.tagging.shapes import FIELDS, OUTPUTS, WORDS, tagger_network, weight_shapes
from taskfit.model.heads.tagging.slots import Slot, list_slots
from taskfit.model.heads.tagging.tables import read_table
from taskfit.model.heads.tagging.tokens import Tokens, tokenize
from taskfit.model.outputs.named import NamedOutput, definitions_of
from taskfit.model.problems import language_problems, with_problems
from taskfit.model.progress import OnProgress, ignore_progress
from taskfit.model.reading import UniqueTexts
from taskfit.runtimes import onnx_cache
from taskfit.runtimes.base import Runtime
from taskfit.runtimes.needs import WIDTH, Needs, fill_sizes
from taskfit.runtimes.onnx import open_onnx_outline
from taskfit.runtimes.onnx_parts import OUTLINE, Part
from taskfit.runtimes.onnx_rows import RowsRuntime
from taskfit.runtimes.onnx_trees import TreeSession
from taskfit.runtimes.select import open_outline
from taskfit.runtimes.select_trees import name_rows, open_if_chosen
from taskfit.text.fields import FieldDefinition
from taskfit.text.predictions import Prediction
from taskfit.values.parsing import parse_span

_CHUNK_CHARACTERS = 200_000
"""About how much text is tokenized and tagged at a time."""
_ENCODER_AGAINST_TAGGER = 20
"""About how much more a ModernBERT computes than the tagger, whose export alone is in question."""
_UNKNOWN_SHARE = 0.3
_UNREADABLE = (
    "The model does not know the script of {count} of the texts, so it may miss their values. "
    "Numbers in them can still be found."
)
_UNPARSED = (
    "In {count} of the texts, a value of {name} is ambiguous (as 03/04/2026 or 1.234 is) or "
    "incomplete. It is kept as written, and its parsed value is empty."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class TaggingHead(EncoderHead[TaggingSpec, NamedOutput]):
    """Its weights are the tagger's and the fields', by the names of `weight_shapes`."""

    @cached_property
    def outline(self) -> EncoderOutline:
        if not self.spec.is_modernbert:
            return open_outline(self.runtime, self.placement, self.needs)
        return self.encoder if self._session is None else open_onnx_outline(self.placement)

    def prepare_parts(self) -> set[Part]:
        if self._session is None:
            return super().prepare_parts()
        network = Part(kind="network", network=tagger_network(self.spec.tagger))
        onnx_cache.prepare(self.placement, [network])
        return {OUTLINE, name_rows(self.runtime, self.spec.layers), network}

    def shapes(self) -> dict[str, Shape]:
        sizes = {
            WIDTH: self.outline.width,
            FIELDS: len(self._slots),
            WORDS: self.spec.description_tokens,
        }
        shapes = weight_shapes(self.spec.tagger)
        return self.adapter_shapes() | {name: fill_sizes(s, sizes) for name, s in shapes.items()}

    @property
    def needs(self) -> Needs:
        networks = frozenset({tagger_network(self.spec.tagger)})
        return Needs(self.spec.layers, frozenset({self.spec.adapter}), networks)

    def predict(self, texts: Sequence[str], on_progress: OnProgress = ignore_progress) -> Rows:
        nothing = self._decode("", Tokens([], [], []), np.empty((len(self._slots), 0, OUTPUTS)))
        return UniqueTexts(texts).map(self._tag, on_progress, empty=nothing, most=_CHUNK_CHARACTERS)

    def _tag(self, texts: list[str], on_progress: OnProgress) -> Rows:
        tokens = tokenize(self.outline, texts, self.spec.tagger)
        logits = tag_texts(
            self._open_runtime(sum(map(len, tokens))),
            tokens,
            adapter=self.adapter,
            weights=self.weights,
            shape=self.spec.tagger,
            window=self.spec.max_length,
            on_progress=on_progress,
        )
        foreign = language_problems(self.outline, texts)
        return [
            [with_problems(each, problems) for each in self._decode(text, own, its_logits)]
            for text, own, its_logits, problems in zip(texts, tokens, logits, foreign, strict=True)
        ]

    @cached_property
    def _session(self) -> TreeSession | None:
        if not self.spec.is_modernbert:
            return None
        width = self.weights["tagger.down.weight"].shape[-1]
        part = name_rows(self.runtime, self.spec.layers)
        return open_if_chosen(self.runtime, self.placement, part, width=width)

    def _open_runtime(self, tokens: int) -> Runtime:
        if not self.spec.is_modernbert:
            return open_runtime([self], tokens)
        if self._session is None:
            from taskfit.runtimes.torch import TorchRuntime

            return TorchRuntime(self.encoder, self.spec.layers)
        return RowsRuntime(
            session=self._session,
            encoder=self.outline,
            layers=self.spec.layers,
            placement=self.placement,
            name=self.runtime,
            operations=tokens * self.outline.operations_per_token // _ENCODER_AGAINST_TAGGER,
        )

    @cached_property
    def _slots(self) -> list[Slot]:
        return list_slots(definitions_of(self.outputs))

    def _decode(self, text: str, tokens: Tokens, logits: Array) -> list[Prediction]:
        """Return a prediction for each output. logits: [slots, tokens, OUTPUTS]."""
        single = {n: slot for n, slot in enumerate(self._slots) if slot.column is None}
        rules = [
            FieldRule(slot.definition.many, slot.definition.type, self.spec.calibrations[number])
            for number, slot in single.items()
        ]
        choices = choose_values(text, tokens, logits[list(single)], rules)
        found = {
            slot.field: _to_prediction(text, slot, choice)
            for slot, choice in zip(single.values(), choices, strict=True)
        }
        for output in self.outputs:
            if output.name not in found:
                own = [n for n, slot in enumerate(self._slots) if slot.field == output.name]
                columns, taught = output.definition.columns or {}, output.examples > 0
                found[output.name] = read_table(text, tokens, logits[own], columns, taught=taught)
        row = [found[output.name] for output in self.outputs]
        if self._is_unreadable(tokens):
            return [replace(each, warnings=(_UNREADABLE, *each.warnings)) for each in row]
        return row

    def _is_unreadable(self, tokens: Tokens) -> bool:
        unknown_id = self.outline.facts.unknown_id
        unknown = 0 if unknown_id is None else tokens.ids.count(unknown_id)
        return unknown > _UNKNOWN_SHARE * len(tokens)


def _to_prediction(text: str, slot: Slot, choice: Choice) -> Prediction:
    """A list is as sure as its least sure value, or as that it lacks none."""
    record = slot.definition
    warnings: tuple[str, ...] = ()
    items = [_to_item(text, record, value) for value in choice.values]
    if record.type != "text" and any(item.parsed is None for item in items):
        warnings += (_UNPARSED.replace("{name}", repr(slot.field)),)
    nothing_missed = 1 - choice.best_rejected
    if record.many:
        confidence = min([nothing_missed, *(item.confidence for item in items)])
        prediction = Prediction.from_items(items, confidence)
    elif items:
        prediction = items[0]
    else:
        prediction = Prediction(None, nothing_missed)
    return replace(prediction, warnings=warnings)


def _to_item(text: str, record: FieldDefinition, candidate: Candidate) -> Prediction:
    span = (candidate.start, candidate.end)
    parsed = None if record.type == "text" else parse_span(record.type, text, *span).value
    return Prediction(text[slice(*span)], candidate.confidence, span, parsed)
