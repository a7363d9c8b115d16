"""The routes under /v1/sheets. They are the page's own, and may change with any release."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, NonNegativeInt

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.labelling.effects import describe_effects
from taskfit.labelling.ledger import Entry
from taskfit.labelling.plan import Plan
from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.sheet import Sheet
from taskfit.labelling.suggestions import list_upcoming
from taskfit.labelling.upload import OfferedLabels, WorksheetNeeded
from taskfit.schema import Record
from taskfit.serving.errors import JsonResponse, attach
from taskfit.serving.service import zip_tasks
from taskfit.serving.sheets import views
from taskfit.serving.sheets.download import wait_for_tasks, write_results
from taskfit.serving.sheets.learner import SheetLearner
from taskfit.serving.sheets.results import Dates, describe_results
from taskfit.serving.sheets.rows import Search, describe_rows, find_rows
from taskfit.serving.sheets.state import describe_file, describe_state
from taskfit.serving.sheets.workbench import Workbench
from taskfit.text.predictions import warning_messages

_UPCOMING_ROWS = 4
_ROWS_AT_ONCE = 200
_UNMATCHED_LISTED = 50
_CHARACTERS_FOR_CATEGORIES = 200_000
"""Some tens of seconds of reading: enough to find any category that is worth a name."""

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
    routes = APIRouter(default_response_class=JsonResponse)
    _add_transfer_routes(routes, workbench)
    _add_change_routes(routes, workbench)
    _add_view_routes(routes, workbench)
    _add_model_routes(routes, workbench)
    return routes


@contextmanager
def _reading(workbench: Workbench, name: str, sent: Sent | None = None) -> Iterator[SheetLearner]:
    """Yield a sheet's learner, under its lock. It then learns from a change that was `sent`."""
    learner = workbench.open(name)
    with learner.sheet.lock:
        learner.sheet.check_is_upload(sent.uploaded if sent else None)
        yield learner
        if sent is not None:
            learner.wake()


def _add_transfer_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.get("")
    def list_sheets() -> views.SheetList:
        return views.SheetList(sheets=list(map(workbench.summarise, workbench.names())))

    @routes.put("/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def upload(
        request: Request,
        name: str,
        file: str,
        worksheet: str | None = None,
        encoding: str | None = None,
    ) -> Response:
        """The body is a table, a document or a zip of documents. `file` is its name."""
        data = await request.body()
        try:
            await run_in_threadpool(workbench.upload, name, file, data, worksheet, encoding)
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
    def change_plan(name: str, body: SentPlan) -> views.SheetState:
        with _reading(workbench, name, body) as learner:
            learner.sheet.change_plan(
                body.plan, seen=body.seen, client=body.client, request=body.request
            )
            return describe_state(learner, body.client)

    @routes.post("/{name}/plan/effects")
    def preview_plan(name: str, body: Plan) -> views.PlanEffects:
        """What a plan would do to the answers. Nothing is changed."""
        with _reading(workbench, name) as learner:
            plan = learner.sheet.prepare_plan(body)
            return views.PlanEffects(effects=describe_effects(learner.sheet, plan))

    @routes.post("/{name}/plan/spellings")
    def match_spellings(name: str, body: PlanQuestion) -> views.SpellingReport:
        """How many rows a question's `file_column` labels, and its spellings that are no label."""
        with _reading(workbench, name) as learner:
            if body.file_column is None:
                raise TaskfitError("Give the file_column whose spellings are to be matched.")
            learner.sheet.upload.check_answer_column(body.file_column)
            labels = body.match_labels(learner.sheet.upload, body.file_column)
        return views.SpellingReport(
            matched=len(labels.answers),
            unmatched=labels.unmatched.most_common(_UNMATCHED_LISTED),
            unmatched_spellings=len(labels.unmatched),
        )

    @routes.post("/{name}/answers")
    def answer(name: str, body: SentAnswers) -> views.SheetState:
        with _reading(workbench, name, body) as learner:
            entries = _list_entries(learner.sheet, body)
            learner.sheet.answer(entries, seen=body.seen, client=body.client, request=body.request)
            return describe_state(learner, body.client)

    @routes.post("/{name}/undo")
    def undo(name: str, body: SentUndo) -> views.SheetState:
        with _reading(workbench, name, body) as learner:
            learner.sheet.undo(body.revision, client=body.client, request=body.request)
            return describe_state(learner, body.client)


