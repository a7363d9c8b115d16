"""Description -> hypernetwork -> adapter -> refinement, for each field."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.loading import load_text_to_text
from taskfit.backbones.seq2seq import TextToText
from taskfit.errors import TaskfitError, listing
from taskfit.generators.loading import DEFAULT_HYPERNETWORK, open_hypernetwork
from taskfit.generators.settings import Prompt, Refinement
from taskfit.model.free_text.head import WritingHead, pack_adapters, split_into_windows
from taskfit.model.free_text.refine import refine_on_answers
from taskfit.model.heads.base import FitInputs, FittedHead, HeadFitter
from taskfit.model.heads.specs import WritingSpec
from taskfit.model.options import FitOptions
from taskfit.model.outputs.fields import FieldOutput
from taskfit.text.fields import list_values, shuffle_descriptions
from taskfit.values.spelling import find_spelling

log = logging.getLogger(__name__)

_PROMPT_WITHOUT_GENERATOR = Prompt(absent="none", max_length=256, max_answer=32)
_RANK_WITHOUT_GENERATOR = 8
_SMALLEST_WINDOW = 8
_SPARE_TOKENS = 4
"""For special tokens, and a window that is split a little differently once it stands alone."""
_WINDOWS_PER_SIDE = 2
"""Of a long text, the most windows with the value that are learned from, and the most without."""


@dataclass(frozen=True)
class _Generated:
    """Each field's adapter before refinement, and the model that it adapts."""

    backbone: TextToText
    prompt: Prompt
    refinement: Refinement
    adapters: list[Adapter | None]


class WritingFitter(HeadFitter[WritingHead, FieldOutput]):
    """Fits each field alone, so that adding one changes no other."""

    def fit(self, inputs: FitInputs) -> FittedHead:
        options = self.options
        descriptions = _take_descriptions(self.outputs)
        generated = _generate_adapters(list(descriptions.values()), options, self.device)
        backbone, prompt = generated.backbone, generated.prompt
        window_size = _choose_window_size(generated, descriptions, options.max_length)
        adapters = []
        for (name, description), adapter in zip(
            descriptions.items(), generated.adapters, strict=True
        ):
            labelled = {}
            for text, values in inputs.examples:
                if name in values and text.strip():
                    labelled[text] = next(iter(list_values(values[name])), None)
            rng = random.Random(options.seed)
            examples = _training_windows(
                name, labelled, backbone, size=window_size, free_text=options.free_text, rng=rng
            )
            pairs = [
                (prompt.of(description, text), value or prompt.absent) for text, value in examples
            ]
            if adapter is not None:
                adapter = refine_on_answers(
                    adapter,
                    pairs,
                    backbone=backbone,
                    max_answer=prompt.max_answer,
                    settings=generated.refinement,
                    steps=options.fixed_steps,
                    rng=rng,
                )
            adapters.append(adapter)
        spec = WritingSpec(
            outputs=tuple(descriptions),
            backbone=backbone.identity,
            adapter=None if adapters[0] is None else adapters[0].spec,
            prompt=prompt,
            max_length=window_size,
            free_text=options.free_text,
        )
        weights = pack_adapters([adapter for adapter in adapters if adapter is not None])
        head = WritingHead(spec=spec, outputs=self.outputs, weights=weights, device=self.device)
        return FittedHead(head)


def _take_descriptions(fields: Sequence[FieldOutput]) -> dict[str, str]:
    for field in fields:
        if not field.definition.is_plain:
            raise TaskfitError(
                f"The field {field.name!r} has many, a type or choices, which a text-to-text "
                "model cannot give. Use the default generator without free text, or a plain "
                "description."
            )
    return {field.name: field.description for field in fields}


@torch.inference_mode(False)
@torch.no_grad()
def _generate_adapters(
    descriptions: Sequence[str], options: FitOptions, device: str | None
) -> _Generated:
    if options.generator is None and options.backbone is not None:
        backbone = load_text_to_text(options.backbone, device)
        neutral = None
        if options.control != "frozen":
            spec = AdapterSpec(layers=backbone.depth, rank=_RANK_WITHOUT_GENERATOR)
            neutral = backbone.neutral_adapter(spec, torch.Generator().manual_seed(options.seed))
        return _Generated(
            backbone=backbone,
            prompt=_PROMPT_WITHOUT_GENERATOR,
            refinement=Refinement(),
            adapters=[neutral] * len(descriptions),
        )
    opened = open_hypernetwork(options.generator or DEFAULT_HYPERNETWORK, options.backbone, device)
    if options.control == "shuffled":
        descriptions = shuffle_descriptions(descriptions)
    return _Generated(
        backbone=opened.backbone,
        prompt=opened.record.prompt,
        refinement=opened.record.settings.refinement,
        adapters=[opened.adapter(description, options.control) for description in descriptions],
    )


def _choose_window_size(
    generated: _Generated, descriptions: Mapping[str, str], wanted: int | None
) -> int:
    """Return the tokens of text read at a time. By default, three quarters of a prompt."""
    backbone, prompt = generated.backbone, generated.prompt
    prompt_tokens = {}
    for name, description in descriptions.items():
        prompt_tokens[name] = len(backbone.pieces([prompt.of(description, "")])[0].ids)
    longest = max(prompt_tokens, key=prompt_tokens.__getitem__)
    room = backbone.longest - prompt_tokens[longest] - _SPARE_TOKENS
    if room < _SMALLEST_WINDOW:
        raise TaskfitError(
            f"The description of {longest!r} leaves no room for the text in the "
            f"{backbone.longest} tokens that the backbone reads. Shorten it."
        )
    if wanted is not None and not _SMALLEST_WINDOW <= wanted <= room:
        raise TaskfitError(
            f"max_length is {wanted}, but beside these descriptions {backbone.identity.name} reads "
            f"from {_SMALLEST_WINDOW} to {room} tokens at a time. Choose a number in that range."
        )
    return wanted or max(min(prompt.max_length * 3 // 4, room), _SMALLEST_WINDOW)


def _training_windows(
    field: str,
    labelled: Mapping[str, str | None],
    backbone: TextToText,
    *,
    size: int,
    free_text: bool,
    rng: random.Random,
) -> list[tuple[str, str | None]]:
    """Return windows of the labelled texts, each with the value in its own spelling, or None."""
    texts = sorted(labelled)
    windows_by_text: list[list[str]] = [[] for _ in texts]
    for window in split_into_windows(backbone, texts, size):
        windows_by_text[window.owner].append(window.text)

    examples: list[tuple[str, str | None]] = []
    missing_values = []
    for text, windows in zip(texts, windows_by_text, strict=True):
        value = labelled[text]
        spelled = [(window, find_spelling(window, value) if value else None) for window in windows]
        with_value = [pair for pair in spelled if pair[1]]
        without_value = [pair for pair in spelled if not pair[1]]
        if with_value or not value:
            examples += with_value[:_WINDOWS_PER_SIDE]
            examples += rng.sample(without_value, min(len(without_value), _WINDOWS_PER_SIDE))
        elif free_text:
            examples.append((windows[0], value))
        else:
            missing_values.append(value)
    if missing_values:
        log.warning(
            "Some values of %r are not in their texts, so their rows are not learned from: %s. "
            "Spell them as the texts do, or allow free text.",
            field,
            listing(missing_values, 5),
        )
    return examples
