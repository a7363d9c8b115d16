"""Reading trees under an adapter, in torch."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array, to_array
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.precision import gains_from_bfloat16, mixed_precision
from taskfit.backbones.trees import Tree, pack
from taskfit.generators.cloze import read_blanks

_ROUNDED_TO = 8
_BATCH_TOKENS = {"cpu": 768}
_GPU_BATCH_TOKENS = 16_384

_FOLDING_LOCK = threading.Lock()
_folded: dict[tuple[Encoder, str], dict[str, Tensor]] = {}
"""Only the latest. The tasks of one generator have one adapter, and so share it."""


@torch.inference_mode()
def read_trees(
    encoder: Encoder,
    trees: Sequence[Tree],
    *,
    adapter: AdapterArrays | None,
    dense: Array,
    blank_id: int,
) -> Iterator[tuple[int, Array]]:
    """Yield each tree's position, and the hidden states of its blanks [blanks, width].

    A tree has a row of its own, whose length depends on that tree alone. So even in bfloat16 its
    answer is the same in any batch.
    """
    is_half = gains_from_bfloat16(encoder.device, encoder.width)
    folded = None if adapter is None else _fold(encoder, adapter, is_half)
    head = torch.tensor(dense, device=encoder.device)
    by_length = defaultdict(list)
    for position, tree in enumerate(trees):
        by_length[-(-len(tree) // _ROUNDED_TO) * _ROUNDED_TO].append(position)
    for length, positions in sorted(by_length.items()):
        size = max(_BATCH_TOKENS.get(encoder.device.type, _GPU_BATCH_TOKENS) // length, 1)
        for start in range(0, len(positions), size):
            batch = positions[start : start + size]
            rows = pack([trees[position] for position in batch], length, blank_id)
            with mixed_precision(is_half):
                hidden = read_blanks(encoder, rows, head, folded=folded)
            sizes = [sum(branch.blanks for branch in trees[at].branches) for at in batch]
            yield from zip(batch, map(to_array, hidden.split(sizes)), strict=True)


def _fold(encoder: Encoder, adapter: AdapterArrays, is_half: bool) -> dict[str, Tensor]:
    key = (encoder, adapter.digest)
    with _FOLDING_LOCK:
        if key not in _folded:
            _folded.clear()
            in_torch = Adapter.from_arrays(adapter, encoder.device)
            _folded[key] = encoder.fold(in_torch, torch.bfloat16 if is_half else torch.float32)
        return _folded[key]
