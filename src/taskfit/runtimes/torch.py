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
_CPU_BATCH = (48, 1024)
_GPU_BATCH = (2048, 16384)


@final
@dataclass(frozen=True)
class TorchRuntime:
    """A `Runtime` that runs the encoder as it is, with adapters in its top `layers`."""

    encoder: Encoder
    layers: int

    @property
    def batch(self) -> tuple[int, int]:
        return _CPU_BATCH if self.encoder.device.type == "cpu" else _GPU_BATCH

    def trunk(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.encoder.run_trunk(ids, mask, self.layers)

    def top(self, adapter: Adapter | None, tokens: int, *, pooled: bool = True) -> Top:
        folded = self.encoder.fold(adapter) if tokens >= _FOLD_FROM else None

        def run(ids: Tensor, mask: Tensor, trunk: Tensor) -> Tensor:
            states = self.encoder.run_top(
                ids, mask, trunk, top=self.layers, adapter=adapter, folded=folded
            )
            return self.encoder.pool(states, mask) if pooled else states

        return run

    @torch.inference_mode()
    def each(self, work: Callable[..., Tensor], jobs: Iterable[Sequence[Tensor]]) -> list[Tensor]:
        return [work(*job) for job in jobs]
