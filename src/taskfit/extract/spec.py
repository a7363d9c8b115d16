"""An extractor's options, and what the task.json of every kind of extractor holds. No torch."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from taskfit.schema import Record
from taskfit.tasks.options import FitOptions, Flag
from taskfit.tasks.schema import OutputColumns, TaskSpec
from taskfit.text.names import result_columns
from taskfit.text.predictions import Prediction


class ExtractorOptions(FitOptions):
    """All options of an extractor's fit, whether from Python, the command line or the server."""

    free_text: Flag = False


class FieldRecord(Record):
    """One field, with its description and the number of rows in which it was labelled."""

    name: str
    description: str
    examples: NonNegativeInt

    @property
    def declaration(self) -> Any:
        """The field as it is given to `Extractor`."""
        return self.description


class ExtractorSpec(TaskSpec):
    """The keys that every kind of extractor has."""

    fields: Annotated[list[FieldRecord], Field(min_length=1)]

    @property
    def field_names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def list_fields(self) -> list[str]:
        """The fields whose value is a list."""
        return []

    @property
    def output_columns(self) -> list[OutputColumns]:
        return [OutputColumns(*result_columns(name)) for name in self.field_names]

    def estimator_options(self) -> dict[str, Any]:
        """Return the keyword arguments of the `Extractor` that would fit this task again."""
        return self.fitted_with.model_dump()

    def describe(self) -> dict[str, Any]:
        return {"kind": "extractor", "fields": [field.model_dump() for field in self.fields]}

    def describe_predictions(self, predictions: Sequence[Prediction]) -> dict[str, Any]:
        details = {}
        for columns, prediction in zip(self.output_columns, predictions, strict=True):
            details[columns.value] = prediction.details(with_parsed=columns.parsed is not None)
        return details
