"""The routes under /v1/sheets that the page uses. Their docstrings are what `/docs` shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, NonNegativeInt

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.schema import Record
from taskfit.serving.errors import JsonResponse, attach
from taskfit.serving.service import zip_tasks
from taskfit.serving.sheets.answers import match_labels
from taskfit.serving.sheets.download import wait_for_tasks, write_results
from taskfit.serving.sheets.effects import describe_effects
from taskfit.serving.sheets.learner import Learner
from taskfit.serving.sheets.ledger import SKIP, Entry
from taskfit.serving.sheets.plan import Plan, Question
from taskfit.serving.sheets.results import Dates, describe_results
from taskfit.serving.sheets.rows import Search, describe_row, find_rows, is_check, list_upcoming
from taskfit.serving.sheets.sheet import Sheet
from taskfit.serving.sheets.state import LIMITS, describe_file, describe_state
from taskfit.serving.sheets.upload import WorksheetNeeded
from taskfit.serving.sheets.workbench import Workbench
from taskfit.text.predictions import warning_messages

_UPCOMING_ROWS = 4
_ROWS_AT_ONCE = 200
_UNMATCHED_LISTED = 50
_CHARACTERS_FOR_CATEGORIES = 200_000
"""Some tens of seconds of reading: enough to find any category that is worth a name."""
_TYPICAL_ROWS = 3

_Name = Annotated[str, Field(max_length=100)]


class Sent(Record):
    """`client` names the browser tab. A `request` that is sent again counts only once.

    `uploaded` is that of the sheet's state. If another file has the name by now, that gives 409.
    """

    client: _Name = ""
    request: _Name = ""
    uploaded: _Name | None = None


class SentPlan(Sent):
    """`seen` is the revision that the client last saw. A plan changed since then gives 409."""

    plan: Plan
    seen: NonNegativeInt | None = None


class SentAnswer(Record):
    """The same `values` for some rows: label ids or texts, [] for none, null to clear."""

    rows: list[NonNegativeInt]
    question: str
    values: list[str] | None


class SentAnswers(Sent):
    """A row that another client answered after the revision `seen` gives 409.

    With `only_open`, rows that have an answer or no text are left as they are.
    """

    answers: Annotated[list[SentAnswer], Field(max_length=limits.REQUEST_TEXTS)]
    seen: NonNegativeInt | None = None
    check: bool = False
    only_open: bool = False


class SentUndo(Sent):
    """The `revision` of the change to take back."""

    revision: int


class CategoriesWanted(Record):
    """The number of categories is chosen from the texts unless it is given."""

    text_columns: Annotated[list[NonNegativeInt], Field(min_length=1)]
    count: Annotated[int, Field(ge=2, le=100)] | None = None


class Trial(Record):
    """A text that is not in the sheet."""

    text: Annotated[str, Field(max_length=limits.REQUEST_CHARACTERS)]


def build_sheet_routes(workbench: Workbench) -> APIRouter:
    """Return the routes that bring a sheet in, change it, show it and give it back."""
    routes = APIRouter()
    _add_transfer_routes(routes, workbench)
    _add_change_routes(routes, workbench)
    _add_view_routes(routes, workbench)
    _add_model_routes(routes, workbench)
    return routes


@contextmanager
def reading(workbench: Workbench, name: str) -> Iterator[Learner]:
    """Yield a sheet's learner, under its lock."""
    learner = workbench.open(name)
    with learner.sheet.lock:
        yield learner


def _add_transfer_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.get("")
    def list_sheets(details: bool = False) -> JsonResponse:
        """`{"sheets": [NAME, ...]}`. `details` adds each one's progress, and the limits."""
        names = workbench.names()
        answer: dict[str, Any] = {"sheets": names}
        if details:
            answer |= {"details": list(map(workbench.summarise, names)), "limits": LIMITS}
        return JsonResponse(answer)

    @routes.put("/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def upload(
        request: Request,
        name: str,
        file: str,
        *,
        worksheet: str | None = None,
        encoding: str | None = None,
        ask: bool = False,
    ) -> Response:
        """The body is a table, a document or a zip of documents. `file` is its name.

        With `ask`, a workbook of several sheets gives 422 and their names, as `worksheets`.
        """
        options = {"worksheet": worksheet, "encoding": encoding, "asks_for_worksheet": ask}
        try:
            await run_in_threadpool(workbench.upload, name, file, await request.body(), **options)
        except WorksheetNeeded as error:
            answer = {"detail": str(error), "worksheets": error.worksheets}
            return JsonResponse(answer, HTTPStatus.UNPROCESSABLE_ENTITY)
        return Response(status_code=HTTPStatus.NO_CONTENT)

    @routes.get("/{name}/download")
    def download_sheet(name: str) -> Response:
        """The uploaded file with every row's results, and who gave each. It waits for any fit."""
        suffix, data = write_results(workbench.open(name))
        return attach(f"{name}-labelled{suffix}", data)

    @routes.get("/{name}/tasks")
    def download_tasks(name: str, part: str | None = None) -> Response:
        """A zip with a task for each set of labels and one for the fields. It waits for any fit.

        `part` picks one task: by the id of its question, or `fields`.
        """
        tasks = wait_for_tasks(workbench.open(name), part=part)
        return attach(f"{name}.zip", zip_tasks(tasks))


