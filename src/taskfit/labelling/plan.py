"""What a user wants to know of a sheet's rows.

Answers refer to questions and labels by id, so they follow a rename. Nothing is ever deleted from
a plan: what the user removes is only marked, and its answers count again once it is restored.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import NonNegativeInt, model_validator

from taskfit import limits
from taskfit.errors import TaskfitError, brief
from taskfit.labelling.field_questions import AnyQuestion
from taskfit.labelling.questions import Named, PlanLabel, PlanQuestion, check_names
from taskfit.schema import Record
from taskfit.tables.label_cells import spelling_key
from taskfit.text.fields import checked_fields
from taskfit.text.names import label_key, trimmed


@dataclass(frozen=True)
class PlanPart:
    """The questions that one task answers: one set of labels, or all of the fields."""

    key: str
    name: str
    questions: list[PlanQuestion]

    def declare(self) -> dict[str, Any]:
        """Return the keys of its task's definition, without examples."""
        definition: dict[str, Any] = {}
        for question in self.questions:
            question.declare(definition)
        return definition


class Plan(Record):
    """The columns that the model reads, those that are shown beside them, and the questions.

    `size` is that of the models which answer them.
    """

    text_columns: list[NonNegativeInt] = []
    context_columns: list[NonNegativeInt] = []
    questions: list[AnyQuestion] = []
    size: Literal["fast", "accurate"] = "fast"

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
            key, name = question.part
            parts.setdefault(key, PlanPart(key, name, [])).questions.append(question)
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
        if previous is not None and previous.answered_with != question.answered_with:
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
    check_names(questions, "question or field")
    for question in questions:
        question.check()
    for part in plan.parts:
        if fields := part.declare().get("fields"):
            checked_fields(fields.items())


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
    # A label that is new has no id yet, so a merge may name it.
    ids = {label.name: label.id for label in labels if not label.removed}
    ids |= {label.id: label.id for label in labels}
    targets = (ids.get(trimmed(label.merged_into), "") if label.removed else "" for label in labels)
    pairs = zip(labels, targets, strict=True)
    return [label.model_copy(update={"merged_into": target}) for label, target in pairs]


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
        # To type a removed label again is to restore it. A new question may mean something else.
        if not item_id and isinstance(item, PlanLabel):
            item_id = _find_namesake(item, old, taken=active_ids)
            active_ids.add(item_id)
            pairs.pop(item_id, None)
        elif item_id and (item_id not in old_by_id or item_id in pairs):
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
    """Return the id of a free item of the same name, or an empty string."""
    for candidate in old:
        if label_key(candidate.name) == label_key(item.name) and candidate.id not in taken:
            return candidate.id
    return ""