def _add_view_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.get("/{name}/file")
    def show_file(name: str) -> views.SheetFile:
        with _reading(workbench, name) as learner:
            return describe_file(learner.sheet)

    @routes.get("/{name}/labels")
    def offer_labels(name: str, column: NonNegativeInt) -> OfferedLabels:
        with _reading(workbench, name) as learner:
            learner.sheet.upload.check_answer_column(column)
            return learner.sheet.upload.offer_labels(column)

    @routes.get("/{name}/state")
    def show_state(name: str, client: str = "") -> views.SheetState:
        """Asking for it keeps all rows predicted."""
        with _reading(workbench, name) as learner:
            learner.watch()
            return describe_state(learner, client)

    @routes.get("/{name}/search")
    def search_rows(name: str, search: Annotated[Search, Query()]) -> views.FoundRows:
        with _reading(workbench, name) as learner:
            learner.sheet.require_plan()
            return views.FoundRows(rows=find_rows(learner, search))

    @routes.get("/{name}/table")
    def show_rows(
        name: str,
        row: Annotated[list[NonNegativeInt], Query(max_length=_ROWS_AT_ONCE)],
        characters: Annotated[int | None, Query(ge=1)] = None,
    ) -> views.ShownRows:
        """Rows with their answers or latest predictions, at once. Stale ones are renewed next."""
        with _reading(workbench, name) as learner:
            sheet = learner.sheet
            sheet.require_plan()
            checks = {at: at in sheet.ledger.checks for at in row if at < len(sheet.texts)}
            return describe_rows(learner, "table" if characters else "row", checks, characters)

    @routes.get("/{name}/upcoming")
    def show_upcoming(name: str, only_checks: bool = False) -> views.ShownRows:
        with _reading(workbench, name) as learner:
            sheet = learner.sheet
            sheet.require_plan()
            rows = list_upcoming(sheet, learner.suggested, _UPCOMING_ROWS, only_checks=only_checks)
            return describe_rows(learner, "upcoming", rows)

    @routes.get("/{name}/results")
    def show_results(
        name: str, by: NonNegativeInt | None = None, dates: Dates = ""
    ) -> views.SheetResults:
        """`dates` says which of day and month is first, or `no` not to go by month."""
        with _reading(workbench, name) as learner:
            return views.SheetResults(parts=describe_results(learner, by=by, dates=dates))


def _add_model_routes(routes: APIRouter, workbench: Workbench) -> None:
    service = workbench.service

    @routes.post("/{name}/retry", status_code=HTTPStatus.NO_CONTENT)
    def retry(name: str) -> None:
        """Tries again a fit that failed."""
        workbench.open(name).retry()

    @routes.post("/{name}/try")
    def try_text(name: str, body: Trial) -> list[views.TriedTask]:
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
            (predictions,) = service.predict(fit.task, [body.text]).result()
            tried = views.TriedTask(
                name=fit.request.part.name,
                read_only=False,
                prediction=fit.task.spec.describe_predictions(predictions),
                warnings=warning_messages([predictions]),
                **fit.task.spec.describe(),
            )
            answers.append(tried)
        return answers

    @routes.post("/{name}/categories")
    def propose_categories(name: str, body: CategoriesWanted) -> list[views.Proposal]:
        """Categories that a random sample of the rows falls into, with a typical text."""
        with _reading(workbench, name) as learner:
            learner.sheet.upload.check_columns(body.text_columns)
            texts = learner.sheet.upload.sample_texts(body.text_columns, _CHARACTERS_FOR_CATEGORIES)
        find = partial(service.find_categories, texts, body.count)
        return [
            views.Proposal(
                name=category.name,
                description=category.description,
                share=category.size / len(texts),
                typical=texts[category.typical[0]],
            )
            for category in service.queue_change(find).result()[0]
        ]


def _list_entries(sheet: Sheet, body: SentAnswers) -> list[Entry]:
    if sum(len(answer.rows) for answer in body.answers) > limits.SHEET_ROWS:
        raise TaskfitError(f"One change may hold {limits.SHEET_ROWS:,} answers. Choose fewer rows.")
    return [
        Entry(row=row, question=sent.question, values=sent.values, check=body.check)
        for sent in body.answers
        for row in (sheet.select_open(sent.question, sent.rows) if body.only_open else sent.rows)
    ]
