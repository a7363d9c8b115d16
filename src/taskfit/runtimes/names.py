"""The choice of runtime, checked without torch."""

from typing import Literal, get_args

from taskfit.errors import TaskfitError, brief, listing
from taskfit.extras import require

RuntimeName = Literal["torch", "onnx", "onnx-int8"]


def runtime_name(value: object) -> RuntimeName:
    names: tuple[RuntimeName, ...] = get_args(RuntimeName)
    name = next((name for name in names if name == value), None)
    if name is None:
        raise TaskfitError(f"runtime is {brief(value)}. Use one of {listing(names)}.")
    if name != "torch":
        require("onnx", f"The runtime {name}")
    return name
