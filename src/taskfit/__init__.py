"""Few-shot text classification with adapters generated for a frozen language model."""

from typing import TYPE_CHECKING, Any

from taskfit.errors import TaskfitError

if TYPE_CHECKING:
    from taskfit.tasks.classifier import Classifier, load

__all__ = ["Classifier", "TaskfitError", "load"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `taskfit --help` does not wait for torch.
    if name in ("Classifier", "load"):
        from taskfit.tasks import classifier

        return getattr(classifier, name)
    raise AttributeError(f"module 'taskfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
