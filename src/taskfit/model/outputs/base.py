"""What every output declares, whether it came from Python, the command, HTTP or the page."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field

from taskfit.model.options import FitOptions, check_options
from taskfit.schema import Record
from taskfit.text.names import Tiers
from taskfit.text.predictions import ITEM_SEPARATOR, Prediction

EVIDENCE = "evidence"

Example = tuple[str, Mapping[str, Any]]
"""A text, and its answers by output. An output that is left out is not labelled."""


class OutputColumns(NamedTuple):
    """The names of the columns that one prediction fills. `nested` has those of a table's rows."""

    value: str
    confidence: str
    parsed: str | None = None
    evidence: str | None = None
    nested: tuple[str, ...] = ()

    def names(self, prefix: str = "") -> list[str]:
        """Return the names in the order in which they are written."""
        names = (self.value, self.confidence, self.parsed, self.evidence)
        return [prefix + name for name in names if name is not None]


class Output(Record):
    """One thing that a task says of each text. Each kind has a subclass, and a row in `OUTPUTS`.

    Attributes:
        estimator: The public class that holds a task of such outputs.
        work: The server's queue for such a task.
        usual_columns: The names that a column of its answers often has, the likeliest first.
        evidence: Whether predictions are to say which passage decided. It is not saved.
    """

    estimator: ClassVar[str]
    work: ClassVar[Literal["classification", "extraction"]] = "classification"
    usual_columns: ClassVar[Tiers] = ()

    kind: str
    name: str
    evidence: bool = Field(default=False, exclude=True)

    @property
    @abstractmethod
    def role(self) -> str:
        """The row of `kinds.MODELS` that names the models which can answer it."""

    @property
    @abstractmethod
    def columns(self) -> OutputColumns:
        """The columns that its prediction fills."""

    @property
    def cutoff(self) -> str | None:
        """The key that says when a label is given, which may change without a new fit."""
        return None

    @abstractmethod
    def describe(self, described: dict[str, Any]) -> None:
        """Add what a client is told of it to the task's description."""

    @abstractmethod
    def details(self, prediction: Prediction) -> dict[str, Any]:
        """Return its keys of what a client gets for one text."""

    @classmethod
    def checked(cls, **keys: object) -> Self:
        """Return the output, or raise a TaskfitError that names the wrong key."""
        return check_options(cls, keys)

    def counting(self, examples: Sequence[Example]) -> Self:
        """Return the output as a task that was fitted on these examples records it."""
        return self

    def follow_ups(self) -> Sequence["Output"]:
        """Return the outputs that are asked only of some texts, once this one is answered."""
        return ()

    def own_options(self, options: FitOptions) -> FitOptions:
        """Return those of a task's options that apply to this output."""
        return options

    def finish(self, text: str, prediction: Prediction) -> Prediction:
        """Return its head's prediction in the form that users get."""
        return prediction

    def check(self, text: str, outputs: Sequence["Output"], found: Sequence[Prediction]) -> str:
        """Return anything that the task's other predictions show to be wrong with its own."""
        return ""

    @property
    def answer_separator(self) -> str:
        """What stands between several answers in one cell."""
        return ITEM_SEPARATOR

    def answer_column(self, chosen: str | None) -> str:
        """Return the column for a user's answers, given any that was chosen for labels."""
        return self.name

    def counted_in(self, cell: str) -> Sequence[str]:
        """Return what a tally counts of a cell that holds its value."""
        return ()