def _add_change_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.put("/{name}/plan")
    def change_plan(name: str, body: SentPlan) -> JsonResponse:
        """Says which columns are read and what is asked. Answers with the new state."""
        with reading(workbench, name) as learner:
            learner.sheet.check_is_upload(body.uploaded)
            learner.sheet.change_plan(
                body.plan, seen=body.seen, client=body.client, request=body.request
            )
            learner.wake()
            return JsonResponse(describe_state(learner, body.client))

    @routes.post("/{name}/plan/effects")
    def preview_plan(name: str, body: Plan) -> JsonResponse:
        """What a plan would do to the answers. Nothing is changed."""
        with reading(workbench, name) as learner:
            plan = learner.sheet.prepare_plan(body)
            return JsonResponse({"effects": describe_effects(learner.sheet, plan)})

    @routes.post("/{name}/plan/spellings")
    def match_spellings(name: str, body: Question) -> JsonResponse:
        """How many rows a question's `file_column` labels, and its spellings that are no label."""
        with reading(workbench, name) as learner:
            if body.file_column is None:
                raise TaskfitError("Give the file_column whose spellings are to be matched.")
            learner.sheet.upload.check_answer_column(body.file_column)
            labels = match_labels(learner.sheet.upload, body, body.file_column)
        return JsonResponse(
            {
                "matched": len(labels.answers),
                "unmatched": labels.unmatched.most_common(_UNMATCHED_LISTED),
                "unmatched_spellings": len(labels.unmatched),
            }
        )

    @routes.post("/{name}/answers")
    def answer(name: str, body: SentAnswers) -> JsonResponse:
        """Stores answers, all or none, and touches no other. The question `skip` skips a row."""
        with reading(workbench, name) as learner:
            learner.sheet.check_is_upload(body.uploaded)
            entries = _list_entries(learner.sheet, body)
            learner.sheet.answer(entries, seen=body.seen, client=body.client, request=body.request)
            learner.wake()
            return JsonResponse(describe_state(learner, body.client))

    @routes.post("/{name}/undo")
    def undo(name: str, body: SentUndo) -> JsonResponse:
        """Takes back the answers of one change, but for those that were replaced since."""
        with reading(workbench, name) as learner:
            learner.sheet.check_is_upload(body.uploaded)
            learner.sheet.undo(body.revision, client=body.client, request=body.request)
            learner.wake()
            return JsonResponse(describe_state(learner, body.client))


