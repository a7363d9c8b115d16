"""Opening a saved task of either kind."""

import os
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from taskfit.classify.estimator import Classifier
from taskfit.classify.task import ClassifierTask
from taskfit.errors import TaskfitError
from taskfit.extract.estimator import Extractor
from taskfit.extract.generative.task import ExtractorTask
from taskfit.runtimes.select import RuntimeName, runtime_name
from taskfit.tasks.locate import find_task
from taskfit.tasks.schema import TASKS, ClassifierSpec, ExtractorSpec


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
    if isinstance(task, ClassifierTask):
        return Classifier._restored(task)
    if runtime != "torch":
        raise TaskfitError(f"{path} is an extractor, which runs on torch only. Leave runtime out.")
    return Extractor._restored(task)


def open_task(
    folder: Path, device: str | None, runtime: RuntimeName = "torch"
) -> ClassifierTask | ExtractorTask:
    return restore(folder, *TASKS.load(folder), device, runtime)


def restore(
    folder: Path,
    record: ClassifierSpec | ExtractorSpec,
    tensors: Mapping[str, Tensor],
    device: str | None,
    runtime: RuntimeName,
) -> ClassifierTask | ExtractorTask:
    """An extractor runs on torch, whatever `runtime` says."""
    if isinstance(record, ExtractorSpec):
        return ExtractorTask.restored(folder, record, tensors, device)
    return ClassifierTask.restored(folder, record, tensors, device, runtime)
