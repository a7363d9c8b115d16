"""The scikit-learn estimator for classification."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from sklearn.base import ClassifierMixin

from taskfit.errors import TaskfitError
from taskfit.estimators import matrix_labels
from taskfit.estimators.base import TaskEstimator
from taskfit.metrics.classification import Scores
from taskfit.model.declare import declare_labels, labelled_examples
from taskfit.model.heads.labelling import LabelHead
from taskfit.model.options import check_options
from taskfit.model.outputs.labels import LabellingOptions
from taskfit.model.task import Task
from taskfit.model.validation import as_label_sets, as_texts
from taskfit.runtimes.select import RuntimeName
from taskfit.text.labels import LabelSet, scale_values
from taskfit.text.predictions import log_warnings


class Classifier(ClassifierMixin, TaskEstimator):
    """Label texts, given a few examples, the labels' names, or both.

    Args:
        labels: The labels, or a mapping from each to a description. Optional with examples.
        question: What to ask of each text. Without labels, the answers are no and yes.
        ordered: The labels are a scale, listed from low to high. Near misses then cost less in
            the fit, and `predict_expected` gives a number.
        generator: `"fast"` or `"accurate"`, for the best shipped one of that size; or a shipped
            name, a folder or a Hub id. The default is `"accurate"` for a question, a scale or
            several labels a text, and else `"fast"`.
        backbone: An encoder to use without a trained generator: a folder or a Hub id.
        steps: Refinement steps on the examples; 0 is pure generation.
        control: `"frozen"` uses no adapter, `"shared"` only its task-independent part, and
            `"shuffled"` that of another question or task.
        abstain_below: Under this confidence the prediction is None.
        other: The label that means "none of these". With one more label, the task is yes or no.
        multi_label: Each text has a list of labels, which may be empty.
        threshold: The probability from which a label is in that list.
        sentiment: With `multi_label`, `predict_details` gives the feeling toward each label.
        clean: HTML, signatures and quoted replies are kept from the model.
        max_length: Only so many tokens of a text are read. By default, it is read in windows.
        runtime: What predicts: `"auto"`, `"torch"`, `"onnx"` or `"onnx-int8"`. The first takes
            ONNX Runtime where it is quicker and gives torch's answers. Fitting is always in torch.
        device: A torch device. By default a CUDA GPU if there is one, else the CPU.
        seed: For every random choice in `fit`.

    Attributes:
        classes_: The labels: sorted or, on a scale, from low to high. The columns of
            `predict_proba` are in this order.
        estimate_: Cross-validated scores if `fit` was asked and had enough examples, else None.

    Notes:
        `cross_val_predict(method="predict_proba")` and scikit-learn's ensembles replace the labels
        by 0, 1, 2 before they fit, which hides their names. Give the names back by number, in
        sorted order: `Classifier({0: "billing", 1: "bug"})`.

        scikit-learn's metrics refuse None, so search without `abstain_below`, or with the default
        score. If `other` has no examples, give `log_loss` all of `classes_` as its `labels`.

    Examples:
        From the labels' names and descriptions alone:

        >>> from taskfit import Classifier
        >>> labels = {"billing": "charges and refunds", "bug": "something is broken"}
        >>> Classifier(labels).fit().predict(["I was charged twice"]).tolist()
        ['billing']

        From a few examples:

        >>> texts = ["Refund my order", "The fee is wrong", "The app crashes", "Login fails"]
        >>> classifier = Classifier().fit(texts, ["billing", "billing", "bug", "bug"])
        >>> classifier.predict(["It freezes when I open it"]).tolist()
        ['bug']
        >>> classifier.predict_proba(["It freezes when I open it"]).shape
        (1, 2)
    """

    __module__ = "taskfit"  # Pickles name the public class, wherever its code moves.

    classes_: NDArray[Any]
    estimate_: Scores | None
    _fitted_on_matrix = False

    def __init__(
        self,
        labels: Mapping[Any, str | None] | Iterable[Any] | None = None,
        *,
        question: str | None = None,
        ordered: bool = False,
        generator: str | os.PathLike[str] | None = None,
        backbone: str | os.PathLike[str] | None = None,
        steps: int | Literal["auto"] = "auto",
        control: Literal["frozen", "shared", "shuffled"] | None = None,
        abstain_below: float | None = None,
        other: Any = None,
        multi_label: bool = False,
        threshold: float = 0.5,
        sentiment: bool = False,
        clean: bool = True,
        max_length: int | None = None,
        runtime: RuntimeName = "auto",
        device: str | None = None,
        seed: int = 0,
    ) -> None:
        self.labels = labels
        self.question = question
        self.ordered = ordered
        self.generator = generator
        self.backbone = backbone
        self.steps = steps
        self.control = control
        self.abstain_below = abstain_below
        self.other = other
        self.multi_label = multi_label
        self.threshold = threshold
        self.sentiment = sentiment
        self.clean = clean
        self.max_length = max_length
        self.runtime = runtime
        self.device = device
        self.seed = seed

    def fit(
        self, X: Any = None, y: Any = None, *, unlabelled: Any = None, estimate: bool = False
    ) -> Self:
        """Fit on labelled examples, or on `labels` alone, and return this classifier.

        Args:
            X: The texts: a list, an array, or a column of pandas, polars, Arrow or datasets.
            y: A label for each text. With `multi_label`, a list of labels for each; or a
                matrix of ones and zeros, whose columns then are the classes 0, 1, 2 and so on.
            unlabelled: The texts that it is to label, 100 or more. It learns to give those that
                are alike the same label, and keeps none of them.
            estimate: Whether to cross-validate into `estimate_`, which up to doubles the time.
        """
        declared = self.labels
        is_matrix = bool(self.multi_label) and matrix_labels.is_matrix(y)
        if is_matrix:
            declared = matrix_labels.describe_columns(y, declared)
            y = matrix_labels.to_label_sets(y)
        keys = dict(check_options(LabellingOptions, self._parameters_for(LabellingOptions)))
        examples = labelled_examples(X, y, multi_label=keys["multi_label"])
        rows = () if unlabelled is None else as_texts(unlabelled, "unlabelled texts")
        fitter = self._fitter([declare_labels(declared, examples, **keys)])
        result = fitter.fit(examples, unlabelled=rows, estimate=estimate)
        if unlabelled is not None:
            result.warn_of_unused_rows()
        self._adopt(result.task, result.estimate)
        self._fitted_on_matrix = is_matrix
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each text's probability of each label, in the order of `classes_`.

        Args:
            X: The texts.

        Returns:
            An array [texts, classes]. Each row sums to one, unless the task is multi-label.
        """
        head = self.task_.head
        assert isinstance(head, LabelHead)
        scored = head.score(as_texts(X))
        if any(scored.problems):
            log_warnings(head.decide(scored))
        return scored.probabilities

    def predict(self, X: Any) -> Any:
        """Return each text's most probable label.

        Args:
            X: The texts.

        Returns:
            An array of labels, with None where the task abstains or the text is empty or null. For
            a multi-label task, a list of lists, or a matrix of ones and zeros if `fit` was given
            one.
        """
        task = self.task_
        output = task.spec.labelling()
        rows = task.predict(as_texts(X))
        log_warnings(rows)
        values = [prediction.value for (prediction,) in rows]
        if output.multi_label:
            label_sets = [list(labels) for labels in values if isinstance(labels, LabelSet)]
            if self._fitted_on_matrix:
                return matrix_labels.to_matrix(label_sets, len(self.classes_))
            return label_sets
        may_abstain = output.abstain_below is not None or None in values
        return np.array(values, dtype=object if may_abstain else self.classes_.dtype)

    def predict_details(self, X: Any) -> list[Any]:
        """Return each text's label with its confidence, and the passage that decided it.

        Args:
            X: The texts.

        Returns:
            For each text `label`, `confidence`, `start` and `end`. The passage is
            `text[start:end]`. Both are None where a text gets its label for what it does not say.
            For a multi-label task, a list of those for each text; with `sentiment`, each also has
            `sentiment`: positive, negative, mixed or none.
        """
        spec = self.task_.spec.with_evidence()
        rows = self.task_.with_settings(spec, self.task_.runtime).predict(as_texts(X))
        log_warnings(rows)
        output = spec.labelling()
        if output.multi_label:
            return [list(map(output.details, prediction.items or ())) for (prediction,) in rows]
        return [output.details(prediction) for (prediction,) in rows]

    def predict_expected(self, X: Any) -> NDArray[np.float64]:
        """Return each text's expected value on an ordered scale.

        Labels that are numbers count as themselves, and others as 1, 2, 3 from the lowest. An
        empty text gets NaN.

        Args:
            X: The texts.
        """
        output = self.task_.spec.labelling()
        if not output.ordered:
            raise TaskfitError("Only a scale has an expected value. Fit with ordered=True.")
        texts = as_texts(X)
        expected = self.predict_proba(texts) @ np.array(scale_values(output.labels))
        return np.where(_have_text(texts), expected, np.nan)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of texts that get exactly their labels.

        An abstention counts as wrong. Empty texts are left out, as by `taskfit evaluate`.

        Args:
            X: The texts.
            y: Their true labels, as `fit` takes them.
            sample_weight: A weight for each text.
        """
        output = self.task_.spec.labelling()
        texts = as_texts(X)
        has_text = _have_text(texts)
        if not has_text.any():
            raise TaskfitError("No row has a text. Give some texts to score.")
        weights = has_text * (1.0 if sample_weight is None else np.asarray(sample_weight))
        may_lack_label = (
            output.multi_label or output.abstain_below is not None or not has_text.all()
        )
        if self._fitted_on_matrix or not may_lack_label:
            return float(super().score(texts, y, weights))
        predicted = self.predict(texts)
        if not output.multi_label:
            predicted = [[label] for label in predicted]
        pairs = zip(predicted, as_label_sets(y), strict=True)
        is_right = [labels == true_labels for labels, true_labels in pairs]
        return float(np.average(is_right, weights=weights))

    @classmethod
    def from_task(cls, task: Task) -> Self:
        """Return a fitted classifier with the options that `task` was made with."""
        output = task.spec.labelling()
        descriptions = {entry.label: entry.description for entry in output.classes}
        classifier = cls(
            descriptions if output.declared else None,
            runtime=task.runtime,
            device=task.head.device,
            **task.spec.fitted_with.model_dump(),
            **output.labelling_options(),
        )
        classifier._adopt(task, estimate=None)
        return classifier

    def _adopt(self, task: Task, estimate: Scores | None) -> None:
        labels = task.spec.labelling().labels
        self._task = task
        self.classes_ = np.array(labels, dtype=object if isinstance(labels[0], str) else None)
        self.estimate_ = estimate

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if state.get("estimate_") is not None:
            state["estimate_"] = asdict(state["estimate_"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(state.get("estimate_"), dict):
            self.estimate_ = TypeAdapter(Scores).validate_python(state["estimate_"])


def _have_text(texts: list[str]) -> NDArray[np.bool_]:
    return np.array([bool(text.strip()) for text in texts], dtype=bool)
