"""The scikit-learn estimator for classification."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.fitting import Fitter
from taskfit.generators.saved import open_generator
from taskfit.runtimes.names import RuntimeName, runtime_name
from taskfit.tasks.classes import gather
from taskfit.tasks.cut_texts import warn_of_cut_texts
from taskfit.tasks.estimate import estimate as estimate_accuracy
from taskfit.tasks.fitted import FittedTask
from taskfit.tasks.inputs import as_texts
from taskfit.tasks.options import NotFittedError, fit_options
from taskfit.tasks.record import TaskRecord

_CACHE_MEGABYTES = 250


class Classifier(ClassifierMixin, BaseEstimator):
    """Labels texts, given a few examples, the labels' names, or both.

    Args:
        labels: The labels, or a mapping from each to a description. Optional with examples.
        generator: A shipped name, a folder or a Hub id. By default `minilm`.
        backbone: An encoder to use without a trained generator: a folder or a Hub id.
        steps: Refinement steps on the examples; 0 is pure generation.
        control: `"frozen"` uses no adapter, `"shared"` only its task-independent part.
        max_length: Tokens read of each text. By default, the backbone's usual number.
        runtime: What predicts: `"torch"`, `"onnx"` or `"onnx-int8"`. Fitting is always in torch.
        device: A torch device. By default a CUDA GPU if there is one, else the CPU.
        seed: For every random choice in `fit`.

    Attributes:
        classes_: The labels, sorted; the columns of `predict_proba` are in this order.
        estimate_: Cross-validated scores if `fit` was asked and had enough examples, else None.
    """

    runtime: RuntimeName = "torch"  # For estimators that were pickled without one.

    def __init__(
        self,
        labels: Mapping[Any, str | None] | Iterable[Any] | None = None,
        *,
        generator: str | os.PathLike[str] | None = None,
        backbone: str | os.PathLike[str] | None = None,
        steps: int | Literal["auto"] = "auto",
        control: Literal["frozen", "shared"] | None = None,
        max_length: int | None = None,
        runtime: RuntimeName = "torch",
        device: str | None = None,
        seed: int = 0,
    ) -> None:
        self.labels = labels
        self.generator = generator
        self.backbone = backbone
        self.steps = steps
        self.control = control
        self.max_length = max_length
        self.runtime = runtime
        self.device = device
        self.seed = seed

    def fit(self, X: Any = None, y: Any = None, *, estimate: bool = False) -> Self:
        """Fits on texts `X` with labels `y`, or on `labels` alone.

        With `estimate`, also cross-validates into `estimate_`, which up to doubles the time.
        """
        options, runtime = fit_options(self), runtime_name(self.runtime)
        classes, evidence = gather(self.labels, X, y)
        generator, encoder = open_generator(
            options.generator, options.backbone, self.device, options.seed
        )
        spec, length = generator.settings.adapter, encoder.max_length(options.max_length)
        cache = TrunkCache(encoder, spec.layers, length, _CACHE_MEGABYTES)
        warn_of_cut_texts(cache.lengths(evidence.texts).count(length), (length, encoder.longest))
        steps = None if options.steps == "auto" else options.steps
        fitter = Fitter(generator, cache, steps, options.control, options.seed)
        adapter, weight = fitter(evidence)
        record = TaskRecord(
            backbone=encoder.identity,
            adapter=None if adapter is None else spec,
            max_length=length,
            classes=classes,
            declared=self.labels is not None,
            fitted_with=options,
        )
        labels = [entry.label for entry in classes]
        scores = estimate_accuracy(fitter, evidence, labels) if estimate else None
        self._adopt(FittedTask(record, adapter, weight, self.device, runtime))
        self.estimate_ = scores
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """[texts, classes]; each row sums to one."""
        return self._fitted().probabilities(as_texts(X)).numpy()

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label of each text: [texts]."""
        best: NDArray[np.intp] = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the task to a new or empty folder, or over an earlier task, atomically."""
        self._fitted().save(Path(path))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    @classmethod
    def _restored(cls, task: FittedTask) -> Self:
        described = {entry.label: entry.description for entry in task.record.classes}
        labels = described if task.record.declared else None
        options = task.record.fitted_with.model_dump()
        classifier = cls(labels, runtime=task.runtime, device=task.device, **options)
        classifier._adopt(task)
        return classifier

    def _adopt(self, task: FittedTask) -> None:
        labels = [entry.label for entry in task.record.classes]
        self._task = task
        self.classes_: NDArray[Any] = np.array(labels, object if type(labels[0]) is str else None)
        self.estimate_ = None

    def _fitted(self) -> FittedTask:
        if not hasattr(self, "_task"):
            raise NotFittedError("This Classifier is not fitted yet. Call fit first.")
        if self.runtime != self._task.runtime:
            self._task = replace(self._task, runtime=runtime_name(self.runtime))
        return self._task
