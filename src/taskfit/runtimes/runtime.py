"""Embedding texts under several adapters, with one pass through the trunk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, final

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.batching import batches
from taskfit.backbones.encoder import Encoder
from taskfit.runtimes.names import RuntimeName

Top = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(ids, mask, the trunk's output) -> unit vectors [batch, features]."""

_FOLD_FROM = 500
"""Tokens. For fewer, merging the weights costs more than it saves."""
_HELD_VALUES = 8_000_000
"""Of the trunk's output at a time: 32 MB."""
_CPU_BATCH, _GPU_BATCH = (48, 1024), (2048, 16384)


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


@final
@dataclass(frozen=True)
class TorchRuntime:
    encoder: Encoder
    layers: int

    @property
    def batch(self) -> tuple[int, int]:
        return _CPU_BATCH if self.encoder.device.type == "cpu" else _GPU_BATCH

    def trunk(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.encoder.wired.trunk(ids, mask, self.layers)

    def top(self, adapter: Adapter | None, tokens: int) -> Top:
        wired = self.encoder.wired
        folded = wired.fold(adapter) if tokens >= _FOLD_FROM else None
        return lambda ids, mask, below: self.encoder.pool(
            wired.from_trunk(ids, mask, below, self.layers, adapter, folded), mask
        )

    @torch.inference_mode()
    def each(self, work: Callable[..., Tensor], jobs: Iterable[Sequence[Tensor]]) -> list[Tensor]:
        return [work(*job) for job in jobs]


def open_runtime(name: RuntimeName, encoder: Encoder, layers: int) -> Runtime:
    """For adapters in no more than the top `layers`."""
    if name == "torch":
        return TorchRuntime(encoder, layers)
    from taskfit.runtimes.onnx_runtime import onnx_runtime

    return onnx_runtime(encoder, layers, int8=name == "onnx-int8")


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
