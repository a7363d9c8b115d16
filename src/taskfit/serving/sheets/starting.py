"""Starting a sheet from a zip of saved tasks.

Such a task answers the rows until a person corrects one. It holds no examples to fit on again, so
its surest answers to some rows stand in for them.
"""

from collections import defaultdict
from collections.abc import Sequence

from taskfit.errors import TaskfitError
from taskfit.labelling.errors import writing_to_disk
from taskfit.labelling.lessons import ModelAnswer
from taskfit.labelling.plan import Plan, PlanPart
from taskfit.labelling.reuse import questions_of
from taskfit.labelling.sheet import Sheet
from taskfit.labelling.upload import temporary_path
from taskfit.model.archive import holds_tasks, unpack_tasks
from taskfit.model.locate import read_spec
from taskfit.model.task import Task
from taskfit.serving.service import Service

_READ_CHARACTERS = 60_000
_KEPT_OF_A_LABEL = 12


def start_from_zip(sheet: Sheet, service: Service, data: bytes, text_columns: list[int]) -> None:
    """Give a sheet the questions of the zip's tasks. Do not hold its lock."""
    with temporary_path("task.zip") as path:
        with writing_to_disk():
            path.write_bytes(data)
        if not holds_tasks(path):
            raise TaskfitError("That file holds no task. Choose a zip from 'Take away'.")
        folders = unpack_tasks(path)
    specs = list(map(read_spec, folders))
    asked = [questions_of(f.name, spec) for f, spec in zip(folders, specs, strict=True)]
    is_large = any(head.is_large for spec in specs for head in spec.heads)
    sent = {
        "text_columns": text_columns,
        "context_columns": sheet.usual_context,
        "questions": [question for questions in asked for question in questions],
        "size": "accurate" if is_large else "fast",
    }
    with sheet.lock:
        sheet.require_no_plan()
        plan = sheet.prepare_plan(Plan.model_validate(sent))
        texts, order = sheet.upload.texts(text_columns), sheet.upload.random_order
    if len(plan.parts) != len(folders):
        raise TaskfitError("The zip holds several tasks with fields. Choose one that holds one.")
    answers = []
    for part, folder in zip(plan.parts, folders, strict=True):
        answers += _find_surest(service.open_brought(folder), part, texts, order)
    with sheet.lock:
        sheet.require_no_plan()
        names = {part.key: folder.name for part, folder in zip(plan.parts, folders, strict=True)}
        sheet.start_from_tasks(plan, data, names, answers)


def open_start(sheet: Sheet, service: Service, name: str) -> Task:
    """Return one of the tasks that a sheet was started from."""
    folders = unpack_tasks(sheet.start_path)
    # A task at the top of a zip takes the zip's name, which has changed since.
    return service.open_brought(next((f for f in folders if f.name == name), folders[0]))


def _find_surest(
    task: Task, part: PlanPart, texts: Sequence[str], order: Sequence[int]
) -> list[ModelAnswer]:
    rows, characters = [], 0
    for row in reversed(order):  # Away from the rows that will be drawn as checks.
        if texts[row] and characters < _READ_CHARACTERS:
            rows.append(row)
            characters += len(texts[row])
    predicted = dict(zip(rows, task.predict([texts[row] for row in rows]), strict=True))
    kept: dict[tuple[str, ...], list[int]] = defaultdict(list)
    answers = []
    for row in sorted(rows, key=lambda row: -sum(each.confidence for each in predicted[row])):
        pairs = zip(part.questions, predicted[row], strict=True)
        given = [(question, question.read_prediction(each)) for question, each in pairs]
        labels = tuple(value for q, values in given if q.kind == "labels" for value in values[:1])
        if len(kept[labels]) < _KEPT_OF_A_LABEL:
            kept[labels].append(row)
            answers += [ModelAnswer(row=row, question=q.id, values=v, by="task") for q, v in given]
    return answers
