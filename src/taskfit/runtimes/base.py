"""Embedding texts under several adapters, with one pass through the trunk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.batching import batches
from taskfit.backbones.encoder import Encoder

Top = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(ids, mask, the trunk's output) -> unit vectors [batch, features]."""

_HELD_VALUES = 8_000_000
"""Of the trunk's output at a time: 32 MB."""


class Runtime(Protocol):
    """`ids` and `mask` are [batch, tokens]."""

    @property
    def encoder(self) -> Encoder: ...

    @property
    def batch(self) -> tuple[int, int]:
        """The most padding and the most tokens. A CPU is quickest while they fit in its cache."""

    def trunk(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[batch, tokens, stacks, width]."""

    def top(self, adapter: Adapter | None, tokens: int) -> Top:
        """`tokens`: how many it will read."""

    def each(self, work: Callable[..., Tensor], jobs: Iterable[Sequence[Tensor]]) -> list[Tensor]:
        """`work(*job)` for each job, in order."""


def embed_under(
    runtime: Runtime, tokens: Sequence[Tensor], adapters: Sequence[Adapter | None]
) -> Iterator[tuple[int, list[int], Tensor]]:
    """Yields an adapter's number, some positions in `tokens`, and their [positions, features]."""
    encoder = runtime.encoder
    for groups in _rounds([len(row) for row in tokens], runtime):
        inputs = [encoder.pad([tokens[position] for position in group]) for group in groups]
        trunks = runtime.each(runtime.trunk, inputs)
        jobs = [(*pair, below) for pair, below in zip(inputs, trunks, strict=True)]
        positions = [position for group in groups for position in group]
        count = sum(ids.numel() for ids, _ in inputs)
        for number, adapter in enumerate(adapters):
            yield number, positions, torch.cat(runtime.each(runtime.top(adapter, count), jobs))


def _rounds(lengths: Sequence[int], runtime: Runtime) -> Iterator[list[list[int]]]:
    """As many batches at a time as the trunk's output can be held for."""
    groups: list[list[int]] = []
    values = 0
    for group in batches(lengths, *runtime.batch):
        if values > _HELD_VALUES:
            yield groups
            groups, values = [], 0
        groups.append(group)
        values += len(group) * lengths[group[0]] * runtime.encoder.wired.width
    if groups:
        yield groups
