"""Running an encoder in torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import final

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.precision import gains_from_bfloat16, is_in_mixed_precision, mixed_precision
from taskfit.runtimes.base import Job, Result, RunNetwork, Top
from taskfit.runtimes.needs import Network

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

    def trunk(self, ids: Array, mask: Array) -> Tensor:
        with mixed_precision(_predicts_in_half(self.encoder)):
            return self.encoder.run_trunk(self._to_tensor(ids), self._to_tensor(mask), self.layers)

    def top(self, adapter: AdapterArrays | None, tokens: int, *, pooled: bool = True) -> Top:
        encoder = self.encoder
        in_torch = None if adapter is None else Adapter.from_arrays(adapter, encoder.device)
        is_half = _predicts_in_half(encoder)
        dtype = torch.bfloat16 if is_half else None
        folded = encoder.fold(in_torch, dtype) if tokens >= _FOLD_FROM else None

        def run(id_array: Array, mask_array: Array, trunk: Tensor, shift: Array | None) -> Array:
            ids, mask = self._to_tensor(id_array), self._to_tensor(mask_array)
            if shift is not None:
                trunk = trunk + self._to_tensor(shift)[:, :, None]
            with mixed_precision(is_half):
                states = encoder.run_top(
                    ids, mask, trunk, top=self.layers, adapter=in_torch, folded=folded
                )
            return (encoder.pool(states, mask) if pooled else states).cpu().numpy()

        return run

    def network(self, network: Network) -> RunNetwork:
        function = resolve_name(network.builder)(self.encoder, network)

        def run(inputs: Mapping[str, Array]) -> list[Array]:
            outputs = function({name: self._to_tensor(array) for name, array in inputs.items()})
            return [output.cpu().numpy() for output in outputs]

        return run

    @torch.inference_mode()
    def each(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        return [work(job) for job in jobs]

    def _to_tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self.encoder.device)


@torch.inference_mode()
def embed_each_under(
    encoder: Encoder, tokens: Sequence[list[int]], adapters: Sequence[AdapterArrays | None]
) -> Array:
    """Return [rows, features], each row under its own adapter. All are of one shape."""
    in_torch = {a: Adapter.from_arrays(a, encoder.device) for a in filter(None, set(adapters))}
    by_row = [in_torch[adapter] for adapter in filter(None, adapters)]
    with mixed_precision(_predicts_in_half(encoder)):
        return encoder.embed(tokens, by_row or None).cpu().numpy()


def _predicts_in_half(encoder: Encoder) -> bool:
    """Outside a fit, torch on a CPU stays exact: the other runtimes are checked against it."""
    is_gpu = encoder.device.type == "cuda"
    return is_in_mixed_precision() or (
        is_gpu and gains_from_bfloat16(encoder.device, encoder.width)
    )
