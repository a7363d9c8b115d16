"""The scikit-learn estimator for extraction."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from taskfit.errors import TaskfitError, brief
from taskfit.extract.generative.fit import fit_fields
from taskfit.extract.generative.task import Details, ExtractorTask
from taskfit.metrics.extraction import score_fields
from taskfit.tasks.options import NotFittedError, fit_options, flag
from taskfit.tasks.validation import as_labelled_rows, as_texts
from taskfit.text.fields import Values, checked_fields


class Extractor(BaseEstimator):
    """Finds the value of each field in texts, given the fields' descriptions.

    Args:
        fields: A mapping from each field's name to its description.
        generator: A shipped name, a folder or a Hub id. By default `flan-t5-small`.
        backbone: A T5 or BART model to use without a trained generator: a folder or a Hub id.
        steps: Refinement steps for each labelled field; 0 is pure generation.
        control: `"frozen"` uses no adapter, `"shared"` only its task-independent part.
        free_text: Allows values that are not a span of the text.
        max_length: Tokens of a text that are read at a time. A longer text is read in windows.
        device: A torch device. By default a CUDA GPU if there is one, else the CPU.
        seed: For every random choice in `fit`.

    Attributes:
        fields_: The fields' names, in the order given.
    """

    def __init__(
        self,
        fields: Mapping[str, str] | None = None,
        *,
        generator: str | os.PathLike[str] | None = None,
        backbone: str | os.PathLike[str] | None = None,
        steps: int | Literal["auto"] = "auto",
        control: Literal["frozen", "shared"] | None = None,
        free_text: bool = False,
        max_length: int | None = None,
        device: str | None = None,
        seed: int = 0,
    ) -> None:
        self.fields = fields
        self.generator = generator
        self.backbone = backbone
        self.steps = steps
        self.control = control
        self.free_text = free_text
        self.max_length = max_length
        self.device = device
        self.seed = seed

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Fits on the descriptions, and on texts `X` with a mapping of values each in `y`.

        A value of None says that the text has none. A field that is left out is not labelled.
        """
        options, free_text = fit_options(self), flag(self.free_text, "free_text")
        if not isinstance(self.fields, Mapping):
            raise TaskfitError(
                f"fields is {brief(self.fields)}. Give each field's name with a description, such "
                "as {'origin': 'City the trip starts from'}."
            )
        fields = checked_fields(self.fields.items())
        rows = [] if X is None and y is None else as_labelled_rows(X, y, list(fields))
        self._adopt(fit_fields(fields, rows, options, free_text, self.device))
        return self

    def predict(self, X: Any) -> list[Values]:
        """For each text, every field's value, or None where it has none."""
        return [{name: d["value"] for name, d in row.items()} for row in self.predict_details(X)]

    def predict_details(self, X: Any) -> list[dict[str, Details]]:
        """For each text and field: `value`, `confidence`, and the value's `start` and `end`."""
        return self._fitted().details(as_texts(X))

    def score(self, X: Any, y: Any) -> float:
        """The share of labelled values that are right, but for case, punctuation and articles."""
        self._fitted()
        rows = [row for row in as_labelled_rows(X, y, self.fields_) if row[1]]
        if not rows:
            raise TaskfitError("No row has a labelled field. Give some values to score against.")
        texts, truth = zip(*rows, strict=True)
        return score_fields(self.fields_, truth, self.predict(texts))[0].accuracy

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the task to a new or empty folder, or over an earlier task, atomically."""
        self._fitted().save(Path(path))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    @classmethod
    def _restored(cls, task: ExtractorTask) -> Self:
        record = task.record
        fields = {field.name: field.description for field in record.fields}
        options = record.fitted_with.model_dump()
        extractor = cls(fields, free_text=record.free_text, device=task.device, **options)
        extractor._adopt(task)
        return extractor

    def _adopt(self, task: ExtractorTask) -> None:
        self._task = task
        self.fields_ = [field.name for field in task.record.fields]

    def _fitted(self) -> ExtractorTask:
        if not hasattr(self, "_task"):
            raise NotFittedError("This Extractor is not fitted yet. Call fit first.")
        return self._task
