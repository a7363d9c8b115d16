"""Running an encoder in torch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.encoder import Encoder
from taskfit.runtimes.base import Top

_FOLD_FROM = 500
"""Tokens. For fewer, merging the weights costs more than it saves."""
_CPU_BATCH, _GPU_BATCH = (48, 1024), (2048, 16384)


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
