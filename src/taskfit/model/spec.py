"""What task.json holds. It is readable without torch.

Users keep these files. A change of meaning needs a new format version with its upgrade, and every
fixture in the tests must still give its answers.
"""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny

from taskfit.errors import TaskfitError, brief
from taskfit.model.heads.specs import Capability, HeadSpec
from taskfit.model.kinds import HEADS, OUTPUTS
from taskfit.model.options import FitOptions
from taskfit.model.outputs.base import Output, OutputColumns
from taskfit.model.outputs.labels import LabelOutput
from taskfit.model.outputs.named import NamedOutput
from taskfit.model.upgrades import UPGRADES
from taskfit.schema import Record
from taskfit.storage.store import Store
from taskfit.text.names import Columns
from taskfit.text.predictions import Prediction


def _read_as_its_kind(keys: Any, table: Mapping[str, Any]) -> Any:
    if not isinstance(keys, dict):
        return keys
    if keys["kind"] not in table:
        raise ValueError(f"the kind {brief(keys['kind'])} is not known")
    row = table[keys["kind"]]
    return resolve_name(getattr(row, "spec", row)).model_validate(keys)


_AnyOutput = Annotated[Output, BeforeValidator(lambda keys: _read_as_its_kind(keys, OUTPUTS))]
_AnyHead = Annotated[HeadSpec, BeforeValidator(lambda keys: _read_as_its_kind(keys, HEADS))]


class TaskSpec(Record):
    """All that describes a task, apart from its tensors.

    Attributes:
        follow_ups: The question of feeling for each label of a classifier with `sentiment`.
        columns: The columns that the examples were read from.
        text_order: How it reads a PDF: as a person would or, up to format 4, as the file stores it.
    """

    outputs: Annotated[list[SerializeAsAny[_AnyOutput]], Field(min_length=1)]
    heads: Annotated[list[SerializeAsAny[_AnyHead]], Field(min_length=1)]
    follow_ups: list[SerializeAsAny[_AnyOutput]] = []
    columns: Columns = Columns()
    text_order: Literal["reading", "stored"] = "reading"
    fitted_with: FitOptions

    @property
    def capabilities(self) -> frozenset[Capability]:
        """What can be done with all of its heads, beyond predicting in torch."""
        shared = frozenset.intersection(*(head.capabilities for head in self.heads))
        return shared & {"onnx_runtime"} if self.follow_ups else shared

    @property
    def rows_per_part(self) -> int:
        return min(head.rows_per_part for head in self.heads)

    @property
    def output_columns(self) -> list[OutputColumns]:
        """The columns for each of a text's predictions."""
        return [output.columns for output in self.outputs]

    @property
    def fields(self) -> list[NamedOutput]:
        """The outputs that have columns of their own names. A classifier has none."""
        return [output for output in self.outputs if isinstance(output, NamedOutput)]

    def labelling(self, remedy: str = "Give a classifier.") -> LabelOutput:
        """Return a classifier's one output, and refuse any other task."""
        output = self.outputs[0]
        if self.fields or not isinstance(output, LabelOutput):
            raise TaskfitError(f"That task extracts fields, and has no labels. {remedy}")
        return output

    def describe(self) -> dict[str, Any]:
        """Return what a client is told of the task: its `kind`, and its labels or fields."""
        described: dict[str, Any] = {}
        for output in self.outputs:
            output.describe(described)
        return described

    def describe_predictions(self, predictions: Sequence[Prediction]) -> dict[str, Any]:
        """Return one text's predictions as a client gets them."""
        details: dict[str, Any] = {}
        for output, prediction in zip(self.outputs, predictions, strict=True):
            details |= output.details(prediction)
        return details

    def with_evidence(self) -> Self:
        """Return a copy whose predictions say which passage decided them."""
        outputs = [output.model_copy(update={"evidence": True}) for output in self.outputs]
        return self.model_copy(update={"outputs": outputs})

    def with_cutoff(self, key: str, value: float | None) -> Self:
        """Return a copy in which the outputs that have this cut-off take the value."""
        outputs = [
            output.checked(**dict(output) | {key: value}) if output.cutoff == key else output
            for output in self.outputs
        ]
        return self.model_copy(update={"outputs": outputs})


TASKS: Store[TaskSpec] = Store("task", 5, TaskSpec, UPGRADES)
