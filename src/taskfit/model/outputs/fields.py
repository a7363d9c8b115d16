"""The outputs that an extractor is made of: a part of the text, or one of some choices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.model.options import SIZES, FitOptions
from taskfit.model.outputs.labels import ClassRecord, LabelOutput
from taskfit.model.outputs.named import NamedOutput
from taskfit.model.outputs.table import TableOutput
from taskfit.text.fields import FieldDefinition, ValueType, checked_fields, list_values
from taskfit.text.labels import Label, LabelSet
from taskfit.text.names import label_key
from taskfit.text.predictions import Prediction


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

    def finish(self, text: str, prediction: Prediction) -> Prediction:
        return prediction.placed_in(text)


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
        if field.columns is not None:
            outputs.append(
                TableOutput(name=name, description=field.description, cells=field.columns)
            )
            continue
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
