"""A classifier's options, and its task.json. Neither needs torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, StrictStr, model_validator

from taskfit import limits
from taskfit.adapters.spec import AdapterSpec
from taskfit.schema import Record, added_key
from taskfit.tasks.options import FitOptions, Flag
from taskfit.tasks.schema import Capability, OutputColumns, StoredLabel, TaskSpec
from taskfit.text.cleaning import Preprocessing
from taskfit.text.labels import Label
from taskfit.text.names import RESULTS
from taskfit.text.predictions import Prediction

if TYPE_CHECKING:
    from taskfit.classify.decision import DecisionRule

DEFAULT_THRESHOLD = 0.5
_Probability = Annotated[float, Field(ge=0, le=1, strict=True)]
_PROBABILITY_REMEDY = "Use a number from 0 to 1."
_QUESTION_REMEDY = (
    f"Ask one short question, of at most {limits.QUESTION_CHARACTERS} characters, "
    'such as "Does the customer ask for a refund?"'
)
_EXPECTED = "expected"


def _check_question(question: str) -> str:
    has_words = any(character.isalnum() for character in question)
    if len(question) > limits.QUESTION_CHARACTERS or not has_words:
        raise ValueError(_QUESTION_REMEDY)
    return question.strip()


_Question = Annotated[
    Annotated[StrictStr, AfterValidator(_check_question)] | None,
    Field(description=_QUESTION_REMEDY),
]


class LabellingOptions(Record):
    """What a classifier reads and answers.

    These are saved with the task. None names a model or a path, so an HTTP client may set them.
    """

    other: StoredLabel | None = Field(
        default=None, description="Give a string, a number or a boolean."
    )
    multi_label: Flag = False
    threshold: _Probability = Field(default=DEFAULT_THRESHOLD, description=_PROBABILITY_REMEDY)
    abstain_below: _Probability | None = Field(default=None, description=_PROBABILITY_REMEDY)
    clean: Flag = True
    question: _Question = added_key(None)
    ordered: Flag = added_key(False)

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.multi_label and self.abstain_below is not None:
            raise ValueError("A multi-label task cannot abstain. Raise its threshold instead.")
        if self.multi_label and self.other is not None:
            raise ValueError("In a multi-label task, no label means 'other'. Leave other out.")
        if not self.multi_label and self.threshold != DEFAULT_THRESHOLD:
            raise ValueError(
                "threshold is for multi-label tasks. For one label, use abstain_below."
            )
        if self.ordered and self.multi_label:
            raise ValueError(
                "On an ordered scale a text has one label. Leave out ordered or multi_label."
            )
        if self.ordered and self.other is not None:
            raise ValueError(
                "The label 'other' has no place on an ordered scale. Leave out ordered or other; "
                "abstain_below leaves unclear texts without a label."
            )
        return self

    @property
    def asks_question(self) -> bool:
        """Whether the task is made by the generator for questions, as every scale is too."""
        return self.question is not None or self.ordered

    def labelling_options(self) -> dict[str, Any]:
        """Return these options by name, without the other keys of a subclass."""
        return {name: getattr(self, name) for name in LabellingOptions.model_fields}


class ClassifierOptions(FitOptions, LabellingOptions):
    """All options of a classifier's fit, whether from Python, the command line or the server."""


class ClassRecord(Record):
    """One label, with its description and the number of its examples."""

    label: StoredLabel
    description: str
    examples: NonNegativeInt


class ClassifierSpec(TaskSpec, LabellingOptions):
    """A classifier's task.json. The defaults are what a task of format version 1 means.

    Attributes:
        adapter: None for the frozen control.
        max_length: The tokens in one window.
        windows: The most windows that are read of a text.
        separator: Between the labels in one cell.
        declared: Whether the classes were given as `labels`, and not found among the examples.
        parses_html: See `Preprocessing`.
        keeps_content: Likewise.
        names_emoji: Likewise. It is set where an example or a description had an emoji.
        skips_empty: Whether an empty text gets no label. Tasks up to format 4 give it one.
    """

    task: Literal["classifier"] = "classifier"
    adapter: AdapterSpec | None
    max_length: PositiveInt
    windows: PositiveInt = 1
    classes: Annotated[list[ClassRecord], Field(min_length=1)]
    separator: Annotated[str, Field(min_length=1)] = ";"
    declared: bool
    clean: Flag = False
    parses_html: bool = added_key(False)
    names_emoji: bool = added_key(False)
    keeps_content: bool = added_key(False)
    skips_empty: bool = added_key(False)

    @property
    def preprocessing(self) -> Preprocessing:
        """What is done to each text before it is read."""
        return Preprocessing(self.clean, self.parses_html, self.names_emoji, self.keeps_content)

    @property
    def labels(self) -> list[Label]:
        """The labels, in the order of the head's rows."""
        return [entry.label for entry in self.classes]

    @property
    def other_number(self) -> int | None:
        """The position of the label that means "none of these"."""
        return self.labels.index(self.other) if self.other in self.labels else None

    @property
    def decision_rule(self) -> "DecisionRule":
        from taskfit.classify.decision import DecisionRule  # --help should not wait for NumPy.

        return DecisionRule(
            labels=self.labels,
            multi_label=self.multi_label,
            threshold=self.threshold,
            abstain_below=self.abstain_below,
            separator=self.separator,
            ordered=self.ordered,
        )

    @property
    def capabilities(self) -> frozenset[Capability]:
        cutoff: Capability = "threshold" if self.multi_label else "abstain"
        return frozenset({"onnx_runtime", "onnx_export", "peft", cutoff})

    @property
    def output_columns(self) -> list[OutputColumns]:
        return [OutputColumns(*RESULTS, parsed=_EXPECTED if self.ordered else None)]

    def describe(self) -> dict[str, Any]:
        labels = [entry.model_dump() for entry in self.classes]
        options = self.model_dump(include=set(LabellingOptions.model_fields), exclude_defaults=True)
        return {"kind": "classifier", "labels": labels, **options}

    def describe_predictions(self, predictions: Sequence[Prediction]) -> dict[str, Any]:
        (prediction,) = predictions
        described = {"label": prediction.value, "confidence": prediction.confidence}
        if prediction.problem:
            described["problem"] = prediction.problem
        return described | {_EXPECTED: prediction.parsed} if self.ordered else described
