"""The routes under /v1. Their docstrings are what `/docs` shows."""

from asyncio import wrap_future
from collections.abc import Sequence
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from taskfit import limits
from taskfit.serving.errors import HttpError, JsonResponse
from taskfit.serving.schemas import Definition, Setup, Texts, Verdict
from taskfit.serving.service import ServedTask, Service
from taskfit.serving.teaching import Teaching
from taskfit.serving.workspace import EXAMPLES
from taskfit.text.predictions import warning_messages


def build_task_routes(service: Service, teaching: Teaching) -> APIRouter:
    """Return the routes that list, use, fit and remove tasks."""
    routes = APIRouter()

    def check_not_a_sheet(name: str) -> None:
        if name in teaching.names():
            raise HttpError(
                HTTPStatus.CONFLICT,
                f"{name!r} is taught on the page. Delete it, or use another name.",
            )

    @routes.get("")
    async def list_tasks() -> JsonResponse:
        """`{"tasks": [...]}`, each with its `name`, its `kind` and its `labels` or `fields`."""
        return JsonResponse({"tasks": [served.describe() for served in service.tasks.values()]})

    @routes.get("/{name}")
    async def describe_task(name: str) -> JsonResponse:
        """One entry of the list."""
        return JsonResponse(service.find(name).describe())

    @routes.post("/{name}/predict")
    async def predict(name: str, body: Texts) -> JsonResponse:
        """`{"predictions": [...]}`: for each text, `label` and `confidence`, or its fields.

        `warnings` is added where there are any, such as of texts that were too long to read whole.
        """
        task = service.find(name).task
        _check_characters(body.texts)
        rows = await wrap_future(service.predict(task, body.texts))
        answer: dict[str, Any] = {"predictions": list(map(task.spec.describe_predictions, rows))}
        warnings = warning_messages(rows)
        if warnings:
            answer["warnings"] = warnings
        return JsonResponse(answer)

    @routes.put("/{name}")
    async def fit(name: str, body: Definition) -> JsonResponse:
        """Fits a task into the workspace, or replaces it. It answers once the task is stored."""
        service.check_changeable(name)
        check_not_a_sheet(name)

        def fit_and_store() -> ServedTask:
            task = service.fit(body)
            check_not_a_sheet(name)  # One may have been uploaded meanwhile.
            return service.store(name, task, body)

        (served,) = await wrap_future(service.queue_change(fit_and_store))
        return JsonResponse(served.describe())

    @routes.delete("/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def delete(name: str) -> None:
        """Removes a task from the workspace, with its examples and its sheet."""
        service.check_changeable(name)
        await wrap_future(service.queue_change(lambda: teaching.remove(name)))

    @routes.get("/{name}/examples")
    def examples(name: str) -> JsonResponse:
        """What the task was fitted from, in the form that PUT takes."""
        definition = service.workspace.read(name, EXAMPLES, Definition)
        if definition is None:
            raise HttpError(HTTPStatus.NOT_FOUND, f"The workspace holds no examples for {name!r}.")
        return JsonResponse(definition.model_dump(mode="json"))

    @routes.get("/{name}/download")
    def download_task(name: str) -> Response:
        """The task's folder as a zip file. It holds no example."""
        return _attach(f"{name}.zip", service.find(name).to_zip())

    return routes


def build_sheet_routes(teaching: Teaching) -> APIRouter:
    """Return the routes that the page uses."""
    routes = APIRouter()

    @routes.get("")
    def list_sheets() -> JsonResponse:
        """`{"sheets": [NAME, ...]}`."""
        return JsonResponse({"sheets": teaching.names()})

    @routes.put("/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def upload(name: str, file: str, request: Request) -> None:
        """The body is a spreadsheet, and `file` is its name, which gives the format."""
        await run_in_threadpool(teaching.upload, name, file, await request.body())

    @routes.get("/{name}")
    def describe_sheet(name: str) -> JsonResponse:
        """Its columns and setup, whether a fit is running, the estimate, and the next row."""
        return JsonResponse(teaching.describe(name))

    @routes.put("/{name}/setup", status_code=HTTPStatus.NO_CONTENT)
    def set_up(name: str, body: Setup) -> None:
        """Names the column of texts, and the labels or fields."""
        teaching.change(name, lambda sheet: sheet.with_setup(body))

    @routes.get("/{name}/rows")
    def rows(
        name: str,
        start: Annotated[int, Query(ge=0)] = 0,
        count: Annotated[int, Query(ge=1, le=200)] = 20,
    ) -> JsonResponse:
        """Rows with their predictions and verdicts."""
        return JsonResponse({"rows": teaching.describe_rows(name, range(start, start + count))})

    @routes.put("/{name}/rows/{row}", status_code=HTTPStatus.NO_CONTENT)
    def correct(name: str, row: int, body: Verdict) -> None:
        """Stores a verdict on a row. A refit follows."""
        teaching.change(name, lambda sheet: sheet.with_verdict(row, body))

    @routes.delete("/{name}/rows/{row}", status_code=HTTPStatus.NO_CONTENT)
    def undo(name: str, row: int) -> None:
        """Takes a verdict back."""
        teaching.change(name, lambda sheet: sheet.with_verdict(row, None))

    @routes.get("/{name}/download")
    def download_sheet(name: str) -> Response:
        """The uploaded file with a prediction, or the verdict, for every row."""
        return _attach(*teaching.download(name))

    return routes


def _check_characters(texts: Sequence[str]) -> None:
    characters = sum(map(len, texts))
    if characters > limits.REQUEST_CHARACTERS:
        raise HttpError(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"The texts have {characters:,} characters, and the limit for one request is "
            f"{limits.REQUEST_CHARACTERS:,}. Send fewer at once.",
        )


def _attach(file_name: str, data: bytes) -> Response:
    headers = {"content-disposition": f'attachment; filename="{quote(file_name)}"'}
    return Response(data, headers=headers, media_type="application/octet-stream")
