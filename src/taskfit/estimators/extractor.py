"""The scikit-learn estimator for extraction."""

import os
from collections.abc import Mapping
from typing import Any, Literal, Self

from taskfit.errors import TaskfitError
from taskfit.estimators.base import TaskEstimator
from taskfit.metrics.rows import score_answers
from taskfit.model.options import Control
from taskfit.model.outputs.fields import declare_fields
from taskfit.model.outputs.named import definitions_of
from taskfit.model.task import Task
from taskfit.model.validation import as_labelled_rows, as_texts
from taskfit.runtimes.select import RuntimeName
from taskfit.text.predictions import Prediction, log_warnings


class Extractor(TaskEstimator):
    """Find the value of each field in texts, given the fields' descriptions.

    Args:
        fields: A mapping from each field's name to its description, or to a mapping with
            `description` and any of these. `many=True` makes the value a list. `type` is one of
            text, number, amount, date, email, url and phone; it limits what a value can be, and
            adds its parsed form to the details. `choices` makes the description a question that
            has these answers. `columns` makes it a table: a mapping from each column's name to its
            description, or to a mapping with `description` and `type`.
        generator: `"fast"`, `"accurate"`, a shipped name, a folder or a Hub id. By default
            `"accurate"` or, with `free_text`, `flan-t5-small`.
        backbone: An encoder, a T5 or a BART to use without a trained generator: a folder or a
            Hub id.
        steps: Refinement steps on the labelled texts; 0 is pure generation.
        control: For research. `"frozen"` leaves the backbone without an adapter, `"shared"` uses
            only what all fields share, and `"shuffled"` gives each field another's adapter.
        free_text: Allows values that are not a span of the text. It is many times slower.
        runtime: What predicts: `"auto"`, `"torch"`, `"onnx"` or `"onnx-int8"`. The first takes
            ONNX Runtime where it is quicker and gives torch's answers. A text-to-text model always
            runs on torch.
        max_length: Tokens of a text that are read at a time. A longer text is read in windows.
        device: A torch device. By default a CUDA GPU if there is one, else the CPU.
        seed: For every random choice in `fit`.

    Attributes:
        fields_: The fields' names, in the order given.

    Examples:
        >>> from taskfit import Extractor
        >>> extractor = Extractor({"origin": "City the trip starts from"}).fit()
        >>> extractor.predict(["I need a train from Leeds to York."])
        [{'origin': 'Leeds'}]
        >>> details = extractor.predict_details(["I need a train from Leeds to York."])
        >>> details[0]["origin"]["start"], details[0]["origin"]["end"]
        (20, 25)
    """

    __module__ = "taskfit"  # Pickles name the public class, wherever its code moves.

    fields_: list[str]

    def __init__(
        self,
        fields: Mapping[str, str | Mapping[str, Any]] | None = None,
        *,
        generator: str | os.PathLike[str] | None = None,
        backbone: str | os.PathLike[str] | None = None,
        steps: int | Literal["auto"] = "auto",
        control: Control = None,
        free_text: bool = False,
        runtime: RuntimeName = "auto",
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
        self.runtime = runtime
        self.max_length = max_length
        self.device = device
        self.seed = seed

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Fit on the descriptions, and on labelled texts if there are any. Return this extractor.

        Args:
            X: The texts or documents: a list, an array, or a column of a data frame or a data set.
            y: For each text, a mapping from field to value; or a data frame with a column for
                each field. None says that the text has no such value. A field that is left out
                is not labelled. A field with `many` takes a list, and a table a list of rows.
        """
        fields = declare_fields(self.fields)
        examples = [] if X is None and y is None else as_labelled_rows(X, y, definitions_of(fields))
        self._adopt(self._fitter(fields).fit(examples).task)
        return self

    def predict(self, X: Any) -> list[dict[str, Any]]:
        """Return each field's value in each text, as it is written there.

        Args:
            X: The texts.

        Returns:
            For each text, a dictionary by field. A value is None where the text has none.
            A field with `many` has a list, which may be empty; a table has a list of rows.
        """
        fields = self.task_.spec.fields
        return [
            {field.name: field.plain(found) for field, found in zip(fields, row, strict=True)}
            for row in self._predict(X)
        ]

    def predict_details(self, X: Any) -> list[dict[str, Any]]:
        """Return each field's value in each text, with its confidence and its place.

        Args:
            X: The texts.

        Returns:
            For each text and field: `value`, `confidence`, and the value's `start` and `end` in
            characters. These two are None where the value is absent or its place is not known.
            A field with a type has `parsed` too: a number, a date or a normalised string, or None
            where the value is ambiguous. A field with `many` has a list of such details, and a
            table a list of rows of them. For a PDF or a picture, `page` and `box` say where the
            value stands. A cell that takes several lines has its spans in `pieces`.
        """
        spec = self.task_.spec
        return [spec.describe_predictions(predictions) for predictions in self._predict(X)]

    def score(self, X: Any, y: Any) -> float:
        """Return the share of the labelled values that are right, but for case and articles.

        Args:
            X: The texts.
            y: Their true values, as `fit` takes them.
        """
        labelled = as_labelled_rows(X, y, definitions_of(self.task_.spec.fields))
        rows = [(text, values) for text, values in labelled if values]
        if not rows:
            raise TaskfitError("No row has a labelled field. Give some values to score against.")
        texts, truth = zip(*rows, strict=True)
        overall, _ = score_answers(
            definitions_of(self.task_.spec.fields), truth, self.predict(texts)
        )
        return overall.accuracy

    @classmethod
    def from_task(cls, task: Task) -> Self:
        """Return a fitted extractor with the options that `task` was made with."""
        fields = {}
        for field in task.spec.fields:
            keys = field.definition.model_dump(mode="json")
            fields[field.name] = keys if len(keys) > 1 else field.definition.description
        options = task.spec.fitted_with.model_dump()
        extractor = cls(fields, device=task.head.device, runtime=task.runtime, **options)
        extractor._adopt(task)
        return extractor

    def _adopt(self, task: Task) -> None:
        self._task = task
        self.fields_ = [field.name for field in task.spec.fields]

    def _predict(self, X: Any) -> list[list[Prediction]]:
        rows = self.task_.predict(as_texts(X))
        log_warnings(rows)
        return rows
