"""What all the outputs of an extractor have: a name of the user's, and a definition."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from pydantic import NonNegativeInt

from taskfit.model.outputs.base import EVIDENCE, Example, Output, OutputColumns
from taskfit.text.fields import FieldDefinition
from taskfit.text.labels import LabelSet
from taskfit.text.names import Tiers
from taskfit.text.predictions import ITEM_SEPARATOR, Prediction


class NamedOutput(Output):
    """A field. `examples` is the number of rows in which it was labelled."""

    estimator: ClassVar[str] = "taskfit:Extractor"
    work = "extraction"
    usual_columns: ClassVar[Tiers] = ()

    examples: NonNegativeInt = 0

    @property
    @abstractmethod
    def definition(self) -> FieldDefinition:
        """The field as it is given to `Extractor`."""

    @property
    def columns(self) -> OutputColumns:
        evidence = f"{self.name}_{EVIDENCE}" if self.evidence else None
        value, confidence, *parsed = self.definition.result_columns(self.name)
        return OutputColumns(value, confidence, next(iter(parsed), None), evidence)

    def counting(self, examples: Sequence[Example]) -> Self:
        texts = {text for text, answers in examples if self.name in answers and text.strip()}
        return self.model_copy(update={"examples": len(texts)})

    @property
    def answer_separator(self) -> str:
        return ITEM_SEPARATOR

    def answer_column(self, chosen: str | None) -> str:
        return self.name

    def describe(self, described: dict[str, Any]) -> None:
        keys = {"name": self.name, **self.definition.model_dump(), "examples": self.examples}
        described.update(kind="extractor", fields=[*described.get("fields", ()), keys])

    def details(self, prediction: Prediction) -> dict[str, Any]:
        return {self.name: prediction.details(with_parsed=self.columns.parsed is not None)}

    def plain(self, prediction: Prediction) -> Any:
        """Return the prediction as `Extractor.predict` gives it."""
        value = prediction.value
        return list(value) if isinstance(value, LabelSet) else value


def definitions_of(fields: Sequence[NamedOutput]) -> dict[str, FieldDefinition]:
    """Return each field's definition by its name."""
    return {field.name: field.definition for field in fields}
