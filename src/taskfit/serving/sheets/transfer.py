"""The routes that bring files and earlier teaching into a sheet, and give the sheet back."""

from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import NonNegativeInt

from taskfit.errors import TaskfitError
from taskfit.labelling import batches
from taskfit.labelling.originals import draw_original, find_original
from taskfit.labelling.reuse import borrow
from taskfit.labelling.upload import HowToRead, TaskUploaded, WorksheetNeeded
from taskfit.serving.errors import JsonResponse, attach
from taskfit.serving.service import zip_tasks
from taskfit.serving.sheets import views
from taskfit.serving.sheets.download import wait_for_tasks, write_report, write_results
from taskfit.serving.sheets.sent import Sent, reading
from taskfit.serving.sheets.splits import Split
from taskfit.serving.sheets.starting import start_from_zip
from taskfit.serving.sheets.workbench import Workbench
from taskfit.tables.document_rows import TEXT_COLUMN


class SentFile(HowToRead):
    """The body is a table, a document or a zip of documents. `file` is its name."""

    file: str


class SentBatch(SentFile, Sent):
    """`column` has the file's column for each of the sheet's, or -1. Without it, names decide.

    Nothing is added unless it is `confirmed`. `keep_known` adds the rows that are there already.
    """

    column: list[int] = []
    confirmed: bool = False
    keep_known: bool = False


class SentStart(Sent):
    """The other sheet's name, and which of this one's columns hold the texts."""

    sheet: str
    text_columns: list[NonNegativeInt]


class ReportWanted(Split):
    kind: Literal["html", "xlsx"]


def add_transfer_routes(routes: APIRouter, workbench: Workbench) -> None:
    """Add the routes."""
    _add_file_routes(routes, workbench)
    _add_start_routes(routes, workbench)
    _add_download_routes(routes, workbench)


def _ask_back(error: WorksheetNeeded | TaskUploaded) -> Response:
    return JsonResponse({"detail": str(error), **vars(error)}, HTTPStatus.UNPROCESSABLE_ENTITY)


def _add_file_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.get("")
    def list_sheets() -> views.SheetList:
        return views.SheetList(sheets=list(map(workbench.summarise, workbench.names())))

    @routes.put("/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def upload(request: Request, name: str, sent: Annotated[SentFile, Query()]) -> Response:
        try:
            await run_in_threadpool(workbench.upload, name, sent.file, await request.body(), sent)
        except (WorksheetNeeded, TaskUploaded) as error:
            return _ask_back(error)
        return Response(status_code=HTTPStatus.NO_CONTENT)

    @routes.get("/{name}/reading")
    def show_progress(name: str) -> views.DocumentsRead:
        """How far a file that is being brought in has been read."""
        done, total = workbench.progress.get(name, (0, 0))
        return views.DocumentsRead(done=done, total=total)

    @routes.post("/{name}/reread", status_code=HTTPStatus.NO_CONTENT)
    def reread(name: str, body: HowToRead) -> None:
        """Reads the file in another way. That is possible until it has questions."""
        workbench.reread(name, body)

    @routes.post("/{name}/batches", response_model=views.BatchPreview)
    async def add_batch(
        request: Request, name: str, sent: Annotated[SentBatch, Query()]
    ) -> views.BatchPreview | Response:
        try:
            return await run_in_threadpool(_add_batch, workbench, name, await request.body(), sent)
        except WorksheetNeeded as error:
            return _ask_back(error)

    @routes.get("/{name}/picture")
    def show_page(name: str, row: NonNegativeInt, page: int) -> Response:
        with reading(workbench, name) as learner:
            original = find_original(learner.sheet, row, page)
        return Response(draw_original(*original, page), media_type="image/jpeg")


def _add_batch(workbench: Workbench, name: str, data: bytes, sent: SentBatch) -> views.BatchPreview:
    of_documents = workbench.open(name).sheet.record.holds_documents
    how = sent.model_copy(update={"as_document": of_documents})
    received = workbench.receive(name, sent.file, data, how)
    if received.record.holds_documents != of_documents:
        raise TaskfitError("Documents cannot be added to a table. Bring them as a new file.")
    with reading(workbench, name, sent) as learner:
        sheet, new = learner.sheet, received.table
        sheet.require_plan()
        table, plan = sheet.upload.table, sheet.plan
        match = [None if n < 0 else n for n in sent.column] or batches.match_columns(table, new)
        needed = plan.text_columns if sent.confirmed else []  # A preview asks for what is missing.
        batch = batches.as_batch(table, new, match, text_columns=needed)
        # A row may come again with an answer filled in, or a document under another name.
        answers = {question.file_column for question in plan.questions}
        compared = [n for n, column in enumerate(match) if column is not None and n not in answers]
        fresh = batches.drop_known(table, batch, [TEXT_COLUMN] if of_documents else compared)
        if sent.confirmed and not sheet.ledger.has_seen(sent.request):
            added = batch if sent.keep_known else fresh
            batches.check_room(table, added)
            sheet.add_batch(
                received._replace(table=added), client=sent.client, request=sent.request
            )
    return views.BatchPreview(
        columns=new.columns, match=match, rows=len(new.rows), known=len(new.rows) - len(fresh.rows)
    )


def _add_start_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.post("/{name}/start/sheet", status_code=HTTPStatus.NO_CONTENT)
    def start_from_sheet(name: str, body: SentStart) -> None:
        """Takes another sheet's questions. Its answers teach this sheet's tasks."""
        with reading(workbench, body.sheet) as other:
            other.sheet.require_plan()
            plan, borrowed = borrow(other.sheet)
        with reading(workbench, name, body) as learner:
            sheet = learner.sheet
            if not sheet.ledger.has_seen(body.request):
                sheet.require_no_plan()
                columns = {
                    "text_columns": body.text_columns,
                    "context_columns": sheet.usual_context,
                }
                plan = plan.model_copy(update=columns)
                sheet.start_from_sheet(plan, borrowed, client=body.client, request=body.request)

    @routes.post("/{name}/start/tasks", status_code=HTTPStatus.NO_CONTENT)
    async def start_from_tasks(
        request: Request, name: str, column: Annotated[list[NonNegativeInt], Query()]
    ) -> None:
        """The body is a zip of tasks. Each `column` holds a part of the texts."""
        data = await request.body()
        learner = await run_in_threadpool(workbench.open, name)
        await run_in_threadpool(start_from_zip, learner.sheet, learner.service, data, column)


def _add_download_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.get("/{name}/download")
    def download_sheet(name: str) -> Response:
        """The uploaded file with every row's results, and who gave each. It waits for any fit."""
        suffix, data = write_results(workbench.open(name))
        return attach(f"{name}-labelled{suffix}", data)

    @routes.get("/{name}/report")
    def download_report(name: str, wanted: Annotated[ReportWanted, Query()]) -> Response:
        """The results with charts and quotes, as `count --report` writes them."""
        data = write_report(workbench.open(name), wanted, wanted.kind)
        return attach(f"{name}-report.{wanted.kind}", data)

    @routes.get("/{name}/tasks")
    def download_tasks(name: str, part: str | None = None) -> Response:
        """A zip with a task for each set of labels and one for the fields. It waits for any fit.

        `part` picks one task: by the id of its question, or `fields`.
        """
        tasks = wait_for_tasks(workbench.open(name), part=part)
        return attach(f"{name}.zip", zip_tasks(tasks))
