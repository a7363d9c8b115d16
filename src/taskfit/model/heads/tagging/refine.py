"""A few gradient steps on a span model, on the user's labelled rows (AMAL's inner loop)."""

import random
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from taskfit.backbones.encoder import Encoder
from taskfit.backbones.precision import gains_from_bfloat16, mixed_precision
from taskfit.generators.span_schema import SpanRefinement
from taskfit.model.heads.tagging.model import SpanModel
from taskfit.model.heads.tagging.tagger import FieldAdapters, make_batch, pad_windows
from taskfit.model.heads.tagging.targets import (
    Marks,
    mark_windows,
    pad_marked,
    tagging_loss,
    token_range,
)
from taskfit.model.heads.tagging.tokens import Span, Tokens, plan_windows

_EMPTY_WINDOWS = 2
"""Of a long text, so that its windows without a value do not drown those with one."""
_WARM_UP = 3
_CLIP = 1.0
_PRIOR_ROWS = 7
"""The generated weights count for as much as this many labelled rows."""


@dataclass(frozen=True)
class LabelledTokens:
    """A text or a window of it, with its marks by field; None where a field is not labelled."""

    tokens: Tokens
    marks: Sequence[Marks | None]


def refine(
    model: SpanModel,
    encoder: Encoder,
    rows: Sequence[LabelledTokens],
    *,
    settings: SpanRefinement,
    window: int,
    steps: int | None,
    seed: int,
    on_step: Callable[[], object] = lambda: None,
) -> SpanModel:
    """Return a copy of the model after Adam steps on the rows. With `steps` None, by their size."""
    rng = random.Random(seed)
    windows = []
    for row in rows:
        tokens = row.tokens.placed(encoder, window) if model.tagger.shape.sees_page else row.tokens
        windows += _choose_windows(replace(row, tokens=tokens), window, rng)
    if steps is None:
        steps = _count_steps(windows, settings)
    if not steps or not windows:
        return model

    refined = _copy_for_training(model)
    groups = _group_parameters(refined, settings)
    optimiser = torch.optim.Adam(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / _WARM_UP, 1, 2 * (1 - step / steps))
    )
    every_field = torch.arange(len(model.fields))[None]
    for _, chosen in zip(range(steps), _draw_batches(windows, settings.tokens, rng), strict=False):
        parts = [labelled.tokens for labelled in chosen]
        batch = make_batch(encoder, pad_windows(encoder, parts))
        with mixed_precision(gains_from_bfloat16(encoder.device, encoder.width)):
            logits = refined.tag_batch(encoder, batch, every_field)
        marked = pad_marked(mark_windows(parts, [own.marks for own in chosen]), batch.first)
        loss = tagging_loss(logits, torch.from_numpy(marked).to(encoder.device))
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        for group in optimiser.param_groups:
            torch.nn.utils.clip_grad_norm_(group["params"], _CLIP)
        optimiser.step()
        on_step()
        schedule.step()
    kept = max(settings.least_kept, len(rows) / (len(rows) + _PRIOR_ROWS))
    return _interpolate(model, refined, kept, encoder.device)


@torch.no_grad()
def _interpolate(start: SpanModel, end: SpanModel, share: float, device: torch.device) -> SpanModel:
    """Return the model whose weights are start + share (end - start)."""
    starting = start.tensors()
    tensors = {}
    for name, value in end.tensors().items():
        tensors[name] = torch.lerp(starting[name], value, share)
    return start.with_tensors(tensors, device)


def _choose_windows(row: LabelledTokens, size: int, rng: random.Random) -> list[LabelledTokens]:
    """Return every window of the text that holds a value, and a few of the others."""
    spans: list[Span] = []
    for marks in row.marks:
        if marks is not None:
            spans += marks.spans
    holding = []
    empty = []
    for start, end in plan_windows(len(row.tokens), size):
        window = replace(row, tokens=row.tokens.window(start, end))
        if any(token_range(window.tokens, span) for span in spans):
            holding.append(window)
        elif window.tokens:
            empty.append(window)
    return holding + rng.sample(empty, min(len(empty), _EMPTY_WINDOWS))


def _count_steps(windows: Sequence[LabelledTokens], settings: SpanRefinement) -> int:
    tokens = sum(len(window.tokens) for window in windows)
    steps = round(settings.passes * tokens / settings.tokens)
    return min(max(steps, settings.fewest_steps), settings.most_steps)


def _draw_batches(
    windows: Sequence[LabelledTokens], tokens: int, rng: random.Random
) -> Iterator[list[LabelledTokens]]:
    """Yield batches of about `tokens` tokens with their padding, pass after pass."""
    while True:
        batch: list[LabelledTokens] = []
        longest = 0
        for window in rng.sample(windows, len(windows)):
            longest = max(longest, len(window.tokens))
            if batch and longest * (len(batch) + 0.5) > tokens:
                yield batch
                batch = []
                longest = len(window.tokens)
            batch.append(window)
        yield batch


def _copy_for_training(model: SpanModel) -> SpanModel:
    adapter = model.adapter
    if adapter is not None:
        adapter = adapter.replace(_copy_tensors(adapter.kernels))
    # cuDNN's LSTM has gradients only in training mode, and wants its weights in one block.
    tagger = deepcopy(model.tagger).train().requires_grad_()
    for reader in (tagger.forwards, tagger.backwards):
        reader.flatten_parameters()
    return SpanModel(
        layers=model.layers,
        adapter=adapter,
        tagger=tagger,
        fields=FieldAdapters(**_copy_tensors(model.fields.tensors)),
    )


def _copy_tensors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: value.detach().clone().requires_grad_() for name, value in tensors.items()}


def _group_parameters(model: SpanModel, settings: SpanRefinement) -> list[dict[str, object]]:
    groups: list[dict[str, object]] = [
        {"params": list(model.tagger.parameters()), "lr": settings.tagger_rate},
        {"params": list(model.fields.tensors.values()), "lr": settings.field_rate},
    ]
    if model.adapter is not None:
        groups.append({"params": list(model.adapter.kernels.values()), "lr": settings.kernel_rate})
    return groups
