"""Few-shot classification and extraction with adapters generated for a frozen language model."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from taskfit.errors import TaskfitError
from taskfit.old_names import register_old_names
from taskfit.version import __version__ as __version__

if TYPE_CHECKING:
    from taskfit.documents.readers import read_documents
    from taskfit.estimators.classifier import Classifier
    from taskfit.estimators.extractor import Extractor
    from taskfit.estimators.loading import load
    from taskfit.text.document import Document
    from taskfit.workflows.discover import discover
    from taskfit.workflows.notebook import count, evaluate

__all__ = [
    "Classifier",
    "Document",
    "Extractor",
    "TaskfitError",
    "count",
    "discover",
    "evaluate",
    "load",
    "read_documents",
]

_MODULES = {
    "Classifier": "taskfit.estimators.classifier",
    "Document": "taskfit.text.document",
    "Extractor": "taskfit.estimators.extractor",
    "count": "taskfit.workflows.notebook",
    "discover": "taskfit.workflows.discover",
    "evaluate": "taskfit.workflows.notebook",
    "load": "taskfit.estimators.loading",
    "read_documents": "taskfit.documents.readers",
}

register_old_names()

# The libraries read these as they are imported, here and in every process that this one starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `taskfit --help` does not wait for torch.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'taskfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
