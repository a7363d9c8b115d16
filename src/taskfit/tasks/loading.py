"""Opening a saved task of either kind."""

import os
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from taskfit.errors import TaskfitError
from taskfit.runtimes.names import RuntimeName, runtime_name
from taskfit.tasks.classifier import Classifier
from taskfit.tasks.extractor import Extractor
from taskfit.tasks.fitted import FittedTask
from taskfit.tasks.fitted_fields import FittedFields
from taskfit.tasks.places import find_task
from taskfit.tasks.record import TASKS, ExtractorRecord, TaskRecord


def load(
    path: str | os.PathLike[str], *, device: str | None = None, runtime: RuntimeName = "torch"
) -> Classifier | Extractor:
    """A saved task, ready to predict. It needs its backbone, but not its generator.

    Args:
        path: A folder, a Hub id, or a bundle of one task.
        device: A torch device. By default a CUDA GPU if there is one, else the CPU.
        runtime: What a classifier predicts with: `"torch"`, `"onnx"` or `"onnx-int8"`.
    """
    runtime = runtime_name(runtime)
    task = open_task(find_task(path).folder, device, runtime)
    if isinstance(task, FittedTask):
        return Classifier._restored(task)
    if runtime != "torch":
        raise TaskfitError(f"{path} is an extractor, which runs on torch only. Leave runtime out.")
    return Extractor._restored(task)


def open_task(
    folder: Path, device: str | None, runtime: RuntimeName = "torch"
) -> FittedTask | FittedFields:
    return restore(folder, *TASKS.load(folder), device, runtime)


def restore(
    folder: Path,
    record: TaskRecord | ExtractorRecord,
    tensors: Mapping[str, Tensor],
    device: str | None,
    runtime: RuntimeName,
) -> FittedTask | FittedFields:
    """An extractor runs on torch, whatever `runtime` says."""
    if isinstance(record, ExtractorRecord):
        return FittedFields.restored(folder, record, tensors, device)
    return FittedTask.restored(folder, record, tensors, device, runtime)
