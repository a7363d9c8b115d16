"""What a client may say of a task. None of it names a model or a path."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    StrictBool,
    StrictInt,
    StrictStr,
    model_serializer,
    model_validator,
)

from taskfit import limits
from taskfit.classify.spec import LabellingOptions
from taskfit.schema import Record
from taskfit.text.fields import Values

SentLabel = StrictStr | StrictBool | StrictInt | float
_MOST_FIELDS = 50


class Texts(Record):
    texts: Annotated[list[StrictStr], Field(max_length=limits.REQUEST_TEXTS)]


class Example(Record):
    """A text with its `label`, or with the `values` of its fields; null says that it has none."""

    text: StrictStr
    label: SentLabel | list[SentLabel] | None = None
    values: Values | None = None


class Definition(LabellingOptions):
    """`labels` are names, or names with descriptions. With `fields`, the task extracts."""

    labels: list[SentLabel] | dict[str, str | None] | None = None
    fields: Annotated[dict[str, str], Field(max_length=_MOST_FIELDS)] | None = None
    free_text: bool = False
    examples: list[Example] = []

    @model_serializer(mode="wrap")
    def _without_unset_options(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        defaults = LabellingOptions().labelling_options()
        unset = {name for name, value in defaults.items() if getattr(self, name) == value}
        return {name: value for name, value in dump(self).items() if name not in unset}

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        extracts = self.fields is not None
        if extracts and self.labels is not None:
            raise ValueError("give labels or fields, not both")
        if extracts and self.labelling_options() != LabellingOptions().labelling_options():
            raise ValueError("other, multi_label, threshold, abstain_below and clean need labels")
        if self.free_text and not extracts:
            raise ValueError("free_text needs fields")
        for number, example in enumerate(self.examples):
            if (example.values is not None, example.label is None) != (extracts, extracts):
                wanted = "values and no label" if extracts else "a label; for values, give fields"
                raise ValueError(f"example {number} needs {wanted}")
        return self
