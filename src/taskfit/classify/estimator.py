"""The scikit-learn estimator for classification."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from taskfit.backbones.tokenizing import MOST_WINDOWS, WindowTokenizer
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.classify.cross_validate import estimate as estimate_accuracy
from taskfit.classify.decision import checked_cutoffs, with_cutoffs
from taskfit.classify.digests import digests
from taskfit.classify.fit import Fitter
from taskfit.classify.task import ClassifierTask
from taskfit.classify.training_set import gather
from taskfit.generators.loading import open_generator
from taskfit.runtimes.select import RuntimeName, runtime_name
from taskfit.tasks.cut_texts import warn_of_cut_texts
from taskfit.tasks.language import warn_of_language
from taskfit.tasks.options import NotFittedError, fit_options, flag
from taskfit.tasks.schema import ClassifierSpec
from taskfit.tasks.validation import as_label_sets, as_texts
from taskfit.text.labels import SEPARATORS

_CACHE_MEGABYTES = 250


class Classifier(ClassifierMixin, BaseEstimator):
    """Labels texts, given a few examples, the labels' names, or both.

    Args:
        labels: The labels, or a mapping from each to a description. Optional with examples.
        generator: `minilm` (the default), `mpnet`, a folder or a Hub id.
        backbone: An encoder to use without a trained generator: a folder or a Hub id.
        steps: Refinement steps on the examples; 0 is pure generation.
        control: `"frozen"` uses no adapter, `"shared"` only its task-independent part.
        abstain_below: Under this confidence the prediction is None.
        other: The label that means "none of these". With one more label, the task is yes or no.
        multi_label: Each text has a list of labels, which may be empty.
        threshold: The probability from which a label is in that list.
        clean: HTML, signatures and quoted replies are kept from the model.
        max_length: Only so many tokens of a text are read. By default, it is read in windows.
        runtime: What predicts: `"torch"`, `"onnx"` or `"onnx-int8"`. Fitting is always in torch.
        device: A torch device. By default a CUDA GPU if there is one, else the CPU.
        seed: For every random choice in `fit`.

    Attributes:
        classes_: The labels, sorted; the columns of `predict_proba` are in this order.
        estimate_: Cross-validated scores if `fit` was asked and had enough examples, else None.
    """

    # For estimators that were pickled without these.
    runtime: RuntimeName = "torch"
    abstain_below: float | None = None
    other: Any = None
    multi_label, threshold, clean = False, 0.5, False

    def __init__(
        self,
        labels: Mapping[Any, str | None] | Iterable[Any] | None = None,
        *,
        generator: str | os.PathLike[str] | None = None,
        backbone: str | os.PathLike[str] | None = None,
        steps: int | Literal["auto"] = "auto",
        control: Literal["frozen", "shared"] | None = None,
        abstain_below: float | None = None,
        other: Any = None,
        multi_label: bool = False,
        threshold: float = 0.5,
        clean: bool = False,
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
        self.abstain_below = abstain_below
        self.other = other
        self.multi_label = multi_label
        self.threshold = threshold
        self.clean = clean
        self.max_length = max_length
        self.runtime = runtime
        self.device = device
        self.seed = seed

    def fit(self, X: Any = None, y: Any = None, *, estimate: bool = False) -> Self:
        """Fits on texts `X` with labels `y`, or on `labels` alone.

        With `estimate`, also cross-validates into `estimate_`, which up to doubles the time.
        """
        options, runtime = fit_options(self), runtime_name(self.runtime)
        multi_label, clean = flag(self.multi_label, "multi_label"), flag(self.clean, "clean")
        cutoffs = checked_cutoffs(multi_label, **self._cutoffs)
        found = gather(self.labels, X, y, other=self.other, multi_label=multi_label, clean=clean)
        generator, encoder = open_generator(
            options.generator, options.backbone, self.device, options.seed
        )
        spec, length = generator.settings.adapter, encoder.max_length(options.max_length)
        written = "".join(str(entry.label) for entry in found.classes)
        record = ClassifierSpec(
            backbone=encoder.identity,
            adapter=None if options.control == "frozen" else spec,
            max_length=length,
            windows=MOST_WINDOWS if options.max_length is None else 1,
            clean=clean,
            classes=found.classes,
            other=found.other,
            multi_label=multi_label,
            separator=next((mark for mark in SEPARATORS if mark not in written), "\n"),
            declared=self.labels is not None,
            fitted_with=options,
            **cutoffs,
        )
        cache, evidence = TrunkCache(encoder, spec.layers, length, _CACHE_MEGABYTES), found.evidence
        _warn_of_examples(WindowTokenizer(encoder, length, record.windows), cache, evidence.texts)
        steps = None if options.steps == "auto" else options.steps
        fitter = Fitter(
            generator,
            cache,
            steps,
            options.control,
            options.seed,
            record.other_number,
            record.windows,
        )
        fit = fitter(evidence)
        weight, (factor, floor) = fit.weight[: len(record.classes)], fit.calibration
        seen = digests(found.texts).unique()
        task = ClassifierTask(record, fit.adapter, weight, self.device, runtime, None, floor, seen)
        scores = estimate_accuracy(fitter, evidence, task, factor) if estimate else None
        self._adopt(task)
        self.estimate_ = scores
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """[texts, classes]; each row sums to one, unless the task is multi-label."""
        return self._fitted().probabilities(as_texts(X)).numpy()

    def predict(self, X: Any) -> Any:
        """An array of each text's most probable label, with None where the task abstains.

        For a multi-label task, a list of lists.
        """
        task, probabilities = self._fitted(), self.predict_proba(X)
        if task.record.multi_label:
            return [self.classes_[row].tolist() for row in probabilities >= task.record.threshold]
        labels = self.classes_[probabilities.argmax(axis=1)]
        if task.record.abstain_below is None:
            return labels
        labels = labels.astype(object)
        labels[probabilities.max(axis=1) < task.record.abstain_below] = None
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts that get exactly their labels. An abstention counts as wrong."""
        record = self._fitted().record
        if not record.multi_label and record.abstain_below is None:
            return float(super().score(X, y, sample_weight))
        found = self.predict(X) if record.multi_label else [[label] for label in self.predict(X)]
        right = [own == truth for own, truth in zip(found, as_label_sets(y), strict=True)]
        return float(np.average(right, weights=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the task to a new or empty folder, or over an earlier task, atomically."""
        self._fitted().save(Path(path))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    @classmethod
    def _restored(cls, task: ClassifierTask) -> Self:
        described = {entry.label: entry.description for entry in task.record.classes}
        labels = described if task.record.declared else None
        own = {"abstain_below", "other", "multi_label", "threshold", "clean"}
        options = task.record.fitted_with.model_dump() | task.record.model_dump(include=own)
        classifier = cls(labels, runtime=task.runtime, device=task.device, **options)
        classifier._adopt(task)
        return classifier

    def _adopt(self, task: ClassifierTask) -> None:
        labels = task.record.labels
        self._task = task
        self.classes_: NDArray[Any] = np.array(labels, object if type(labels[0]) is str else None)
        self.estimate_ = None

    def _fitted(self) -> ClassifierTask:
        if not hasattr(self, "_task"):
            raise NotFittedError("This Classifier is not fitted yet. Call fit first.")
        task = self._task
        if self.runtime != task.runtime or any(
            value != getattr(task.record, option) for option, value in self._cutoffs.items()
        ):
            record = with_cutoffs(task.record, **self._cutoffs)
            self._task = replace(task, record=record, runtime=runtime_name(self.runtime))
        return self._task

    @property
    def _cutoffs(self) -> dict[str, Any]:
        return {"abstain_below": self.abstain_below, "threshold": self.threshold}


def _warn_of_examples(reader: WindowTokenizer, cache: TrunkCache, texts: Sequence[str]) -> None:
    warn_of_language(reader.encoder, texts)
    long = [t for t, size in zip(texts, cache.lengths(texts), strict=True) if size == reader.length]
    cut = sum(reader([text]).cut for text in long)
    warn_of_cut_texts(cut, (reader.reach, reader.encoder.longest))
