"""A question of a plan, as it is for labels. `field_questions` has the other kinds."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeInt

from taskfit import limits
from taskfit.errors import TaskfitError, brief
from taskfit.labelling.file_labels import Answer, FileLabels
from taskfit.labelling.upload import Upload
from taskfit.schema import Record
from taskfit.tables.guesses import ANSWERED_BY, find_guesses
from taskfit.tables.label_cells import label_in, spelling_key
from taskfit.text.fields import ValueType
from taskfit.text.labels import LabelSet, scale_values
from taskfit.text.names import RESULTS, column_key, label_key, trimmed
from taskfit.text.predictions import Prediction

UNNAMED_QUESTION = RESULTS[0]
"""The name of a set of labels that was given none. Its columns are those of `predict`."""

Values = Sequence[str]
"""An answer: label ids, or a field's values."""
Spans = list[tuple[int, int]]


class Named(Record):
    """A label or a question. A client leaves the `id` of a new one empty."""

    id: str = ""
    name: str
    description: str = ""
    removed: bool = False


class PlanLabel(Named):
    """`spellings` are other ways in which the file's own column of labels writes this one.

    A removed label's answers count for the one that it is `merged_into`, by its id. A table's
    labels are its columns, which have a `type`.
    """

    is_other: bool = False
    spellings: list[str] = []
    merged_into: str = ""
    type: ValueType = "text"


