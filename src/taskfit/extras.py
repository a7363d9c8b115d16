"""Libraries that only some features need."""

from importlib.util import find_spec

from taskfit.errors import TaskfitError

_MODULES = {
    "cluster": ("distributed",),
    "llm": ("openai",),
    "ocr": ("rapidocr",),
    "serve": ("fastapi", "uvicorn", "filelock"),
}


def require(extra: str, feature: str) -> None:
    """Raise a TaskfitError that names `feature`, unless the extra's libraries are installed."""
    for module in _MODULES[extra]:
        if find_spec(module) is None:
            raise TaskfitError(
                f"{feature} needs {module}, which is not installed. Install taskfit with its "
                f'{extra} extra: pip install "taskfit[{extra}]".'
            )
