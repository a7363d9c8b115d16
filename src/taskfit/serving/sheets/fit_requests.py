"""What each of a sheet's tasks is fitted from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from taskfit.labelling.plan import PlanPart, PlanQuestion
from taskfit.labelling.sheet import Sheet
from taskfit.serving.schemas import Definition, Example, SentFields, SentValues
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
    if part.is_extractor:
        definition = _define_extractor(sheet, part, held_back)
    else:
        definition = _define_classifier(sheet, part.questions[0], held_back)
    columns = Columns(text=tuple(names) if table.has_header else ())
    return FitRequest(part, definition, columns, sheet.plan.text_columns)


def find_held_back(sheet: Sheet, part: PlanPart) -> set[str]:
    """Return the texts of the rows that were drawn at random, which the task never learns."""
    texts = set()
    for question in part.questions:
        for answer in sheet.answers(question).checks:
            texts.add(sheet.texts[answer.row])
    return texts


def _define_classifier(sheet: Sheet, question: PlanQuestion, held_back: set[str]) -> Definition:
    examples = []
    for text, answer in sheet.answers(question).by_text.items():
        if text not in held_back:
            names: list[Any] = question.spell(answer.values)
            examples.append(Example(text=text, label=names if question.many else names[0]))
    labels: dict[str, str | None] = {}
    options: dict[str, Any] = {"multi_label": question.many}
    for label in question.active_labels:
        labels[label.name] = label.description
        if label.is_other:
            options["other"] = label.name
    if question.description:
        options["question"] = question.description
    if question.ordered:
        options["ordered"] = True
    return Definition(labels=labels, examples=examples, **options)


def _define_extractor(sheet: Sheet, part: PlanPart, held_back: set[str]) -> Definition:
    fields: SentFields = {}
    values_by_text: dict[str, SentValues] = {}
    for field in part.questions:
        definition = field.define_field()
        fields[field.name] = field.description if definition.is_plain else definition
        for text, answer in sheet.answers(field).by_text.items():
            if text not in held_back:
                values = field.spell(answer.values)
                value = values if field.many else next(iter(values), None)
                values_by_text.setdefault(text, {})[field.name] = value
    examples = [Example(text=text, values=by_field) for text, by_field in values_by_text.items()]
    return Definition(fields=fields, examples=examples)
