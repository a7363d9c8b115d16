"""The choice of runtime, checked without torch."""

from typing import TYPE_CHECKING, Literal, get_args

from taskfit.errors import TaskfitError, brief, listing
from taskfit.extras import require

if TYPE_CHECKING:
    from taskfit.backbones.encoder import Encoder
    from taskfit.runtimes.base import Runtime

RuntimeName = Literal["torch", "onnx", "onnx-int8"]


def runtime_name(value: object) -> RuntimeName:
    names: tuple[RuntimeName, ...] = get_args(RuntimeName)
    name = next((name for name in names if name == value), None)
    if name is None:
        raise TaskfitError(f"runtime is {brief(value)}. Use one of {listing(names)}.")
    if name != "torch":
        require("onnx", f"The runtime {name}")
    return name


def open_runtime(name: RuntimeName, encoder: "Encoder", layers: int) -> "Runtime":
    """For adapters in no more than the top `layers`."""
    if name == "torch":
        from taskfit.runtimes.torch import TorchRuntime

        return TorchRuntime(encoder, layers)
    from taskfit.runtimes.onnx import onnx_runtime

    return onnx_runtime(encoder, layers, int8=name == "onnx-int8")
