"""What each of a sheet's tasks is fitted from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from taskfit.labelling.plan import PlanPart
from taskfit.labelling.sheet import Sheet
from taskfit.serving.schemas import Definition, Example
from taskfit.text.fields import Selected
from taskfit.text.names import Columns


@dataclass(frozen=True, eq=False)
class FitRequest:
    """All that decides one part's task. It holds nothing that a later change can alter.

    Attributes:
        texts: Those of the definition's examples, with the layouts that it does not hold.
        selections: By text and field, a value that was selected at a certain place.
        start: The folder of a saved task that is to be used as it is, since nothing has changed.
    """

    part: PlanPart
    definition: Definition
    columns: Columns
    text_columns: list[int]
    size: str
    texts: list[str]
    selections: Mapping[str, Mapping[str, str]]
    start: str | None

    def asks_the_same(self, other: "FitRequest") -> bool:
        """Return whether another request differs from this one in its examples at most."""
        keys = ("part", "text_columns", "size", "start")
        return all(getattr(self, key) == getattr(other, key) for key in keys)

    def examples(self) -> list[tuple[str, Mapping[str, Any]]]:
        """Return the examples as a fit takes them."""
        rows = zip(self.texts, self.definition.rows(), strict=True)
        return [(text, {**answers, **self.selections.get(text, {})}) for text, (_, answers) in rows]

    @cached_property
    def signature(self) -> str:
        """Equal for requests that give the same task, for the same questions and labels."""
        ids = []
        for question in self.part.questions:
            ids += [question.id, *(label.id for label in question.active_labels)]
        places = [vars(value) for each in self.selections.values() for value in each.values()]
        rest = (self.columns.text, self.size, self.start, places)
        return repr((ids, rest, self.definition.model_dump()))


def build_request(sheet: Sheet, part: PlanPart) -> FitRequest:
    """Return the part's request: an example for each answered text that is not held back.

    A person's answer wins over one from another sheet, and that over a model's.
    """
    table = sheet.upload.table
    names = [table.columns[column] for column in sheet.plan.text_columns]
    held_back = find_held_back(sheet, part)
    examples: dict[str, dict[str, Any]] = {}
    selections: dict[str, dict[str, str]] = {}
    is_taught = False
    for question in part.questions:
        answers = sheet.answers(question).by_text
        newer = sheet.model_answers(question, by="llm") | sheet.borrowed(question)
        newer |= {text: answer.values for text, answer in answers.items()}
        is_taught = is_taught or not newer.keys() <= held_back
        for text, values in (sheet.model_answers(question, by="task") | newer).items():
            if text not in held_back:
                question.teach(examples.setdefault(text, {"text": text}), values)
        for text, answer in answers.items():
            span = None if question.many else next(iter(answer.spans), None)
            if span and text[slice(*span)] == answer.values[0]:
                selections.setdefault(text, {})[question.name] = Selected.at(text, span)
    return FitRequest(
        part=part,
        definition=Definition(**part.declare(), examples=[Example(**e) for e in examples.values()]),
        columns=Columns(text=tuple(names) if table.has_header else ()),
        text_columns=sheet.plan.text_columns,
        size=sheet.plan.size,
        texts=list(examples),
        selections=selections,
        start=None if is_taught else _find_start(sheet, part),
    )


def find_held_back(sheet: Sheet, part: PlanPart) -> set[str]:
    """Return the texts of the rows that were drawn at random, which the task never learns."""
    texts = set()
    for question in part.questions:
        for answer in sheet.answers(question).checks:
            texts.add(sheet.texts[answer.row])
    return texts


def _find_start(sheet: Sheet, part: PlanPart) -> str | None:
    change = sheet.ledger.start
    if change is None or change.plan is None or change.plan.size != sheet.plan.size:
        return None
    return change.start.get(part.key) if part in change.plan.parts else None
