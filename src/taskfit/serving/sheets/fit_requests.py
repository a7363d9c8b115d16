"""What each of a sheet's tasks is fitted from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from taskfit.labelling.plan import PlanPart
from taskfit.labelling.sheet import Sheet
from taskfit.serving.schemas import Definition, Example
from taskfit.text.names import Columns


@dataclass(frozen=True, eq=False)
class FitRequest:
    """All that decides one part's task. It holds nothing that a later change can alter."""

    part: PlanPart
    definition: Definition
    columns: Columns
    text_columns: list[int]

    def asks_the_same(self, other: "FitRequest") -> bool:
        """Return whether another request differs from this one in its examples at most."""
        return self.part == other.part and self.text_columns == other.text_columns

    @cached_property
    def signature(self) -> str:
        """Equal for requests that give the same task, for the same questions and labels."""
        ids = []
        for question in self.part.questions:
            ids += [question.id, *(label.id for label in question.active_labels)]
        return repr((ids, self.columns.text, self.definition.model_dump()))


def build_request(sheet: Sheet, part: PlanPart) -> FitRequest:
    """Return the part's request: an example for each answered text that is not held back."""
    table = sheet.upload.table
    names = [table.columns[column] for column in sheet.plan.text_columns]
    held_back = find_held_back(sheet, part)
    examples: dict[str, dict[str, Any]] = {}
    for question in part.questions:
        for text, answer in sheet.answers(question).by_text.items():
            if text not in held_back:
                question.teach(examples.setdefault(text, {"text": text}), answer.values)
    definition = Definition(**part.declare(), examples=[Example(**e) for e in examples.values()])
    columns = Columns(text=tuple(names) if table.has_header else ())
    return FitRequest(part, definition, columns, sheet.plan.text_columns)


def find_held_back(sheet: Sheet, part: PlanPart) -> set[str]:
    """Return the texts of the rows that were drawn at random, which the task never learns."""
    texts = set()
    for question in part.questions:
        for answer in sheet.answers(question).checks:
            texts.add(sheet.texts[answer.row])
    return texts
