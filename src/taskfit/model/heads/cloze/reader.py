"""Reading the blanks of trees under an adapter, in torch."""

import threading
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array, to_array
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.precision import gains_from_bfloat16, mixed_precision
from taskfit.backbones.trees import Tree, batch_alike, pack

_ROUNDED_TO = 8
"""Torch compiles a kernel for each shape, so it gets few of them."""
_CPU_BATCH_TOKENS = 768
_GPU_BATCH_TOKENS = 16_384
_FOLDING_LOCK = threading.Lock()
_folded: dict[tuple[Encoder, str], dict[str, Tensor]] = {}
"""Only the latest. The tasks of one generator have one adapter, and so share it."""


@torch.inference_mode()
def read_in_torch(
    encoder: Encoder,
    adapter: AdapterArrays | None,
    trees: Sequence[Tree],
    blank_id: int,
    dense: Array,
) -> Iterator[tuple[list[int], Array]]:
    """Yield the positions of some trees, and the hidden states of their blanks [blanks, width]."""
    is_half = gains_from_bfloat16(encoder.device, encoder.width)
    folded = None if adapter is None else _fold(encoder, adapter, is_half)
    head = torch.tensor(dense, device=encoder.device)
    tokens = _CPU_BATCH_TOKENS if encoder.device.type == "cpu" else _GPU_BATCH_TOKENS
    for positions, length in batch_alike(trees, rounded_to=_ROUNDED_TO, tokens=tokens):
        rows = pack([trees[at] for at in positions], length, blank_id)
        with mixed_precision(is_half):
            hidden = to_array(encoder.read_blanks(rows, head, folded=folded))
        yield positions, hidden


def _fold(encoder: Encoder, adapter: AdapterArrays, is_half: bool) -> dict[str, Tensor]:
    key = (encoder, adapter.digest)
    with _FOLDING_LOCK:
        if key not in _folded:
            _folded.clear()
            in_torch = Adapter.from_arrays(adapter, encoder.device)
            _folded[key] = encoder.fold(in_torch, torch.bfloat16 if is_half else torch.float32)
        return _folded[key]
