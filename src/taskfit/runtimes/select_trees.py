"""The choice of runtime for a ModernBERT that reads trees, or the rows of a tagger."""

import threading
from functools import lru_cache

from taskfit.adapters.arrays import AdapterArrays
from taskfit.runtimes import onnx_cache
from taskfit.runtimes.auto import runs_on_cpu, try_to_prepare
from taskfit.runtimes.needs import Placement
from taskfit.runtimes.onnx_parts import OUTLINE, BuildRequest, Part
from taskfit.runtimes.onnx_trees import TreeSession
from taskfit.runtimes.select import RuntimeName

_NARROWEST_FOR_INT8 = 256
"""A narrower model gains no speed, and has too few channels to average the rounding out."""
_OPENING_LOCK = threading.Lock()


def name_trees(name: RuntimeName, adapter: AdapterArrays | None) -> Part:
    """Return the part that reads trees under the adapter."""
    digest = None if adapter is None else adapter.digest
    return Part(kind="trees", folded=digest, int8=name != "onnx")


def name_rows(name: RuntimeName, layers: int) -> Part:
    """Return the part that reads rows, under any low-rank adapter in the top layers."""
    return Part(kind="rows", layers=layers, int8=name != "onnx")


def open_if_chosen(
    name: RuntimeName,
    placement: Placement,
    part: Part,
    *,
    width: int,
    adapter: AdapterArrays | None = None,
) -> TreeSession | None:
    """Return the part's session that this process shares, or None for torch.

    `auto` takes 8 bits on a CPU whatever the size of the job, so a text always gets one answer.
    """
    is_worth_it = width >= _NARROWEST_FOR_INT8 and runs_on_cpu(placement.device)
    if name == "torch" or (name == "auto" and not is_worth_it):
        return None

    def build(request: BuildRequest) -> None:
        from taskfit.runtimes.modernbert_shipped import is_shipped, write_shipped

        if is_shipped(request.backbone):
            write_shipped(request, adapter)
        else:
            from taskfit.runtimes.modernbert_checked import write_checked

            write_checked(request, placement, adapter)

    with _OPENING_LOCK:
        parts = [OUTLINE, part]
        if name != "auto":
            onnx_cache.prepare(placement, parts, build=build)
        elif onnx_cache.was_refused(placement.backbone, parts) or not try_to_prepare(
            placement, parts, build=build
        ):
            return None
        return _open_session(onnx_cache.fetch(placement, part))


_open_session = lru_cache(maxsize=2)(TreeSession)
