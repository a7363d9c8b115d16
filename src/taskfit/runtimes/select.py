"""The choice of runtime. Its name is checked without importing torch."""

from typing import TYPE_CHECKING, Literal, get_args

from taskfit.errors import TaskfitError, brief, listing
from taskfit.extras import require

if TYPE_CHECKING:
    from taskfit.backbones.encoder import Encoder
    from taskfit.runtimes.base import Runtime

RuntimeName = Literal["torch", "onnx", "onnx-int8"]
_NAMES: tuple[RuntimeName, ...] = get_args(RuntimeName)


def runtime_name(value: object) -> RuntimeName:
    """Return `value` if it names a runtime whose libraries are installed, and else refuse it.

    >>> runtime_name("torch")
    'torch'
    """
    for name in _NAMES:
        if name == value:
            if name != "torch":
                require("onnx", f"The runtime {name}")
            return name
    raise TaskfitError(f"runtime is {brief(value)}. Use one of {listing(_NAMES)}.")


def open_runtime(name: RuntimeName, encoder: "Encoder", layers: int) -> "Runtime":
    """Return the named runtime, for adapters in no more than the encoder's top `layers`."""
    if name == "torch":
        from taskfit.runtimes.torch import TorchRuntime

        return TorchRuntime(encoder, layers)
    from taskfit.runtimes.onnx import open_onnx_runtime

    return open_onnx_runtime(encoder, layers, int8=name == "onnx-int8")
