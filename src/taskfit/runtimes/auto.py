"""The runtime `auto`: ONNX where it gives torch's answers and pays for its export, else torch."""

import ctypes
import logging
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path

from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError
from taskfit.runtimes import onnx_cache
from taskfit.runtimes.needs import Placement
from taskfit.runtimes.onnx_afterwards import export_afterwards
from taskfit.runtimes.onnx_parts import BuildRequest, Part
from taskfit.runtimes.policy import Policy, stated_policy

log = logging.getLogger(__name__)

_PAYS_FOR_OPENING = 5e10
"""Operations that a process has asked of a backbone. For MiniLM, about a hundred short texts."""
_PAYS_FOR_EXPORT = 1e12
"""Likewise, about two thousand: torch then takes as long as an export does."""

_operations: Counter[BackboneId] = Counter()
_attempted: set[tuple[BackboneId, frozenset[Part]]] = set()


def chooses_onnx(placement: Placement, parts: Collection[Part], operations: int) -> bool:
    """Return whether to use ONNX Runtime now. If so, the parts are ready.

    Args:
        placement: The backbone, and the device that was asked for.
        parts: What ONNX Runtime would need.
        operations: The work at hand, in floating-point operations.
    """
    backbone = placement.backbone
    if not runs_on_cpu(placement.device):
        return False
    _operations[backbone] += operations
    policy = stated_policy()
    only_predicts = policy <= Policy.AFTERWARDS
    if not only_predicts and _operations[backbone] < _PAYS_FOR_OPENING:
        return False
    if onnx_cache.holds(backbone, parts):
        return True

    attempt = (backbone, frozenset(parts))
    if attempt in _attempted or onnx_cache.was_refused(backbone, parts):
        return False
    if _operations[backbone] < _PAYS_FOR_EXPORT:
        pays_for_next_start = only_predicts and onnx_cache.has_room(placement)
        if not pays_for_next_start:
            return False
        if policy is Policy.AFTERWARDS:
            export_afterwards(placement, parts)
            return False
    _attempted.add(attempt)
    if policy is Policy.IN_BACKGROUND:  # Torch goes on, and a later call finds the parts.
        work = partial(try_to_prepare, placement, parts, announce=False)
        threading.Thread(target=work, daemon=True).start()
        return False
    return try_to_prepare(placement, parts)


def try_to_prepare(
    placement: Placement,
    parts: Collection[Part],
    *,
    announce: bool = True,
    build: Callable[[BuildRequest], None] | None = None,
) -> bool:
    """Return whether the parts could be made ready. If not, say that torch predicts."""
    try:
        onnx_cache.prepare(placement, parts, announce=announce, build=build)
    except TaskfitError as error:  # If the backbone itself is at fault, torch will refuse it too.
        log.info("%s Torch predicts.", str(error).removesuffix(" Use the runtime torch."))
        return False
    return True


def runs_on_cpu(device: str | None) -> bool:
    """Return whether a device, or the default one, is the CPU."""
    return device == "cpu" or (device is None and not _has_gpu())


@cache
def _has_gpu() -> bool:
    """Return whether torch would choose a GPU. It is asked only where a GPU's driver is present."""
    if not Path("/dev/kfd").exists():  # AMD's
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            return False
    import torch

    return torch.cuda.is_available()
