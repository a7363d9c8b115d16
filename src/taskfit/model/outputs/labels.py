"""The output of labels: one of them, several, or a point on a scale."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    StrictBool,
    StrictInt,
    StrictStr,
    model_validator,
)

from taskfit import limits
from taskfit.model.options import Flag
from taskfit.model.outputs.base import EVIDENCE, Output, OutputColumns
from taskfit.schema import Record, added_key
from taskfit.text.labels import SEPARATORS, Label, as_words, wordings
from taskfit.text.names import LABEL_NAMES, RESULTS, Tiers
from taskfit.text.predictions import Prediction

if TYPE_CHECKING:
    from taskfit.model.outputs.decision import DecisionRule

StoredLabel = StrictStr | StrictBool | StrictInt | float

DEFAULT_THRESHOLD = 0.5
_Probability = Annotated[float, Field(ge=0, le=1, strict=True)]
_PROBABILITY_REMEDY = "Use a number from 0 to 1."
_QUESTION_REMEDY = (
    f"Ask one short question, of at most {limits.QUESTION_CHARACTERS} characters, "
    'such as "Does the customer ask for a refund?"'
)
_EXPECTED = "expected"
_SENTIMENT = "sentiment"
_MOST_THEMES = 30
_LONGEST_THEME = 200
_FEELINGS = ("positive", "negative", "mixed", "neutral")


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
    sentiment: Flag = added_key(False)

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
        if self.sentiment and not self.multi_label:
            raise ValueError(
                "sentiment is the feeling toward each of a text's themes. Add multi_label, or ask "
                'a question such as "How does the writer feel?"'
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


class ClassRecord(Record):
    """One label, with its description and the number of its examples."""

    label: StoredLabel
    description: str = ""
    examples: NonNegativeInt = 0


class LabelOutput(Output, LabellingOptions):
    """Labels, with or without a question that they answer.

    Attributes:
        classes: As they were declared or, in a fitted task, in the order of the head's rows.
        separator: Between the labels in one cell. Empty: the first usual one that no label has.
        declared: Whether the classes were given, and not found among the examples.
    """

    estimator: ClassVar[str] = "taskfit:Classifier"
    usual_columns: ClassVar[Tiers] = LABEL_NAMES

    kind: Literal["labels"] = "labels"
    name: str = RESULTS[0]
    classes: list[ClassRecord] = []
    separator: str = ""
    declared: bool = True

    @property
    def role(self) -> str:
        """Several labels a text are themes, each a question, if they are few and have words."""
        if self.asks_question:
            return "question"
        are_worded = all(wordings({entry.label: entry.description for entry in self.classes}))
        are_few = self.declared and len(self.classes) <= _MOST_THEMES
        return "themes" if self.multi_label and are_few and are_worded else "categories"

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
        from taskfit.model.outputs.decision import DecisionRule  # --help should not wait for NumPy.

        return DecisionRule(
            labels=self.labels,
            multi_label=self.multi_label,
            threshold=self.threshold,
            abstain_below=self.abstain_below,
            separator=self.separator,
            ordered=self.ordered,
        )

    @property
    def cutoff(self) -> str | None:
        return "threshold" if self.multi_label else "abstain_below"

    @property
    def columns(self) -> OutputColumns:
        return OutputColumns(
            *RESULTS,
            parsed=self._parsed_name,
            evidence=EVIDENCE if self.evidence else None,
        )

    @property
    def _parsed_name(self) -> str | None:
        return _EXPECTED if self.ordered else _SENTIMENT if self.sentiment else None

    def follow_ups(self) -> list["LabelOutput"]:
        """With `sentiment`, return the question that is asked of the texts that have each label."""
        classes = [ClassRecord(label=feeling) for feeling in _FEELINGS]
        return [
            LabelOutput(
                name=f"{_SENTIMENT} {number}",
                question=f"How does the writer feel about {as_words(label)[:_LONGEST_THEME]}?",
                classes=classes,
                clean=self.clean,
            )
            for number, label in enumerate(self.labels if self.sentiment else ())
        ]

    def read_answer(self, answer: Any) -> list[Label] | None:
        """Return the labels of an example's answer, or None if it teaches nothing."""
        return answer if isinstance(answer, list) else [answer]

    @property
    def answer_separator(self) -> str:
        return self.separator or SEPARATORS[0]

    def answer_column(self, chosen: str | None) -> str:
        return chosen or "label"

    def counted_in(self, cell: str) -> Sequence[str]:
        return cell.split(self.separator) if self.multi_label else [cell]

    def describe(self, described: dict[str, Any]) -> None:
        options = self.model_dump(include=set(LabellingOptions.model_fields), exclude_defaults=True)
        options["clean"] = self.clean  # Its default depends on the task's age.
        described.update(
            kind="classifier", labels=[c.model_dump() for c in self.classes], **options
        )

    def details(self, prediction: Prediction) -> dict[str, Any]:
        described: dict[str, Any] = {"label": prediction.value, "confidence": prediction.confidence}
        if self.evidence:
            described.update(zip(("start", "end"), prediction.span or (None, None), strict=True))
        if prediction.problem:
            described["problem"] = prediction.problem
        if self._parsed_name is not None:
            each = prediction.items and [item.parsed for item in prediction.items]
            described[self._parsed_name] = prediction.parsed if each is None else list(each)
        return described
