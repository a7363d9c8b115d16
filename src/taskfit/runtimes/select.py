"""The choice of runtime. Its name is checked without importing any of them."""

from typing import TYPE_CHECKING, Literal, get_args

from taskfit.errors import TaskfitError, brief, listing

if TYPE_CHECKING:
    from taskfit.backbones.encoder import Encoder
    from taskfit.backbones.outline import EncoderOutline
    from taskfit.runtimes.base import Runtime
    from taskfit.runtimes.needs import Needs, Placement

RuntimeName = Literal["auto", "torch", "onnx", "onnx-int8"]
_NAMES: tuple[RuntimeName, ...] = get_args(RuntimeName)
ONNX_RUNTIMES = ("onnx", "onnx-int8")
"""Those that only a task with the capability `onnx_runtime` can be given."""


def runtime_name(value: object) -> RuntimeName:
    """Return `value` if it names a runtime, and else refuse it.

    >>> runtime_name("torch")
    'torch'
    """
    for name in _NAMES:
        if name == value:
            return name
    raise TaskfitError(f"runtime is {brief(value)}. Use one of {listing(_NAMES)}.")


def open_outline(name: RuntimeName, placement: "Placement", needs: "Needs") -> "EncoderOutline":
    """Return the encoder's sizes and tokenizer, from the runtime that is to hold its weights."""
    if placement.device in (None, "cpu") and _uses_onnx(name, placement, needs, operations=0):
        from taskfit.runtimes.onnx import open_onnx_outline

        return open_onnx_outline(placement)
    return open_in_torch(placement)  # Which also refuses a device that is not there.


def open_in_torch(placement: "Placement") -> "Encoder":
    """Return the encoder with its weights in torch."""
    from taskfit.backbones.loading import load_encoder

    return load_encoder(placement.backbone, placement.device, placement.bundled)


def open_onnx_if_chosen(
    name: RuntimeName, placement: "Placement", needs: "Needs", operations: int
) -> "Runtime | None":
    """Return ONNX Runtime for work of so many floating-point operations, or None for torch."""
    if not _uses_onnx(name, placement, needs, operations):
        return None
    from taskfit.runtimes.onnx import open_onnx_runtime

    return open_onnx_runtime(placement, needs.layers, int8=name == "onnx-int8")


def _uses_onnx(name: RuntimeName, placement: "Placement", needs: "Needs", operations: int) -> bool:
    """Return whether ONNX Runtime is to be used. If so, all that it needs is made in one go."""
    if name == "torch":
        return False
    from taskfit.runtimes import auto, onnx_cache
    from taskfit.runtimes.onnx_parts import list_parts

    if name == "auto":
        return auto.chooses_onnx(placement, list_parts(needs), operations)
    onnx_cache.prepare(placement, list_parts(needs))
    return True
