"""What a user wants to know of a sheet's rows.

Answers refer to questions and labels by id, so they follow a rename. Nothing is ever deleted from
a plan: what the user removes is only marked, and its answers count again once it is restored.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import NonNegativeInt, model_validator

from taskfit import limits
from taskfit.errors import TaskfitError, brief
from taskfit.schema import Record
from taskfit.tables.label_cells import spelling_key
from taskfit.text.fields import FieldDefinition, ValueType, checked_fields
from taskfit.text.names import column_key, label_key, trimmed

FIELDS_PART = "fields"


class Named(Record):
    """A label or a question. A client leaves the `id` of a new one empty."""

    id: str = ""
    name: str
    description: str = ""
    removed: bool = False


class PlanLabel(Named):
    """`spellings` are other ways in which the file's own column of labels writes this one."""

    is_other: bool = False
    spellings: list[str] = []


class PlanQuestion(Named):
    """One column of results.

    Attributes:
        kind: `labels` are a classifier's. The extractor finds a `field` in the text, and for
            `choices` it takes one of the labels.
        description: Of labels, the question that they answer, if any. Of a field, what it is.
        many: Whether a row may have several labels or values.
        file_column: The column in which the file has answers for some rows already.
    """

    kind: Literal["labels", "field", "choices"]
    many: bool = False
    ordered: bool = False
    type: ValueType = "text"
    labels: list[PlanLabel] = []
    file_column: NonNegativeInt | None = None

    @property
    def active_labels(self) -> list[PlanLabel]:
        return [label for label in self.labels if not label.removed]

    def accepts(self, values: Sequence[str]) -> bool:
        """Return whether these label ids or values answer the question as it now stands."""
        if len(values) > 1 and not self.many:
            return False
        if self.kind == "field":
            return True
        active_ids = {label.id for label in self.active_labels}
        return active_ids.issuperset(values) and (self.many or len(values) == 1)

    def spell(self, values: Sequence[str]) -> list[str]:
        """Return an answer's values as the user reads them: labels by their names."""
        if self.kind == "field":
            return list(values)
        return [label.name for label in self.labels if label.id in values]

    def define_field(self) -> FieldDefinition:
        """Return the question as an extractor's field."""
        if self.kind == "field":
            return FieldDefinition(description=self.description, many=self.many, type=self.type)
        choices = tuple(label.name for label in self.active_labels)
        return FieldDefinition(description=self.description, many=self.many, choices=choices)


@dataclass(frozen=True)
class PlanPart:
    """The questions that one task answers: one set of labels, or all of the fields."""

    key: str
    questions: list[PlanQuestion]

    @property
    def is_extractor(self) -> bool:
        return self.key == FIELDS_PART

    @property
    def name(self) -> str:
        return FIELDS_PART if self.is_extractor else self.questions[0].name


class Plan(Record):
    """The columns that the model reads, those that are shown beside them, and the questions."""

    text_columns: list[NonNegativeInt] = []
    context_columns: list[NonNegativeInt] = []
    questions: list[PlanQuestion] = []

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, plan: Any) -> Any:
        """Up to version 2, a plan could ask for the multilingual model. The fit now chooses it."""
        if not isinstance(plan, dict):
            return plan
        return {key: value for key, value in plan.items() if key != "multilingual"}

    @property
    def active_questions(self) -> list[PlanQuestion]:
        return [question for question in self.questions if not question.removed]

    @property
    def parts(self) -> list[PlanPart]:
        """A part for each task, in the order of their first questions."""
        parts: dict[str, PlanPart] = {}
        for question in self.active_questions:
            key = question.id if question.kind == "labels" else FIELDS_PART
            parts.setdefault(key, PlanPart(key, [])).questions.append(question)
        return list(parts.values())

    def find(self, question_id: str) -> PlanQuestion:
        """Return the question with this id, even a removed one."""
        for question in self.questions:
            if question.id == question_id:
                return question
        raise TaskfitError(f"The sheet has no question {brief(question_id)}. Reload the page.")


NamedT = TypeVar("NamedT", bound=Named)


def merge_plan(old: Plan, sent: Plan) -> Plan:
    """Return the sent plan with an id for all that is new, and all that it omits marked removed."""
    questions = []
    for previous, question in _pair_up(old.questions, sent.questions, prefix="q"):
        if previous is not None and (previous.kind == "field") != (question.kind == "field"):
            raise TaskfitError(
                f"{question.name!r} cannot change between labels and a field, since its answers "
                "would lose their meaning. Remove it, and add another."
            )
        labels = _merge_labels(previous, question)
        questions.append(question.model_copy(update={"labels": labels}))
    return sent.model_copy(update={"questions": questions})


