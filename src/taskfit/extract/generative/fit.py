"""Description -> hypernetwork -> adapter -> refinement, for each field."""

import logging
import random
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.loading import load_text_to_text
from taskfit.backbones.seq2seq import TextToText
from taskfit.errors import TaskfitError, listing
from taskfit.extract.generative.decoding import is_boundary
from taskfit.extract.generative.refine import refine_on_answers
from taskfit.extract.generative.task import ExtractorTask, windows_of
from taskfit.generators.loading import DEFAULT_HYPERNETWORK, open_hypernetwork
from taskfit.generators.settings import Prompt, Refinement
from taskfit.tasks.schema import ExtractorSpec, FieldRecord, FitOptions
from taskfit.text.fields import Values

log = logging.getLogger(__name__)

_PLAIN_PROMPT = Prompt(absent="none", max_length=256, max_answer=32)
_SMALLEST_WINDOW = 8
_EMPTY_WINDOWS = 2
"""Of a long text, so that its windows without the value do not drown the one with it."""


@dataclass(frozen=True)
class _Start:
    """The adapters before refinement."""

    backbone: TextToText
    prompt: Prompt
    refinement: Refinement
    adapters: list[Adapter | None]


def fit_fields(
    fields: Mapping[str, str],
    rows: Sequence[tuple[str, Values]],
    options: FitOptions,
    free_text: bool,
    device: str | None,
) -> ExtractorTask:
    """Each field is fitted alone, so that adding one changes no other."""
    start = _generate(list(fields.values()), options, device)
    size = _window(start.backbone, start.prompt, fields, options.max_length)
    steps, adapters, records = None if options.steps == "auto" else options.steps, [], []
    for (name, description), adapter in zip(fields.items(), start.adapters, strict=True):
        labelled = {text: values[name] for text, values in rows if name in values and text.strip()}
        rng = random.Random(options.seed)
        lessons = _lessons(start.backbone, name, labelled, size, free_text, rng)
        pairs = [(start.prompt.of(description, t), v or start.prompt.absent) for t, v in lessons]
        if adapter is not None:
            adapter = refine_on_answers(
                adapter, start.backbone, start.prompt, pairs, start.refinement, steps, rng
            )
        adapters.append(adapter)
        records.append(FieldRecord(name=name, description=description, examples=len(labelled)))
    record = ExtractorSpec(
        backbone=start.backbone.identity,
        adapter=None if adapters[0] is None else adapters[0].spec,
        prompt=start.prompt,
        max_length=size,
        free_text=free_text,
        fields=records,
        fitted_with=options,
    )
    return ExtractorTask(record, adapters, device)


@torch.inference_mode(False)
@torch.no_grad()
def _generate(descriptions: Sequence[str], options: FitOptions, device: str | None) -> _Start:
    if options.generator is None and options.backbone is not None:
        backbone = load_text_to_text(options.backbone, device)
        spec = AdapterSpec(layers=backbone.depth, rank=8)
        neutral = backbone.neutral_adapter(spec, torch.Generator().manual_seed(options.seed))
        adapters = [None if options.control == "frozen" else neutral for _ in descriptions]
        return _Start(backbone, _PLAIN_PROMPT, Refinement(), adapters)
    opened = open_hypernetwork(options.generator or DEFAULT_HYPERNETWORK, options.backbone, device)
    adapters = [opened.adapter(description, options.control) for description in descriptions]
    return _Start(
        opened.backbone, opened.record.prompt, opened.record.settings.refinement, adapters
    )


def _window(
    backbone: TextToText, prompt: Prompt, fields: Mapping[str, str], wanted: int | None
) -> int:
    """Tokens of text read at a time. By default, a quarter of a prompt is left for the rest."""
    taken = {n: len(backbone.pieces([prompt.of(d, "")])[0].ids) for n, d in fields.items()}
    # Special tokens, and a window that is split a little differently once it stands alone.
    room = backbone.longest - max(taken.values()) - 4
    if room < _SMALLEST_WINDOW:
        raise TaskfitError(
            f"The description of {max(taken, key=taken.__getitem__)!r} leaves no room for the "
            f"text in the {backbone.longest} tokens that the backbone reads. Shorten it."
        )
    if wanted is not None and not _SMALLEST_WINDOW <= wanted <= room:
        raise TaskfitError(
            f"max_length is {wanted}, but beside these descriptions {backbone.identity.name} reads "
            f"from {_SMALLEST_WINDOW} to {room} tokens at a time. Choose a number in that range."
        )
    return wanted or max(min(prompt.max_length * 3 // 4, room), _SMALLEST_WINDOW)


def _lessons(
    backbone: TextToText,
    field: str,
    labelled: Mapping[str, str | None],
    size: int,
    free_text: bool,
    rng: random.Random,
) -> list[tuple[str, str | None]]:
    """Windows of the labelled texts, each with the value in its own spelling, or with None."""
    texts = sorted(labelled)
    parts: list[list[str]] = [[] for _ in texts]
    for window in windows_of(backbone, texts, size):
        parts[window.owner].append(window.text)
    lessons: list[tuple[str, str | None]] = []
    strays = []
    for text, own in zip(texts, parts, strict=True):
        value = labelled[text]
        found = [(part, value and _spelled_in(part, value)) for part in own]
        holding = [(part, spelled) for part, spelled in found if spelled]
        if value and not holding:
            strays.append(value)
            lessons += [(own[0], value)] if free_text else []
            continue
        without = [(part, None) for part, spelled in found if not spelled]
        lessons += holding[:_EMPTY_WINDOWS] + rng.sample(without, min(len(without), _EMPTY_WINDOWS))
    if strays and not free_text:
        log.warning(
            "Some values of %r are not in their texts, so their rows are not learned from: %s. "
            "Spell them as the texts do, or allow free text.",
            *(field, listing(strays, 5)),
        )
    return lessons


def _spelled_in(text: str, value: str) -> str | None:
    """The text's own spelling of `value`, where that is a span that could be extracted."""
    forms = {value, *(unicodedata.normalize(form, value) for form in ("NFC", "NFD"))}
    pattern = "|".join(r"\s+".join(map(re.escape, form.split())) for form in sorted(forms))
    found = re.finditer(pattern, text, re.IGNORECASE)
    whole = [m[0] for m in found if is_boundary(text, m.start()) and is_boundary(text, m.end())]
    return value if value in whole else next(iter(whole), None)
