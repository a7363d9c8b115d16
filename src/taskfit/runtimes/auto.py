"""The runtime `auto`: ONNX where it gives torch's answers and pays for its export, else torch.

A process that has not imported transformers was started to predict. Importing it would take
longer than most predictions do, so the graphs are made at once, and every later start gains.
A process that has it already, as after a fit, stays with torch until there is enough work.
"""

import ctypes
import logging
import sys
import threading
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError
from taskfit.runtimes import onnx_cache
from taskfit.runtimes.needs import Placement
from taskfit.runtimes.onnx_parts import Part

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
    is_starting = "transformers" not in sys.modules
    if not is_starting and _operations[backbone] < _PAYS_FOR_OPENING:
        return False
    if onnx_cache.holds(backbone, parts):
        return True

    attempt = (backbone, frozenset(parts))
    if attempt in _attempted or onnx_cache.was_refused(backbone, parts):
        return False
    pays_for_next_start = is_starting and onnx_cache.has_room(placement)
    if not pays_for_next_start and _operations[backbone] < _PAYS_FOR_EXPORT:
        return False
    _attempted.add(attempt)
    # A script might end before an export beside it did, and so pay for one on every run.
    if is_starting or threading.current_thread() is threading.main_thread():
        return _prepare_now(placement, parts)
    # A server's requests should not wait. Torch goes on, and a later call finds the parts.
    threading.Thread(target=_prepare_quietly, args=(placement, parts), daemon=True).start()
    return False


def _prepare_now(placement: Placement, parts: Collection[Part]) -> bool:
    try:
        onnx_cache.prepare(placement, parts)
    except onnx_cache.NoOnnxFormError:
        log.info("It has no ONNX form that gives torch's answers, so torch predicts.")
        return False
    except TaskfitError:  # If the backbone itself is at fault, loading it in torch says so.
        return False
    return True


def _prepare_quietly(placement: Placement, parts: Collection[Part]) -> None:
    with suppress(TaskfitError):
        onnx_cache.prepare(placement, parts, announce=False)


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
