"""`load`: a saved task of any kind, as an estimator."""

import os
from pkgutil import resolve_name

from taskfit.classify.estimator import Classifier
from taskfit.errors import TaskfitError
from taskfit.extract.estimator import Extractor
from taskfit.runtimes.select import ONNX_RUNTIMES, RuntimeName, runtime_name
from taskfit.tasks.kinds import KINDS, read_task, restore_task
from taskfit.tasks.locate import find_task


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
    task = restore_task(saved, device, runtime)
    estimator_class = resolve_name(KINDS[saved.spec.task].estimator)
    estimator: Classifier | Extractor = estimator_class.from_task(task)
    return estimator
