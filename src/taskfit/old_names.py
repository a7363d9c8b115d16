"""Where version 0.1.0 kept the classes that its pickled estimators name.

A pickle refers to each class by its module. These stand-in modules let `pickle.load` and
`joblib.load` find the classes that have moved since. Newer pickles name only public classes.
"""

import sys
from collections.abc import Mapping
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

MOVED_CLASSES: dict[str, dict[str, str]] = {
    "taskfit.data": {},
    "taskfit.data.columns": {"Columns": "taskfit.text.names:Columns"},
    "taskfit.evaluation": {},
    "taskfit.evaluation.metrics": {
        "Confusion": "taskfit.metrics.classification:Confusion",
        "LabelScore": "taskfit.metrics.classification:LabelScore",
        "Scores": "taskfit.metrics.classification:Scores",
    },
    "taskfit.tasks": {},
    "taskfit.tasks.classifier": {"Classifier": "taskfit:Classifier"},
    "taskfit.tasks.extractor": {"Extractor": "taskfit:Extractor"},
    "taskfit.tasks.fitted": {"FittedTask": "taskfit.old_names:PickledTask"},
    "taskfit.tasks.fitted_fields": {"FittedFields": "taskfit.old_names:PickledTask"},
    "taskfit.tasks.record": {
        "ClassRecord": "taskfit.model.outputs.labels:ClassRecord",
        "ExtractorRecord": "taskfit.old_names:PickledRecord",
        "FieldRecord": "taskfit.old_names:PickledRecord",
        "FitOptions": "taskfit.model.options:FitOptions",
        "TaskRecord": "taskfit.old_names:PickledRecord",
    },
}


class PickledTask:
    """Receives the attributes of an old fitted task, which its estimator then converts."""


class PickledRecord(dict[str, Any]):
    """Receives the keys of an old task's description, which are then upgraded."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state["__dict__"])


class _MovedModule(ModuleType):
    """A module whose classes are imported from their new homes on first use."""

    def __init__(self, name: str, homes: Mapping[str, str]) -> None:
        super().__init__(name)
        self.__path__ = []
        self._homes = homes

    def __getattr__(self, name: str) -> object:
        if name not in self._homes:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return resolve_name(self._homes[name])


def register_old_names() -> None:
    """Make the old modules importable."""
    for name, homes in MOVED_CLASSES.items():
        sys.modules.setdefault(name, _MovedModule(name, homes))