def _add_view_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.get("/{name}/file")
    def show_file(name: str) -> JsonResponse:
        """The upload's title and columns, and the limits on a plan."""
        with reading(workbench, name) as learner:
            return JsonResponse(describe_file(learner.sheet) | {"limits": LIMITS})

    @routes.get("/{name}/labels")
    def offer_labels(name: str, column: NonNegativeInt) -> JsonResponse:
        """The `labels` in one of the file's columns, and whether its rows have `many`."""
        with reading(workbench, name) as learner:
            learner.sheet.upload.check_answer_column(column)
            return JsonResponse(learner.sheet.upload.offer_labels(column))

    @routes.get("/{name}/state")
    def show_state(name: str, client: str = "") -> JsonResponse:
        """The plan, the progress, and what the client can undo. It keeps all rows predicted."""
        with reading(workbench, name) as learner:
            learner.watch()
            return JsonResponse(describe_state(learner, client))

    @routes.get("/{name}/search")
    def search_rows(name: str, search: Annotated[Search, Query()]) -> JsonResponse:
        """The numbers of the rows that match, in order."""
        with reading(workbench, name) as learner:
            learner.sheet.require_plan()
            return JsonResponse({"rows": find_rows(learner, search)})

    @routes.get("/{name}/table")
    def show_rows(
        name: str,
        row: Annotated[list[NonNegativeInt], Query(max_length=_ROWS_AT_ONCE)],
        characters: Annotated[int | None, Query(ge=1)] = None,
    ) -> JsonResponse:
        """Rows with their answers or latest predictions, at once. Stale ones are renewed next."""
        with reading(workbench, name) as learner:
            learner.sheet.require_plan()
            numbers = [number for number in row if number < len(learner.sheet.texts)]
            learner.show("table" if characters else "row", numbers)
            rows = [describe_row(learner, number, characters=characters) for number in numbers]
            return JsonResponse({"rows": rows, "is_current": learner.is_current(numbers)})

    @routes.get("/{name}/upcoming")
    def show_upcoming(name: str, only_checks: bool = False) -> JsonResponse:
        """The next rows to ask about. A `check` was drawn at random."""
        with reading(workbench, name) as learner:
            learner.sheet.require_plan()
            checks = dict(list_upcoming(learner, _UPCOMING_ROWS, only_checks=only_checks))
            learner.show("upcoming", list(checks))
            rows = [describe_row(learner, row) | {"check": checks[row]} for row in checks]
            return JsonResponse({"rows": rows, "revision": learner.sheet.ledger.revision})

    @routes.get("/{name}/results")
    def show_results(
        name: str, by: NonNegativeInt | None = None, dates: Dates = ""
    ) -> JsonResponse:
        """Each label's count with its margin, in all and `by` a column, and the accuracy.

        Dates go by month. `dates` says which of day and month is first, or `no` to keep them.
        """
        with reading(workbench, name) as learner:
            return JsonResponse({"parts": describe_results(learner, by=by, dates=dates)})


def _add_model_routes(routes: APIRouter, workbench: Workbench) -> None:
    service = workbench.service

    @routes.post("/{name}/retry", status_code=HTTPStatus.NO_CONTENT)
    def retry(name: str) -> None:
        """Tries again a fit that failed."""
        workbench.open(name).retry()

    @routes.post("/{name}/try")
    def try_text(name: str, body: Trial) -> JsonResponse:
        """What each of the sheet's tasks says of a text, once it has learned every answer."""
        learner = workbench.open(name)
        learner.wait_until(lambda: not learner.trainer.is_fitting)
        with learner.sheet.lock:
            learner.sheet.require_plan()
            if learner.trainer.fitting_error is not None:
                raise TaskfitError(learner.trainer.fitting_error)
            fits = learner.trainer.ready_fits
        answers = []
        for fit in fits:
            assert fit.task is not None
            spec = fit.task.spec
            (predictions,) = service.predict(fit.task, [body.text]).result()
            described = {"name": fit.request.part.name, **spec.describe()}
            described["prediction"] = spec.describe_predictions(predictions)
            answers.append(described | {"warnings": warning_messages([predictions])})
        return JsonResponse({"tasks": answers})

    @routes.post("/{name}/categories")
    def propose_categories(name: str, body: CategoriesWanted) -> JsonResponse:
        """Categories that a random sample of the rows falls into, with typical texts."""
        with reading(workbench, name) as learner:
            learner.sheet.upload.check_columns(body.text_columns)
            texts = learner.sheet.upload.sample_texts(body.text_columns, _CHARACTERS_FOR_CATEGORIES)
            multilingual = learner.sheet.plan.multilingual
        find = partial(service.find_categories, texts, body.count, multilingual=multilingual)
        (categories,) = service.queue_change(find).result()
        proposals = []
        for category in categories:
            proposals.append(
                {
                    "name": category.name,
                    "description": category.description,
                    "share": category.size / len(texts),
                    "typical": [texts[row] for row in category.typical[:_TYPICAL_ROWS]],
                }
            )
        return JsonResponse({"categories": proposals})


def _list_entries(sheet: Sheet, body: SentAnswers) -> list[Entry]:
    if sum(len(answer.rows) for answer in body.answers) > limits.SHEET_ROWS:
        raise TaskfitError(f"One change may hold {limits.SHEET_ROWS:,} answers. Choose fewer rows.")
    entries = []
    for answer in body.answers:
        rows = answer.rows
        if body.only_open:
            rows = _select_open_rows(sheet, answer)
        for row in rows:
            check = body.check or is_check(sheet, row)  # To correct a check leaves it one.
            entry = Entry(row=row, question=answer.question, values=answer.values, check=check)
            entries.append(entry)
    return entries


def _select_open_rows(sheet: Sheet, answer: SentAnswer) -> list[int]:
    rows = [row for row in answer.rows if row < len(sheet.texts) and sheet.texts[row]]
    if answer.question == SKIP:
        return rows
    answered = sheet.answers(sheet.plan.find(answer.question)).by_row
    return [row for row in rows if row not in answered]
