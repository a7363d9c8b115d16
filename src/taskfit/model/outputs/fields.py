"""The outputs that an extractor is made of: a part of the text, or one of some choices."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

from pydantic import NonNegativeInt

from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.model.options import SIZES, FitOptions
from taskfit.model.outputs.base import EVIDENCE, Example, Output, OutputColumns
from taskfit.model.outputs.labels import ClassRecord, LabelOutput
from taskfit.text.fields import FieldDefinition, ValueType, checked_fields, list_values
from taskfit.text.labels import Label, LabelSet
from taskfit.text.names import Tiers, label_key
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
        return OutputColumns(*self.definition.result_columns(self.name))._replace(evidence=evidence)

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


class FieldOutput(NamedOutput):
    """A value that stands in the text, or with `many` a list of them."""

    kind: Literal["field"] = "field"
    description: str
    type: ValueType = "text"
    many: bool = False

    @property
    def role(self) -> str:
        return "field"

    @property
    def definition(self) -> FieldDefinition:
        return FieldDefinition(description=self.description, type=self.type, many=self.many)


class ChoiceOutput(NamedOutput, LabelOutput):
    """A field whose description is a question, which is asked of the whole text."""

    kind: Literal["choices"] = "choices"  # type: ignore[assignment]
    choices: tuple[str, ...]

    @property
    def definition(self) -> FieldDefinition:
        question = self.question or ""
        return FieldDefinition(description=question, many=self.multi_label, choices=self.choices)

    @property
    def cutoff(self) -> None:
        return None

    def own_options(self, options: FitOptions) -> FitOptions:
        """A model that is named beside fields is the one for those that stand in the text."""
        size = options.generator if options.generator in SIZES else None
        return FitOptions(
            generator=size, **options.model_dump(include={"steps", "control", "seed", "free_text"})
        )

    def read_answer(self, answer: Any) -> list[Label] | None:
        by_key = {label_key(choice): choice for choice in self.choices}
        for value in list_values(answer):
            if label_key(value) not in by_key:
                raise TaskfitError(
                    f"{brief(value)} is not a choice of the field {self.name!r}."
                    f"{suggestion(value, self.choices)} Use one of {listing(self.choices)}."
                )
        chosen: list[Label] = [by_key[label_key(value)] for value in list_values(answer)]
        # One of the choices is always given, so n/a can teach only a field with many.
        return chosen if chosen or self.multi_label else None

    def finish(self, text: str, prediction: Prediction) -> Prediction:
        if not text.strip():
            prediction = Prediction(None, 1.0)
        if not self.multi_label:
            return prediction
        labels = prediction.value if isinstance(prediction.value, LabelSet) else ()
        items = prediction.items or [Prediction(label, prediction.confidence) for label in labels]
        listed = Prediction.from_items(items, prediction.confidence)
        return replace(listed, warnings=prediction.warnings, problem=prediction.problem)

    def counted_in(self, cell: str) -> Sequence[str]:
        return ()


def declare_fields(fields: object) -> list[NamedOutput]:
    """Return the outputs for a mapping from each field's name to its description or definition."""
    if not isinstance(fields, Mapping):
        raise TaskfitError(
            f"fields is {brief(fields)}. Give each field's name with a description, such as "
            "{'origin': 'City the trip starts from'}."
        )
    outputs: list[NamedOutput] = []
    for name, field in checked_fields(fields.items()).items():
        if field.choices is None:
            outputs.append(FieldOutput(name=name, **field.model_dump()))
            continue
        # Like any field, a choice may stand in quoted or forwarded text.
        keys = {"question": field.description, "multi_label": field.many, "clean": False}
        classes = [ClassRecord(label=choice) for choice in field.choices]
        outputs.append(
            ChoiceOutput.checked(**keys, name=name, choices=field.choices, classes=classes)
        )
    return outputs
