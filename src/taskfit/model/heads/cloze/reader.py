"""Reading the blanks of trees under an adapter, in torch."""

import threading

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array, to_array
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.precision import gains_from_bfloat16, mixed_precision
from taskfit.backbones.trees import TreeRows

_FOLDING_LOCK = threading.Lock()
_folded: dict[tuple[Encoder, str], dict[str, Tensor]] = {}
"""Only the latest. The tasks of one generator have one adapter, and so share it."""


@torch.inference_mode()
def read_in_torch(
    encoder: Encoder, adapter: AdapterArrays | None, rows: TreeRows, dense: Array
) -> Array:
    """Return the hidden states of the rows' blanks, [blanks, width]."""
    is_half = gains_from_bfloat16(encoder.device, encoder.width)
    folded = None if adapter is None else _fold(encoder, adapter, is_half)
    head = torch.tensor(dense, device=encoder.device)
    with mixed_precision(is_half):
        return to_array(encoder.read_blanks(rows, head, folded=folded))


def _fold(encoder: Encoder, adapter: AdapterArrays, is_half: bool) -> dict[str, Tensor]:
    key = (encoder, adapter.digest)
    with _FOLDING_LOCK:
        if key not in _folded:
            _folded.clear()
            in_torch = Adapter.from_arrays(adapter, encoder.device)
            _folded[key] = encoder.fold(in_torch, torch.bfloat16 if is_half else torch.float32)
        return _folded[key]
