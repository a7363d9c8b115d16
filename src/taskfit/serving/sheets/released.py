"""The sheet routes of the first release, which know one text column and one task, by names.

They read and change the same sheets as the page does. What they show is the plan's first part.
"""

from collections.abc import Collection
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Query

from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.serving.errors import JsonResponse
from taskfit.serving.sheets.learner import Learner
from taskfit.serving.sheets.ledger import Entry
from taskfit.serving.sheets.plan import Label, Part, Plan, Question
from taskfit.serving.sheets.results import estimate_accuracy
from taskfit.serving.sheets.routes import reading
from taskfit.serving.sheets.rows import list_upcoming
from taskfit.serving.sheets.sheet import Sheet
from taskfit.serving.sheets.upgrades import UNNAMED_QUESTION, Setup, Verdict, read_values
from taskfit.serving.sheets.workbench import Workbench
from taskfit.text.names import label_key
from taskfit.text.predictions import ITEM_SEPARATOR


def build_released_routes(workbench: Workbench) -> APIRouter:
    """Return the routes."""
    routes = APIRouter()
    told_of_failure: set[str] = set()

    @routes.get("/{name}")
    def describe_sheet(name: str) -> JsonResponse:
        """Its columns and setup, whether a fit is running, the estimate, and the next row."""
        learner = workbench.open(name)
        if name in told_of_failure:
            told_of_failure.discard(name)
            learner.retry()
        state = _describe(learner)
        if state.get("error") and not state["busy"]:
            told_of_failure.add(name)
        return JsonResponse(state)

    @routes.put("/{name}/setup", status_code=HTTPStatus.NO_CONTENT)
    def set_up(name: str, body: Setup) -> None:
        """Names the column of texts, and the labels or fields. Other questions are set aside."""
        with reading(workbench, name) as learner:
            learner.sheet.change_plan(_to_plan(body, learner.sheet.plan))
            learner.wake()

    @routes.get("/{name}/rows")
    def rows(
        name: str,
        start: Annotated[int, Query(ge=0)] = 0,
        count: Annotated[int, Query(ge=1, le=200)] = 20,
    ) -> JsonResponse:
        """Rows with their predictions and verdicts."""
        with reading(workbench, name) as learner:
            learner.sheet.require_plan()
            numbers = list(range(start, min(start + count, len(learner.sheet.texts))))
        return JsonResponse({"rows": _describe_rows(learner, numbers)})

    @routes.put("/{name}/rows/{row}", status_code=HTTPStatus.NO_CONTENT)
    def correct(name: str, row: int, body: Verdict) -> None:
        """Stores a verdict on a row. Fields that it leaves out keep their values."""
        with reading(workbench, name) as learner:
            learner.sheet.answer(_to_entries(body, _first_part(learner.sheet, row), row))
            learner.wake()

    @routes.delete("/{name}/rows/{row}", status_code=HTTPStatus.NO_CONTENT)
    def take_back(name: str, row: int) -> None:
        """Takes a verdict back."""
        with reading(workbench, name) as learner:
            entries = []
            for question in _first_part(learner.sheet, row).questions:
                entry = Entry(row=row, question=question.id, values=None, restores_file=True)
                entries.append(entry)
            learner.sheet.answer(entries)
            learner.wake()

    return routes


def _first_part(sheet: Sheet, row: int) -> Part:
    sheet.require_plan()
    if row < 0:
        raise TaskfitError(f"Row {row} has no text. Count the rows from 0.")
    return sheet.plan.parts[0]


def _to_plan(setup: Setup, old: Plan) -> Plan:
    """Return a plan without ids, so that what has a known name keeps its answers."""
    if (setup.labels is None) == (setup.fields is None):
        raise TaskfitError("Give labels or fields.")
    questions = []
    for name, description in (setup.fields or {}).items():
        questions.append(Question(name=name, description=description, kind="field"))
    if setup.labels is not None:
        names = [question.name for question in old.active_questions if question.kind == "labels"]
        question = Question(
            name=names[0] if names else UNNAMED_QUESTION,
            kind="labels",
            labels=[Label(name=name, description=text) for name, text in setup.labels.items()],
            file_column=setup.label_column,
        )
        questions.append(question)
    return Plan(
        text_columns=[setup.text_column], questions=questions, multilingual=old.multilingual
    )


