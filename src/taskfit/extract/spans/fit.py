"""Descriptions -> generator -> each field's adapter and head -> refinement on labelled rows."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch

from taskfit.backbones.encoder import Encoder
from taskfit.errors import TaskfitError
from taskfit.extract.spans.choices import fit_choices
from taskfit.extract.spans.examples import mark_examples
from taskfit.extract.spans.generator import SpanGenerator, read_descriptions
from taskfit.extract.spans.model import SpanModel
from taskfit.extract.spans.refine import LabelledTokens, refine
from taskfit.extract.spans.settings import SMALLEST_WINDOW, SpanSettings
from taskfit.extract.spans.spec import SpanFieldRecord, SpanSpec
from taskfit.extract.spans.task import SpanTask
from taskfit.extract.spans.tokens import tokenize
from taskfit.extract.spec import ExtractorOptions
from taskfit.tasks.language import warn_of_language
from taskfit.tasks.options import Control
from taskfit.text.fields import FieldDefinition, Values, shuffle_descriptions
from taskfit.text.labels import as_words
from taskfit.text.names import Columns

log = logging.getLogger(__name__)


@torch.inference_mode(False)
@torch.enable_grad()  # Whatever mode the caller is in.
def fit_spans(
    fields: Mapping[str, FieldDefinition],
    rows: Sequence[tuple[str, Values]],
    options: ExtractorOptions,
    *,
    columns: Columns,
    device: str | None,
) -> SpanTask:
    """Fit all the fields together, on their descriptions and on the labelled rows."""
    generator = SpanGenerator.open(options.generator, options.backbone, device, options.seed)
    encoder, settings = generator.encoder, generator.settings
    window = _choose_window(encoder, settings, options.max_length)
    values_by_text = _merge_rows(rows)
    warn_of_language(encoder, list(values_by_text))

    span_fields = {name: field for name, field in fields.items() if field.choices is None}
    generated = _generate(generator, span_fields, options.control)
    examples = find_examples(generated, encoder, span_fields, values_by_text, window)
    if not examples and options.generator is None and options.backbone is not None:
        log.warning("A backbone without a generator learns from labelled rows alone. Give some.")
    model = refine(
        generated,
        encoder,
        examples,
        settings=settings.refinement,
        window=window,
        steps=options.fixed_steps,
        seed=options.seed,
    )

    calibrations = []
    for number in range(len(span_fields)):
        is_labelled = any(example.marks[number] is not None for example in examples)
        is_refined = is_labelled and model is not generated
        calibrations.append(settings.refined if is_refined else settings.described)
    records = []
    for name, field in fields.items():
        count = sum(name in values for values in values_by_text.values())
        records.append(SpanFieldRecord(name=name, examples=count, **dict(field)))
    questions = fit_choices(fields, values_by_text, options, device=device)
    spec = SpanSpec(
        backbone=encoder.identity,
        layers=model.layers,
        adapter=None if model.adapter is None else model.adapter.spec,
        tagger=settings.tagger,
        max_length=window,
        description_tokens=model.fields.weights.shape[1],
        columns=columns,
        fields=records,
        calibrations=calibrations,
        questions={name: question.spec for name, question in questions.items()},
        fitted_with=options.shared_options(),
    )
    return SpanTask(
        spec=spec,
        adapter=None if model.adapter is None else model.adapter.to_arrays(),
        weights=model.weight_arrays(),
        questions=questions,
        device=device,
    )


def _choose_window(encoder: Encoder, settings: SpanSettings, wanted: int | None) -> int:
    room = encoder.longest - len(encoder.frame)
    if wanted is not None and not SMALLEST_WINDOW <= wanted <= room:
        raise TaskfitError(
            f"max_length is {wanted}, but {encoder.identity.name} reads from {SMALLEST_WINDOW} to "
            f"{room} tokens at a time. Choose a number in that range."
        )
    return wanted or min(settings.window, room)


def _merge_rows(rows: Sequence[tuple[str, Values]]) -> dict[str, Values]:
    """Return each text's values, the later of two winning. Sorted, so that order is no matter."""
    merged: dict[str, Values] = {}
    for text, values in rows:
        if text.strip() and values:
            merged.setdefault(text, {}).update(values)
    return dict(sorted(merged.items()))


def _generate(
    generator: SpanGenerator, fields: Mapping[str, FieldDefinition], control: Control
) -> SpanModel:
    wordings = []
    for name, field in fields.items():
        wordings.append(f"{as_words(name)}: {field.description}")
    if control == "shared":
        wordings = [""] * len(fields)
    elif control == "shuffled":
        wordings = shuffle_descriptions(wordings)
    # A task of questions alone keeps the model of one blank field, and uses none of it.
    descriptions = read_descriptions(generator.encoder, wordings or [""])
    model = generator.make_model(descriptions, [field.many for field in fields.values()] or [False])
    model = replace(model, fields=model.fields.select(torch.arange(len(fields))))
    return replace(model, adapter=None) if control == "frozen" else model


def find_examples(
    model: SpanModel,
    encoder: Encoder,
    fields: Mapping[str, FieldDefinition],
    rows: Mapping[str, Values],
    window: int,
) -> list[LabelledTokens]:
    """Return the labelled rows as tokens, with the spans of their values."""
    if not fields or not rows:
        return []
    tokens = tokenize(encoder, list(rows))
    logits = model.tag_texts(encoder, tokens, window)
    return mark_examples(fields, rows, tokens, logits)
