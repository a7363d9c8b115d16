"""Opening a saved task of either kind."""

import os
from pathlib import Path

from taskfit.tasks.classifier import Classifier
from taskfit.tasks.extractor import Extractor
from taskfit.tasks.fitted import FittedTask
from taskfit.tasks.fitted_fields import FittedFields
from taskfit.tasks.record import TASKS, ExtractorRecord


def load(path: str | os.PathLike[str], *, device: str | None = None) -> Classifier | Extractor:
    """A saved task, ready to predict. It needs its backbone, but not its generator."""
    folder = Path(path)
    record, tensors = TASKS.load(folder)
    if isinstance(record, ExtractorRecord):
        return Extractor._restored(FittedFields.restored(folder, record, tensors, device))
    return Classifier._restored(FittedTask.restored(folder, record, tensors, device))