def _to_setup(plan: Plan) -> Setup:
    part = plan.parts[0]
    if part.is_extractor:
        fields = {field.name: field.description for field in part.questions}
        return Setup(text_column=plan.text_columns[0], fields=fields)
    (question,) = part.questions
    labels = {label.name: label.description for label in question.active_labels}
    return Setup(text_column=plan.text_columns[0], label_column=question.file_column, labels=labels)


def _to_entries(verdict: Verdict, part: Part, row: int) -> list[Entry]:
    answers: dict[str, list[str] | None] = {}
    if part.is_extractor:
        ids = {field.name: field.id for field in part.questions}
        if verdict.label is not None:
            raise TaskfitError(f"This sheet has fields, not labels. Give values of {listing(ids)}.")
        for name, value in (verdict.values or {}).items():
            if name not in ids:
                raise _not_one_of(name, "fields", ids)
            answers[ids[name]] = read_values(value)
        if all(values is None for values in answers.values()):
            raise TaskfitError(f"The row got no value. Give one of {listing(ids)}, or null.")
    else:
        (question,) = part.questions
        ids = {label.name: label.id for label in question.active_labels}
        by_key = {label_key(name): label_id for name, label_id in ids.items()}
        label_id = by_key.get(label_key(verdict.label or ""))
        if label_id is None or verdict.values is not None:
            raise _not_one_of(verdict.label, "labels", ids)
        answers[question.id] = [label_id]
    entries = []
    for question_id, values in answers.items():
        entries.append(Entry(row=row, question=question_id, values=values, check=verdict.check))
    return entries


def _to_verdict(sheet: Sheet, part: Part, row: int) -> Verdict | None:
    values: dict[str, str | None] = {}
    check = False
    for question in part.questions:
        answer = sheet.answers(question).by_row.get(row)
        if answer is not None:
            values[question.name] = ITEM_SEPARATOR.join(question.spell(answer.values)) or None
            check = check or answer.check
    if not values:
        return None
    if part.is_extractor:
        return Verdict(values=values, check=check)
    return Verdict(label=values[part.questions[0].name], check=check)


def _describe(learner: Learner) -> dict[str, Any]:
    sheet = learner.sheet
    with sheet.lock:
        upload = sheet.upload
        state: dict[str, Any] = {
            "name": sheet.name,
            "title": sheet.record.title,
            "rows": len(upload.table.rows),
            "columns": upload.column_summaries,
        }
        if not sheet.plan.questions:
            column = upload.likely_text_column
            return state | {"setup": None, "text_column": column, "busy": False, "ready": False}
        learner.wake()
        part = sheet.plan.parts[0]
        labelled: set[int] = set()
        checked: set[int] = set()
        for question in part.questions:
            labelled.update(sheet.answers(question).by_row)
            checked.update(answer.row for answer in sheet.answers(question).checks)
        state |= {
            "setup": _to_setup(sheet.plan).model_dump(),
            "labelled": len(labelled),
            "busy": learner.is_busy,
            "ready": learner.trainer.find_task(part) is not None,
            "error": learner.trainer.error,
            "next": None,
        }
        upcoming = list_upcoming(learner, 1, only_checks=False) if state["ready"] else []
        learner.show("checks", sorted(checked))
    if not state["busy"]:
        learner.wait_until(lambda: learner.trainer.is_fitting or learner.is_current(checked))
    for row, check in upcoming:
        state["next"] = _describe_rows(learner, [row])[0] | {"check": check}
    with sheet.lock:
        return state | {"estimate": estimate_accuracy(learner, part)}


def _describe_rows(learner: Learner, numbers: list[int]) -> list[dict[str, Any]]:
    sheet = learner.sheet
    rows: list[dict[str, Any]] = []
    with sheet.lock:
        learner.wake()
        part = sheet.plan.parts[0]
        task = learner.trainer.find_task(part)
        for number in numbers:
            verdict = _to_verdict(sheet, part, number)
            row = {"row": number, "text": sheet.texts[number], "prediction": None}
            rows.append(row | {"verdict": None if verdict is None else verdict.model_dump()})
    if task is not None:
        with_text = [row for row in rows if row["text"]]
        texts = [str(row["text"]) for row in with_text]
        predicted = learner.service.predict(task, texts, even_if_full=True).result()
        for described, predictions in zip(with_text, predicted, strict=True):
            described["prediction"] = task.spec.describe_predictions(predictions)
    return rows


def _not_one_of(given: str | None, what: str, known: Collection[str]) -> TaskfitError:
    hint = suggestion(given, known) or f" Use {listing(known)}."
    return TaskfitError(f"{brief(given)} is not one of this sheet's {what}.{hint}")
