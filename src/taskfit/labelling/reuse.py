"""Starting a sheet from what was taught elsewhere: on another sheet, or in a saved task."""

from collections.abc import Sequence
from typing import Any

from taskfit.labelling.lessons import Borrowed
from taskfit.labelling.plan import Plan
from taskfit.labelling.sheet import Sheet
from taskfit.labelling.stored_rows import dump_cell
from taskfit.model.outputs.labels import LabelOutput
from taskfit.model.spec import TaskSpec


def borrow(source: Sheet) -> tuple[Plan, list[Borrowed]]:
    """Return another sheet's plan, without what names its columns, and the answers that count."""
    questions = [q.model_copy(update={"file_column": None}) for q in source.plan.questions]
    lessons = []
    for question in source.plan.active_questions:
        own = {text: answer.values for text, answer in source.answers(question).by_text.items()}
        for text, values in (source.borrowed(question) | own).items():
            lessons.append(
                Borrowed(text=dump_cell(text), question=question.id, values=list(values))
            )
    return Plan(questions=questions, size=source.plan.size), lessons


def questions_of(name: str, spec: TaskSpec) -> list[dict[str, Any]]:
    """Return the questions that a task answers, as the page would send them."""
    if not spec.fields:
        return [_describe_labels(name, spec.labelling())]
    questions = []
    for output in spec.fields:
        field = output.definition
        labels: Sequence[object] = [{"name": choice} for choice in field.choices or ()]
        if field.columns:
            labels = [{"name": key, **dict(column)} for key, column in field.columns.items()]
        kind = "table" if field.columns else "choices" if field.choices else "field"
        keys = {"description": field.description, "many": field.many, "type": field.type}
        questions.append({"kind": kind, "name": output.name, "labels": labels, **keys})
    return questions


def _describe_labels(name: str, output: LabelOutput) -> dict[str, Any]:
    return {
        "kind": "labels",
        "name": name,
        "description": output.question or "",
        "many": output.multi_label,
        "ordered": output.ordered,
        "sentiment": output.sentiment,
        "labels": [
            {
                "name": str(c.label),
                "description": c.description,
                "is_other": c.label == output.other,
            }
            for c in output.classes
        ],
    }
