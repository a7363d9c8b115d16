"""Few-shot classification and extraction with adapters generated for a frozen language model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from taskfit.errors import TaskfitError

if TYPE_CHECKING:
    from taskfit.tasks.classifier import Classifier
    from taskfit.tasks.extractor import Extractor
    from taskfit.tasks.loading import load

__all__ = ["Classifier", "Extractor", "TaskfitError", "load"]
__version__ = "0.1.0"

_HOMES = {"Classifier": "classifier", "Extractor": "extractor", "load": "loading"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `taskfit --help` does not wait for torch.
    if name in _HOMES:
        return getattr(import_module(f"taskfit.tasks.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'taskfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
