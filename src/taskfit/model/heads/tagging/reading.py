"""Tagging whole texts with a span model's weights, in any runtime. It needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array
from taskfit.generators.span_schema import TaggerShape
from taskfit.model.heads.tagging.places import EDGES
from taskfit.model.heads.tagging.shapes import LAYOUT, OUTPUTS, PLACES, tagger_network
from taskfit.model.heads.tagging.tokens import Span, Tokens, pad_layouts, pad_places, plan_windows
from taskfit.model.progress import OnProgress, ignore_progress
from taskfit.runtimes.base import PaddedRows, Runtime, read_states_under
from taskfit.runtimes.needs import IDS, MASK, STATES

_FIELDS_AT_ONCE = 16
"""Bounds the tagger's memory, and keeps its work in the CPU's cache."""


@dataclass(frozen=True)
class _Window:
    """Some tokens of the text at position `owner`. Its logits count for the tokens `decided`."""

    owner: int
    start: int
    decided: Span
    tokens: Tokens


def tag_texts(
    runtime: Runtime,
    texts: Sequence[Tokens],
    *,
    adapter: AdapterArrays | None,
    weights: Mapping[str, Array],
    shape: TaggerShape,
    window: int,
    on_progress: OnProgress = ignore_progress,
) -> list[Array]:
    """Return each text's logits [fields, tokens, OUTPUTS].

    The encoder reads a text once for all its fields, `window` tokens at a time. Where windows
    overlap, a token's logits come from the one that has more context around it. So a value may run
    from one window into the next.

    Args:
        runtime: What runs the encoder and the tagger.
        texts: The tokens of whole texts.
        adapter: The encoder's adapter.
        weights: The tagger's and the fields', by the names of `weight_shapes`.
        shape: The tagger's sizes.
        window: The most tokens of a text that are read at a time.
        on_progress: Takes the share that is done.
    """
    first = runtime.encoder.text_start
    if shape.sees_page:
        texts = [text.placed(runtime.encoder, window) for text in texts]
    windows = _cut_into_windows(texts, window)
    rows = [runtime.encoder.add_special_tokens(part.tokens.read_ids) for part in windows]
    run_tagger = runtime.network(tagger_network(shape))
    field_count = len(weights["fields.gates"])
    weights_by_group = _group_fields(weights, field_count)

    def layout_of(batch: PaddedRows) -> dict[str, Array]:
        chosen = [windows[position].tokens for position in batch.positions]
        places = pad_places(chosen, first)
        return {LAYOUT: pad_layouts(chosen, first)} | ({} if places is None else {PLACES: places})

    def embed_layout(batch: PaddedRows) -> Array:
        layout = layout_of(batch)
        embedded: Array = weights["tagger.layout_below.weight"][layout[LAYOUT]].sum(2)
        if PLACES in layout:
            embedded += layout[PLACES][..., EDGES:] @ weights["tagger.surroundings.below.weight"].T
        return embedded

    def tag(_: int, batch: PaddedRows, states: Array) -> Array:
        inputs = {IDS: batch.ids, MASK: batch.mask, STATES: states} | layout_of(batch)
        return np.concatenate([run_tagger(inputs | group)[0] for group in weights_by_group], axis=1)

    logits = [np.empty((field_count, len(text), OUTPUTS), np.float32) for text in texts]
    done = 0
    for _, positions, tagged in read_states_under(
        runtime, rows, [adapter], tag, shift=embed_layout
    ):
        for position, window_logits in zip(positions, tagged, strict=True):
            part = windows[position]
            start, end = part.decided
            offset = first - part.start
            logits[part.owner][:, start:end] = window_logits[:, start + offset : end + offset]
        done += len(positions)
        on_progress(done / len(windows))
    return logits


def _group_fields(weights: Mapping[str, Array], field_count: int) -> list[dict[str, Array]]:
    """Return the weights for a few fields at a time."""
    groups = []
    for start in range(0, field_count, _FIELDS_AT_ONCE):
        group = dict(weights)
        for name in weights:
            if name.startswith("fields."):
                group[name] = weights[name][start : start + _FIELDS_AT_ONCE]
        groups.append(group)
    return groups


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
