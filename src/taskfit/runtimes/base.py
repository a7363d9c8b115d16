"""Reading texts under several adapters, with one pass through the trunk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.batching import batches
from taskfit.backbones.encoder import Encoder

Top = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(ids, mask, the trunk's output) -> vectors [batch, features] or states [batch, tokens, width]."""

Shift = Callable[[int, list[int], Tensor], Tensor]
"""(an adapter's number, a batch's positions, its ids) -> what is added to the trunk's output.

The result must broadcast to [batch, tokens, width].
"""

_HELD_VALUES = 8_000_000
"""How much of the trunk's output is held at a time: 32 MB."""


class Runtime(Protocol):
    """An encoder, cut into trunk and top, for prediction. `ids` and `mask` are [batch, tokens]."""

    @property
    def encoder(self) -> Encoder:
        """The model that it runs."""

    @property
    def batch(self) -> tuple[int, int]:
        """The most padding and the most tokens. A CPU is quickest while they fit in its cache."""

    def trunk(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Return the trunk's output, [batch, tokens, stacks, width]."""

    def top(self, adapter: Adapter | None, tokens: int, *, pooled: bool = True) -> Top:
        """Return a function that runs the top layers.

        Args:
            adapter: What changes them; None for the frozen model.
            tokens: How many tokens the function will read, which says what is worth preparing.
            pooled: Give each row's unit vector. Else give the last layer's token states.
        """

    def each(self, work: Callable[..., Tensor], jobs: Iterable[Sequence[Tensor]]) -> list[Tensor]:
        """Return `work(*job)` for each job, in order."""


def embed_under(
    runtime: Runtime,
    tokens: Sequence[Tensor],
    adapters: Sequence[Adapter | None],
    *,
    shift: Shift | None = None,
) -> Iterator[tuple[int, list[int], Tensor]]:
    """Yield an adapter's number, some positions in `tokens`, and their [positions, features].

    Each row comes once under each adapter, in no fixed order.
    """
    for number, groups, vectors in _run_tops(runtime, tokens, adapters, shift=shift, pooled=True):
        positions = []
        for group in groups:
            positions += group
        yield number, positions, torch.cat(vectors)


def states_under(
    runtime: Runtime,
    tokens: Sequence[Tensor],
    adapters: Sequence[Adapter | None],
    *,
    shift: Shift | None = None,
) -> Iterator[tuple[int, list[int], Tensor]]:
    """Yield an adapter's number, a batch's positions in `tokens`, and its last layer's states.

    The states are [batch, tokens, width], padded on the right to the batch's longest row.
    """
    for number, groups, outputs in _run_tops(runtime, tokens, adapters, shift=shift, pooled=False):
        for positions, states in zip(groups, outputs, strict=True):
            yield number, positions, states


def _run_tops(
    runtime: Runtime,
    tokens: Sequence[Tensor],
    adapters: Sequence[Adapter | None],
    *,
    shift: Shift | None,
    pooled: bool,
) -> Iterator[tuple[int, list[list[int]], list[Tensor]]]:
    """Yield an adapter's number, the positions in each batch of a round, and each one's output."""
    for groups in _plan_rounds([len(row) for row in tokens], runtime):
        inputs = []
        for group in groups:
            inputs.append(runtime.encoder.pad([tokens[position] for position in group]))
        trunks = runtime.each(runtime.trunk, inputs)
        token_count = sum(ids.numel() for ids, _ in inputs)
        for number, adapter in enumerate(adapters):
            jobs = []
            for group, (ids, mask), trunk in zip(groups, inputs, trunks, strict=True):
                if shift is not None:
                    trunk = _add_to_trunk(trunk, shift(number, group, ids))
                jobs.append((ids, mask, trunk))
            top = runtime.top(adapter, token_count, pooled=pooled)
            yield number, groups, runtime.each(top, jobs)


def _add_to_trunk(trunk: Tensor, addition: Tensor) -> Tensor:
    if trunk.shape[2] == 0:
        raise ValueError("Every layer is adapted, so there is no trunk to add to.")
    return trunk + addition.detach().to(trunk).unsqueeze(-2)


def _plan_rounds(lengths: Sequence[int], runtime: Runtime) -> Iterator[list[list[int]]]:
    """Yield as many batches at a time as the trunk's output can be held for."""
    max_padding, max_tokens = runtime.batch
    groups: list[list[int]] = []
    values = 0
    for group in batches(lengths, max_padding, max_tokens):
        if values > _HELD_VALUES:
            yield groups
            groups = []
            values = 0
        groups.append(group)
        values += len(group) * lengths[group[0]] * runtime.encoder.width
    if groups:
        yield groups
