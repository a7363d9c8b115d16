"""The task.json of an extractor that points at spans. It needs no torch."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from taskfit.adapters.spec import AdapterSpec
from taskfit.classify.questions.spec import QuestionSpec
from taskfit.extract.spans.settings import Calibration, TaggerShape
from taskfit.extract.spec import ExtractorSpec, FieldRecord
from taskfit.tasks.schema import Capability, OutputColumns
from taskfit.text.fields import FieldDefinition


class SpanFieldRecord(FieldRecord, FieldDefinition):
    """A field as it was defined, with the number of rows in which it was labelled."""

    @property
    def declaration(self) -> Any:
        keys = self.model_dump(include=set(FieldDefinition.model_fields), mode="json")
        return keys if len(keys) > 1 else self.description


class SpanSpec(ExtractorSpec):
    """The shape of the model, and how each field is answered.

    Attributes:
        layers: The number of the encoder's top layers, below which the layout is added.
        adapter: The encoder's adapter; None for the frozen control.
        max_length: The tokens of a text in one window.
        description_tokens: The length that the fields' descriptions were padded to.
        calibrations: For each field that is a span, in the order of the stored adapters.
        questions: For each field that has choices, the classifier that answers it.
    """

    rows_per_part: ClassVar[int] = 1024

    task: Literal["spans"] = "spans"
    fields: Annotated[list[SpanFieldRecord], Field(min_length=1)]  # type: ignore[assignment]
    layers: PositiveInt
    adapter: AdapterSpec | None
    tagger: TaggerShape
    max_length: PositiveInt
    description_tokens: PositiveInt
    calibrations: list[Calibration]
    questions: dict[str, QuestionSpec] = {}

    @property
    def span_fields(self) -> list[SpanFieldRecord]:
        """The fields whose values are parts of the text."""
        return [field for field in self.fields if field.choices is None]

    @property
    def list_fields(self) -> list[str]:
        return [field.name for field in self.fields if field.many]

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset({"onnx_runtime"})

    @property
    def output_columns(self) -> list[OutputColumns]:
        return [OutputColumns(*field.result_columns(field.name)) for field in self.fields]
