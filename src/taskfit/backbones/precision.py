"""When and how a backbone multiplies in bfloat16."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from taskfit.errors import TaskfitError

_NARROWEST_FOR_BFLOAT16 = 256
"""In a narrower model, converting the numbers costs more than the products gain."""
_MIXED: ContextVar[bool] = ContextVar("taskfit_mixed", default=False)

# On a CPU, torch compiles a bfloat16 kernel for each shape of batch, and its two caches of 1,024
# come to 450 MB. They can be sized only through the environment, before their first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")


def is_mixed(precision: str) -> bool:
    """Return whether the precision is bfloat16, and refuse one that is not supported."""
    if precision not in ("no", "fp32", "bf16"):
        raise TaskfitError(
            f"The precision {precision} is not supported: T5 overflows in fp16, and an inner "
            "loop's gradients underflow. Use bf16 or fp32."
        )
    return precision == "bf16"


def gains_from_bfloat16(device: torch.device, width: int) -> bool:
    """Return whether this processor multiplies a model's matrices faster in bfloat16."""
    if width < _NARROWEST_FOR_BFLOAT16:
        return False
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def mixed_precision(enabled: bool) -> Iterator[None]:
    """Make backbones multiply in bfloat16. Generators, heads and losses keep their precision."""
    token = _MIXED.set(enabled)
    try:
        yield
    finally:
        _MIXED.reset(token)


def is_in_mixed_precision() -> bool:
    """Return whether `mixed_precision` is enabled for this call."""
    return _MIXED.get()


@contextmanager
def autocast(model: nn.Module) -> Iterator[None]:
    """Run the model in the precision that `mixed_precision` has set."""
    if not _MIXED.get():
        yield
        return
    device = next(model.parameters()).device.type
    # On a CPU, the fused attention's backward pass is several times slower in bfloat16.
    is_slow = device == "cpu" and torch.is_grad_enabled()
    attention = sdpa_kernel(SDPBackend.MATH) if is_slow else nullcontext()
    with torch.autocast(device, torch.bfloat16), attention:
        yield
