"""Libraries that only some features need."""

from importlib.util import find_spec

from taskfit.errors import TaskfitError

_MODULES = {
    "cluster": ("distributed",),
    "onnx": ("onnx", "onnxruntime", "onnxscript"),
    "serve": ("fastapi", "uvicorn", "filelock"),
}


def require(extra: str, feature: str) -> None:
    if missing := [name for name in _MODULES[extra] if find_spec(name) is None]:
        raise TaskfitError(
            f"{feature} needs {missing[0]}, which is not installed. Install taskfit with its "
            f'{extra} extra: pip install "taskfit[{extra}]".'
        )
