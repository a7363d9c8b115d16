"""The bodies of requests and responses. No request can name a model or a path."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import (
    Discriminator,
    Field,
    SerializerFunctionWrapHandler,
    StrictStr,
    Tag,
    model_serializer,
    model_validator,
)

from taskfit import limits
from taskfit.model.declare import declare_labels, labelled_examples
from taskfit.model.outputs.base import Output
from taskfit.model.outputs.fields import declare_fields
from taskfit.model.outputs.labels import LabellingOptions, StoredLabel
from taskfit.model.outputs.named import definitions_of
from taskfit.model.validation import as_labelled_rows
from taskfit.schema import Record
from taskfit.text.fields import FieldDefinition, Values


def _name_form_of_field(field: object) -> str:
    return "description" if isinstance(field, str) else "options"


# The discriminator keeps a mistake from being reported once for each form.
_SentField = Annotated[
    Annotated[str, Tag("description")] | Annotated[FieldDefinition, Tag("options")],
    Discriminator(_name_form_of_field),
]
SentFields = dict[str, _SentField]


class Texts(Record):
    """The texts to predict for."""

    texts: Annotated[list[StrictStr], Field(max_length=limits.REQUEST_TEXTS)]


class Example(Record):
    """A text with its `label`, or with the `values` of its fields; null says that it has none."""

    text: StrictStr
    label: StoredLabel | list[StoredLabel] | None = None
    values: Values | None = None


class Definition(LabellingOptions):
    """`labels` are names, or names with descriptions. With `fields`, the task extracts."""

    labels: list[StoredLabel] | dict[str, str | None] | None = None
    fields: Annotated[SentFields, Field(max_length=limits.REQUEST_FIELDS)] | None = None
    free_text: bool = False
    examples: list[Example] = []

    def outputs(self) -> Sequence[Output]:
        """Return what the task is asked for."""
        if self.fields is not None:
            return declare_fields(self.fields)
        return [declare_labels(self.labels, self.rows(), **self.chosen_options())]

    def rows(self) -> Sequence[tuple[str, Mapping[str, Any]]]:
        """Return the examples as a fit takes them."""
        texts = [example.text for example in self.examples]
        if self.fields is None:
            labels = [example.label for example in self.examples]
            return labelled_examples(texts, labels, multi_label=self.multi_label)
        fields = definitions_of(declare_fields(self.fields))
        return as_labelled_rows(texts, [example.values for example in self.examples], fields)

    def chosen_options(self) -> dict[str, Any]:
        """Return the classifier's options that are not at their defaults."""
        chosen = {}
        for name, field in LabellingOptions.model_fields.items():
            if getattr(self, name) != field.default:
                chosen[name] = getattr(self, name)
        return chosen

    @model_serializer(mode="wrap")
    def _leave_out_default_options(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        document: dict[str, Any] = dump(self)
        for name in LabellingOptions.model_fields.keys() - self.chosen_options():
            document.pop(name, None)
        return document

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.fields is None:
            self._check_classifier()
        else:
            self._check_extractor()
        return self

    def _check_classifier(self) -> None:
        if self.free_text:
            raise ValueError("free_text needs fields")
        for number, example in enumerate(self.examples):
            if example.label is None or example.values is not None:
                raise ValueError(f"example {number} needs a label; for values, give fields")
            if isinstance(example.label, list) and not self.multi_label:
                raise ValueError(f"example {number} has a list of labels, which needs multi_label")

    def _check_extractor(self) -> None:
        if self.labels is not None:
            raise ValueError("give labels or fields, not both")
        if self.chosen_options():
            raise ValueError(f"with fields, leave out {' and '.join(self.chosen_options())}")
        for number, example in enumerate(self.examples):
            if example.values is None or example.label is not None:
                raise ValueError(f"example {number} needs values and no label")


class Health(Record):
    """`writable` says whether the server has a workspace."""

    status: str
    version: str
    writable: bool


class TaskDescription(Record, extra="allow"):
    """A task, with the options that it was fitted with. A key that does not apply is left out."""

    name: str
    read_only: bool
    kind: str
    question: str | None = None
    labels: list[dict[str, Any]] | None = None
    fields: list[dict[str, Any]] | None = None
    warnings: list[str] | None = None


class TaskList(Record):
    """The tasks, by name."""

    tasks: list[TaskDescription]


class Predictions(Record):
    """For each text, `label` and `confidence`, or its fields. `warnings` only if there are any."""

    predictions: list[dict[str, Any]]
    warnings: list[str] | None = None
