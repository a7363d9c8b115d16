"""`load`: a saved task of any kind, as an estimator."""

import os
from pkgutil import resolve_name

from taskfit.errors import TaskfitError
from taskfit.estimators.classifier import Classifier
from taskfit.estimators.extractor import Extractor
from taskfit.model.locate import find_task, read_task
from taskfit.model.task import Task
from taskfit.runtimes.select import ONNX_RUNTIMES, RuntimeName, runtime_name


def load(
    path: str | os.PathLike[str], *, device: str | None = None, runtime: RuntimeName = "auto"
) -> Classifier | Extractor:
    """Open a saved task, ready to predict. It needs its backbone, but not its generator.

    Args:
        path: A folder, a Hub id, or a bundle of one task.
        device: A torch device. By default a CUDA GPU if there is one, else the CPU.
        runtime: What predicts: `"auto"`, `"torch"`, `"onnx"` or `"onnx-int8"`. The first takes
            ONNX Runtime where it is quicker and gives torch's answers.

    Returns:
        A fitted `Classifier` or `Extractor`, with the options that it was saved with.

    Raises:
        TaskfitError: If the task is missing or damaged, or cannot use the runtime.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> from taskfit import Classifier, load
        >>> with TemporaryDirectory() as folder:
        ...     Classifier(["billing", "delivery"]).fit().save(folder)
        ...     classifier = load(folder)
        >>> classifier.predict(["My parcel has not arrived"]).tolist()
        ['delivery']
    """
    runtime = runtime_name(runtime)
    saved = read_task(find_task(path).folder)
    if runtime in ONNX_RUNTIMES and "onnx_runtime" not in saved.spec.capabilities:
        raise TaskfitError(
            f"{path} runs on torch only, as generative extractors do. Leave runtime out."
        )
    task = Task.restore(saved, device, runtime)
    estimator_class = resolve_name(saved.spec.outputs[0].estimator)
    estimator: Classifier | Extractor = estimator_class.from_task(task)
    return estimator