class PlanQuestion(Named):
    """One column of results. Its methods are for labels, and the other kinds override them.

    Attributes:
        kind: `labels` are a classifier's. The extractor finds a `field` in the text, or
            the rows of a `table`, and for `choices` it takes one of the labels.
        description: Of labels, the question that they answer, if any. Of a field, what it is.
        many: Whether a row may have several labels or values.
        sentiment: Whether each of a row's labels gets a feeling.
        file_column: The column in which the file has answers for some rows already.
    """

    answered_with: ClassVar[str] = "label ids"
    has_labels: ClassVar[bool] = True

    kind: Literal["labels", "field", "choices", "table"]
    many: bool = False
    ordered: bool = False
    sentiment: bool = False
    type: ValueType = "text"
    labels: list[PlanLabel] = []
    file_column: NonNegativeInt | None = None

    @property
    def active_labels(self) -> list[PlanLabel]:
        return [label for label in self.labels if not label.removed]

    @property
    def part(self) -> tuple[str, str]:
        """The key and the name of the task that answers it."""
        return self.id, self.name

    def check(self) -> None:
        """Refuse a question for which no task could be fitted."""
        self._check_labels()

    def check_column(self, upload: Upload, column: int) -> None:
        """Refuse a column from which its answers cannot be read."""
        upload.check_answer_column(column)

    def read_file(self, upload: Upload, texts: Sequence[str]) -> FileLabels:
        """Return the answers in its `file_column`. A field's are read beside `texts`."""
        if self.file_column is None:
            return FileLabels({}, Counter())
        return self._read_column(upload, self.file_column, texts)

    def match_labels(self, upload: Upload, column: int) -> FileLabels:
        """Match a column's cells against the labels."""
        file_labels = FileLabels({}, Counter())
        merged = [label for label in self.labels if label.removed and label.merged_into]
        labels = [*merged, *self.active_labels]
        ids = {spelling_key(label.name): label.id for label in labels}
        names = [label.name for label in labels]
        for label in labels:  # After a rename, these say what a name used to mean.
            ids.update(dict.fromkeys(map(spelling_key, label.spellings), label.id))
            names += label.spellings
        first_spellings: dict[str, str] = {}
        rows = upload.read_labels(column, many=self.many, names=names)
        for row in find_guesses(upload.table, column):
            rows.pop(row, None)
        for row, cells in rows.items():
            keys = {spelling_key(cell): cell for cell in cells}
            for key in keys.keys() - ids.keys():
                spelling = first_spellings.setdefault(key, str(label_in(keys[key])))
                file_labels.unmatched[spelling] += 1
            if keys.keys() <= ids.keys():
                values = self.resolve(list(dict.fromkeys(ids[key] for key in keys)))
                if self.accepts(values):
                    file_labels.answers[row] = Answer(row, values, "file")
        return file_labels

    def declare(self, definition: dict[str, Any]) -> None:
        """Add the question to its task's definition."""
        labels = self.active_labels
        definition.update(
            labels={label.name: label.description for label in labels},
            other=next((label.name for label in labels if label.is_other), None),
            multi_label=self.many,
            question=self.description or None,
            ordered=self.ordered,
            sentiment=self.sentiment and self.many,
        )

    def teach(self, example: dict[str, Any], values: Values) -> None:
        """Add an answer to one of that definition's examples."""
        example["label"] = self._as_taught(values)

    def tidy(self, values: Values) -> list[str]:
        """Return an answer as it is stored."""
        return list(dict.fromkeys(filter(None, map(trimmed, values))))

    def longest_answer(self) -> int:
        return limits.ANSWER_CHARACTERS

    def resolve(self, values: Values) -> Values:
        """Return an answer with each merged label replaced by the one that it became."""
        merges = {label.id: label.merged_into for label in self.labels if label.removed}
        for _ in range(sum(map(bool, merges.values()))):
            values = list(dict.fromkeys(merges.get(value) or value for value in values))
        return values

    def read_prediction(self, prediction: Prediction) -> list[str]:
        """Return a prediction in the form of an answer."""
        return self.identify(list(map(str, prediction.labels)))

    def read_taught(self, answer: Any) -> list[str]:
        """Return the answer that an example of its task has."""
        return self.identify(list(map(str, answer if isinstance(answer, list) else [answer])))

    def accepts(self, values: Values) -> bool:
        """Return whether the values answer the question as it now stands."""
        active_ids = {label.id for label in self.active_labels}
        return active_ids.issuperset(values) and (self.many or len(values) == 1)

    def spell(self, values: Values) -> list[str]:
        """Return an answer's values as the user reads them: labels by their names."""
        return [label.name for label in self.labels if label.id in values]

    def identify(self, names: Sequence[str]) -> list[str]:
        """Return the answer that is spelled so."""
        return [label.id for label in self.active_labels if label.name in names]

    def is_right(self, answer: Values, guess: Values) -> bool:
        return set(answer) == set(guess)

    def sort_key(self, values: Values) -> list[Any]:
        return [at for at, label in enumerate(self.labels) if label.id in values]

    def find_spans(self, text: str, values: Values, prediction: Prediction | None) -> Spans | None:
        """Return where the values are: as the model says, or else where the text first has them."""
        return None

    def find_unlearnable(self, text: str, values: Values) -> list[str] | None:
        """Return the values that should stand in the text and do not, and so teach nothing."""
        return None

    def as_prediction(self, values: Values, separator: str) -> Prediction:
        """Return an answer as a prediction of confidence 1."""
        labels = LabelSet.of(self.spell(values), separator)
        step = None
        if self.ordered:
            names = [label.name for label in self.active_labels]
            step = scale_values(names)[names.index(str(labels))]
        return Prediction(labels, 1.0, parsed=step)

    def name_columns(self, columns: Sequence[str]) -> list[str]:
        """Return a download's names for its task's columns, and for who gave each result."""
        if self.name == UNNAMED_QUESTION:
            return [*columns, ANSWERED_BY]
        return [self.name, *(f"{self.name}_{name}" for name in [*columns[1:], ANSWERED_BY])]

    def _as_taught(self, values: Values) -> Any:
        names = self.spell(values)
        return names if self.many else next(iter(names), None)

    def _read_column(self, upload: Upload, column: int, texts: Sequence[str]) -> FileLabels:
        return self.match_labels(upload, column)

    def _check_labels(self) -> None:
        labels = self.active_labels
        limits.check_classes(len(labels), "Group the labels.")
        check_names(labels, f"label of {self.name!r}")
        if len(labels) < 2:
            raise TaskfitError(f"{self.name!r} needs two or more labels. Add some.")
        wording = self.description
        if wording and (len(wording) > limits.QUESTION_CHARACTERS or not re.search(r"\w", wording)):
            raise TaskfitError(
                f"The question of {self.name!r} must be some words, of at most "
                f"{limits.QUESTION_CHARACTERS} characters. Ask one short thing."
            )
        other_count = sum(label.is_other for label in labels)
        if other_count > 1:
            raise TaskfitError(f"Only one label of {self.name!r} can mean 'none of these'.")
        if self.many and (other_count or self.ordered):
            raise TaskfitError(
                f"A row may have several labels of {self.name!r}, so they are no scale, and no "
                "label at all means 'none of these'. Turn one of these options off."
            )
        if self.ordered and other_count:
            raise TaskfitError(
                f"The labels of {self.name!r} are a scale, so none can mean 'none of these'."
            )


def check_names(items: Iterable[Named], what: str) -> None:
    seen = set()
    for item in items:
        key = label_key(item.name) if isinstance(item, PlanLabel) else column_key(item.name)
        if not key:
            raise TaskfitError(f"A {what} has no name. Give it one, or remove it.")
        if key in seen:
            raise TaskfitError(f"{brief(item.name)} is there twice. Name each once.")
        seen.add(key)
        limits.check_label(item.name)
        if len(item.description) > limits.LABEL_CHARACTERS:
            raise TaskfitError(
                f"The description of {brief(item.name)} is over the limit of "
                f"{limits.LABEL_CHARACTERS:,} characters. Shorten it."
            )
