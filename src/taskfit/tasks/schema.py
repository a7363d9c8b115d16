"""What every task.json holds. It is readable without torch.

Users keep these files. A change of meaning needs a new format version, and every fixture in the
tests must still open.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import StrictBool, StrictInt, StrictStr

from taskfit.backbones.identity import BackboneId
from taskfit.schema import Record
from taskfit.storage.store import Store
from taskfit.tasks.options import FitOptions, check_options
from taskfit.text.names import Columns
from taskfit.text.predictions import Prediction

StoredLabel = StrictStr | StrictBool | StrictInt | float
Capability = Literal["onnx_runtime", "onnx_export", "peft", "abstain", "threshold"]


class OutputColumns(NamedTuple):
    """The names of the columns that one prediction fills."""

    value: str
    confidence: str
    parsed: str | None = None

    def names(self, prefix: str = "") -> list[str]:
        """Return the names in the order in which they are written."""
        return [prefix + name for name in self if name is not None]


class TaskSpec(Record):
    """All that describes a task, apart from its tensors. Each kind of task has a subclass.

    Attributes:
        task: The kind, as a key of `kinds.KINDS`.
        columns: The columns that the examples were read from.
    """

    rows_per_part: ClassVar[int] = 2048
    """Some seconds of work: enough to fill batches, and little to lose if a run is stopped."""

    task: str
    backbone: BackboneId
    columns: Columns = Columns()
    fitted_with: FitOptions

    @property
    def field_names(self) -> list[str]:
        """The fields that the task extracts. A classifier has none."""
        return []

    @property
    @abstractmethod
    def capabilities(self) -> frozenset[Capability]:
        """What can be done with the task, beyond predicting in torch."""

    @property
    @abstractmethod
    def output_columns(self) -> list[OutputColumns]:
        """The columns for each of a text's predictions."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return what a client is told of the task: its `kind`, and its labels or fields."""

    @abstractmethod
    def describe_predictions(self, predictions: Sequence[Prediction]) -> dict[str, Any]:
        """Return one text's predictions as a client gets them."""

    def updated(self, **changes: object) -> Self:
        """Return a copy with other values for some keys, which are checked."""
        return check_options(type(self), dict(self) | changes)


TASKS: Store[TaskSpec] = Store("task", 5, TaskSpec)
"""Writes a task's folder. Reading one needs its kind's own spec: see `kinds.read_spec`."""