def check_plan(plan: Plan) -> None:
    """Refuse a plan from which no tasks could be fitted, whatever the file."""
    questions = plan.active_questions
    if not plan.text_columns:
        raise TaskfitError("No column is read. Choose the one that holds the texts.")
    if not questions:
        raise TaskfitError("Nothing is asked yet. Add labels, a question or a field.")
    if any(question.file_column in plan.text_columns for question in questions):
        raise TaskfitError("One column cannot hold both the texts and the labels. Choose another.")
    part_count = len(plan.parts)
    if len(questions) > limits.REQUEST_FIELDS or part_count > limits.SHEET_TASKS:
        raise TaskfitError(
            f"A sheet may have {limits.REQUEST_FIELDS} questions and fields in all, of which "
            f"{limits.SHEET_TASKS - 1} have labels. Remove some."
        )
    _check_names(questions, "question or field")
    fields = []
    for question in questions:
        if question.kind != "field":
            _check_labels(question)
        if question.kind != "labels":
            _check_field(question)
            fields.append((question.name, question.define_field()))
    if fields:
        checked_fields(fields)


def _merge_labels(previous: PlanQuestion | None, question: PlanQuestion) -> list[PlanLabel]:
    old_labels = [] if previous is None else previous.labels
    reads_file = previous is not None and previous.file_column is not None
    claimed: set[str] = set()
    for label in question.active_labels:
        claimed.update(map(spelling_key, label.spellings))
    labels = []
    for old_label, label in _pair_up(old_labels, question.labels, prefix="l"):
        if reads_file and old_label is not None:
            old_key = spelling_key(old_label.name)
            # The file's own labels must follow a rename too.
            if old_key != spelling_key(label.name) and old_key not in claimed:
                label = label.model_copy(update={"spellings": [*label.spellings, old_label.name]})
        labels.append(label)
    return labels


def _pair_up(
    old: Sequence[NamedT], sent: Sequence[NamedT], *, prefix: str
) -> list[tuple[NamedT | None, NamedT]]:
    """Return each item of the new plan, which has an id, with its earlier self if it has one."""
    old_by_id = {item.id: item for item in old}
    active_ids = {item.id for item in sent if not item.removed}
    pairs: dict[str, tuple[NamedT | None, NamedT]] = {}
    next_number = len(old) + 1
    for item in sent:
        item_id = item.id
        if item.removed and (not item_id or item_id in pairs):
            continue
        if not item_id:  # To type a removed name again is to restore it.
            item_id = _find_namesake(item, old, taken=active_ids)
            active_ids.add(item_id)
            pairs.pop(item_id, None)
        elif item_id not in old_by_id or item_id in pairs:
            raise TaskfitError(f"{brief(item.name)} has a wrong id. Reload the page.")
        if not item_id:
            item_id = f"{prefix}{next_number}"
            next_number += 1
        tidy = {"id": item_id, "name": trimmed(item.name), "description": trimmed(item.description)}
        pairs[item_id] = (old_by_id.get(item_id), item.model_copy(update=tidy))
    for item in old:
        pairs.setdefault(item.id, (item, item.model_copy(update={"removed": True})))
    return list(pairs.values())


def _find_namesake(item: Named, old: Iterable[Named], *, taken: set[str]) -> str:
    """Return the id of a free item of the same name and kind, or an empty string."""
    for candidate in old:
        is_same_kind = getattr(candidate, "kind", None) == getattr(item, "kind", None)
        is_same_name = label_key(candidate.name) == label_key(item.name)
        if is_same_kind and is_same_name and candidate.id not in taken:
            return candidate.id
    return ""


def _check_names(items: Iterable[Named], what: str) -> None:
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


def _check_field(field: PlanQuestion) -> None:
    if not field.description:
        raise TaskfitError(
            f"The field {field.name!r} has no description. Say what to find, such as "
            "'City the trip starts from'."
        )
    if field.kind == "field" and field.active_labels:
        raise TaskfitError(f"The field {field.name!r} cannot have labels. Give it choices.")
    if field.ordered or any(label.is_other for label in field.active_labels):
        raise TaskfitError(
            f"The field {field.name!r} cannot be a scale or have a label for 'none of these'. "
            "Add it as a question."
        )


def _check_labels(question: PlanQuestion) -> None:
    labels = question.active_labels
    limits.check_classes(len(labels), "Group the labels.")
    _check_names(labels, f"label of {question.name!r}")
    if len(labels) < 2:
        raise TaskfitError(f"{question.name!r} needs two or more labels. Add some.")
    wording = question.description
    if wording and (len(wording) > limits.QUESTION_CHARACTERS or not re.search(r"\w", wording)):
        raise TaskfitError(
            f"The question of {question.name!r} must be some words, of at most "
            f"{limits.QUESTION_CHARACTERS} characters. Ask one short thing."
        )
    other_count = sum(label.is_other for label in labels)
    if other_count > 1:
        raise TaskfitError(f"Only one label of {question.name!r} can mean 'none of these'.")
    if question.many and (other_count or question.ordered):
        raise TaskfitError(
            f"A row may have several labels of {question.name!r}, so they are no scale, and no "
            "label at all means 'none of these'. Turn one of these options off."
        )
    if question.ordered and other_count:
        raise TaskfitError(
            f"The labels of {question.name!r} are a scale, so none can mean 'none of these'."
        )
