"""task.json, readable without torch. docs/tasks.md describes it.

Users keep these files. A change of meaning needs a new version and a migration, and every
fixture in tests/fixtures must still open.
"""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, StrictBool, StrictInt, StrictStr

from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.identity import BackboneId
from taskfit.generators.settings import Prompt
from taskfit.schema import Record
from taskfit.storage.store import Store
from taskfit.text.labels import Label
from taskfit.text.names import RESULTS, Columns, result_columns

StoredLabel = StrictStr | StrictBool | StrictInt | float
Share = Annotated[float, Field(ge=0, le=1)]


class ClassRecord(Record):
    label: StoredLabel
    description: str
    examples: NonNegativeInt


class FitOptions(Record):
    """The constructor's options. Prediction needs none of them; fitting again does."""

    generator: str | None
    backbone: str | None
    steps: Literal["auto"] | NonNegativeInt
    control: Literal["frozen", "shared"] | None
    max_length: PositiveInt | None
    seed: NonNegativeInt


class ClassifierSpec(Record):
    """`declared`: whether the classes were given as `labels`, or found among the examples.

    The defaults are what a task of format version 1 means.
    """

    format_version: ClassVar[int] = 3
    task: Literal["classifier"] = "classifier"
    backbone: BackboneId
    adapter: AdapterSpec | None
    max_length: PositiveInt
    windows: PositiveInt = 1
    clean: bool = False
    columns: Columns = Columns()
    classes: Annotated[list[ClassRecord], Field(min_length=1)]
    other: StoredLabel | None = None
    multi_label: bool = False
    separator: Annotated[str, Field(min_length=1)] = ";"
    threshold: Share = 0.5
    abstain_below: Share | None = None
    declared: bool
    fitted_with: FitOptions

    @property
    def labels(self) -> list[Label]:
        return [entry.label for entry in self.classes]

    @property
    def other_number(self) -> int | None:
        return self.labels.index(self.other) if self.other in self.labels else None

    @property
    def result_columns(self) -> list[tuple[str, str]]:
        return [RESULTS]


class FieldRecord(Record):
    name: str
    description: str
    examples: NonNegativeInt


class ExtractorSpec(Record):
    """`max_length`: the tokens of a text in one window."""

    format_version: ClassVar[int] = 2
    task: Literal["extractor"] = "extractor"
    backbone: BackboneId
    adapter: AdapterSpec | None
    prompt: Prompt
    max_length: PositiveInt
    free_text: bool
    columns: Columns = Columns()
    fields: Annotated[list[FieldRecord], Field(min_length=1)]
    fitted_with: FitOptions

    @property
    def result_columns(self) -> list[tuple[str, str]]:
        return [result_columns(field.name) for field in self.fields]


TASKS: Store[ClassifierSpec | ExtractorSpec] = Store("task", 3, ClassifierSpec | ExtractorSpec)
