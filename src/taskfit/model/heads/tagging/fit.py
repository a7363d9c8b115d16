"""Descriptions -> generator -> each field's adapter and head -> refinement on labelled rows."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch

from taskfit.backbones.encoder import Encoder
from taskfit.backbones.precision import gains_from_bfloat16, mixed_precision
from taskfit.errors import TaskfitError
from taskfit.generators.loading import read_generator
from taskfit.generators.span_schema import SMALLEST_WINDOW, SpanGeneratorRecord, SpanSettings
from taskfit.model.heads.base import Drafter, FitInputs, FittedHead, HeadFitter
from taskfit.model.heads.specs import TaggingSpec
from taskfit.model.heads.tagging.examples import mark_examples
from taskfit.model.heads.tagging.generator import SpanGenerator
from taskfit.model.heads.tagging.head import TaggingHead
from taskfit.model.heads.tagging.model import SpanModel
from taskfit.model.heads.tagging.refine import LabelledTokens, refine
from taskfit.model.heads.tagging.slots import list_slots
from taskfit.model.heads.tagging.tokens import tokenize
from taskfit.model.language import warn_of_language
from taskfit.model.options import Control
from taskfit.model.outputs.base import Example
from taskfit.model.outputs.named import NamedOutput, definitions_of
from taskfit.text.fields import FieldDefinition, Values, shuffle_descriptions

log = logging.getLogger(__name__)

_DRAFT_STEPS = 8
_DRAFT_ROWS = 6
"""The most new rows in a draft, and the old ones beside them that keep what was learned."""


class TaggingFitter(HeadFitter[TaggingHead, NamedOutput]):
    """Fits all the fields together, on their descriptions and on the labelled rows."""

    @torch.inference_mode(False)
    @torch.enable_grad()  # Whatever mode the caller is in.
    def fit(self, inputs: FitInputs) -> FittedHead:
        options = self.options
        generator = SpanGenerator.open(
            options.generator, options.backbone, self.device, options.seed
        )
        encoder, settings = generator.encoder, generator.settings
        window = _choose_window(encoder, settings, options.max_length)
        rows = _merge_rows(inputs.examples)
        warn_of_language(encoder, list(rows))
        generated = _generate(generator, self._fields, options.control)
        examples = find_examples(generated, encoder, self._fields, rows, window)
        if not examples and generator.record is None:
            log.warning(
                "A backbone without a generator learns from labelled rows alone. Give some."
            )
        model = refine(
            generated,
            encoder,
            examples,
            settings=settings.refinement,
            window=window,
            steps=options.fixed_steps,
            seed=options.seed,
            on_step=inputs.on_step,
        )
        calibrations = []
        for number in range(len(model.fields)):
            is_labelled = any(example.marks[number] is not None for example in examples)
            is_refined = is_labelled and model is not generated
            calibrations.append(settings.refined if is_refined else settings.described)
        spec = TaggingSpec(
            outputs=tuple(self._fields),
            backbone=encoder.identity,
            adapter=None if model.adapter is None else model.adapter.spec,
            max_length=window,
            layers=model.layers,
            tagger=settings.tagger,
            description_tokens=model.fields.weights.shape[1],
            calibrations=calibrations,
            is_modernbert=encoder.model.config.model_type == "modernbert"
            and settings.adapter.kind == "low_rank",
        )
        head = TaggingHead(spec=spec, outputs=self.outputs, weights={}, device=self.device)
        return FittedHead(_with_model(head, model))

    def drafter(self, head: TaggingHead, examples: Sequence[Example]) -> Drafter[TaggingHead]:
        """A draft takes a few more steps on the latest rows."""
        encoder, window = head.encoder, head.spec.max_length
        # Not opened: an older task's default generator may by now have a backbone to download.
        name = self.options.generator
        settings = read_generator(name, SpanGeneratorRecord)[1].settings if name else SpanSettings()
        step = partial(refine, settings=settings.refinement, window=window, seed=0)
        model, learned = SpanModel.from_head(head), _merge_rows(examples)

        @torch.inference_mode(False)
        @torch.enable_grad()
        def draft(examples: Sequence[Example]) -> TaggingHead:
            nonlocal model, learned
            rows = _merge_rows(examples)
            new = [text for text, _ in examples if rows.get(text) != learned.get(text)]
            old = [text for text in rows if rows[text] == learned.get(text)]
            learned = rows
            if new:
                old = random.Random(len(rows)).sample(old, min(len(old), _DRAFT_ROWS))
                read = {text: rows[text] for text in [*new[-_DRAFT_ROWS:], *old] if text in rows}
                found = find_examples(model, encoder, self._fields, read, window)
                model = step(model, encoder, found, steps=_DRAFT_STEPS)
            return _with_model(head, model)

        return draft

    @property
    def _fields(self) -> dict[str, FieldDefinition]:
        return definitions_of(self.outputs)


def _with_model(head: TaggingHead, model: SpanModel) -> TaggingHead:
    adapter = None if model.adapter is None else model.adapter.to_arrays()
    return replace(head, adapter=adapter, weights=model.weight_arrays())


def _choose_window(encoder: Encoder, settings: SpanSettings, wanted: int | None) -> int:
    room = encoder.longest - len(encoder.frame)
    if wanted is not None and not SMALLEST_WINDOW <= wanted <= room:
        raise TaskfitError(
            f"max_length is {wanted}, but {encoder.identity.name} reads from {SMALLEST_WINDOW} to "
            f"{room} tokens at a time. Choose a number in that range."
        )
    return wanted or min(settings.window, room)


def _merge_rows(rows: Sequence[Example]) -> dict[str, Values]:
    """Return each text's values, the later of two winning. Sorted, so that order is no matter."""
    merged: dict[str, Values] = {}
    for text, values in rows:
        if text.strip() and values:
            merged.setdefault(text, {}).update(values)
    return dict(sorted(merged.items(), key=lambda row: row[0]))


def _generate(
    generator: SpanGenerator, fields: Mapping[str, FieldDefinition], control: Control
) -> SpanModel:
    slots = list_slots(fields)
    wordings = [slot.wording for slot in slots]
    if control == "shared":
        wordings = [""] * len(slots)
    elif control == "shuffled":
        wordings = shuffle_descriptions(wordings)
    model = generator.make_model(wordings, [slot.definition.many for slot in slots])
    return replace(model, adapter=None) if control == "frozen" else model


def find_examples(
    model: SpanModel,
    encoder: Encoder,
    fields: Mapping[str, FieldDefinition],
    rows: Mapping[str, Values],
    window: int,
) -> list[LabelledTokens]:
    """Return the labelled rows as tokens, with the spans of their values."""
    if not rows:
        return []
    tokens = tokenize(encoder, list(rows), model.tagger.shape)
    with mixed_precision(gains_from_bfloat16(encoder.device, encoder.width)):
        logits = model.tag_texts(encoder, tokens, window)
    return mark_examples(fields, rows, tokens, logits)
