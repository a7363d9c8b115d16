"""The HTTP routes. docs/serving.md describes them."""

from asyncio import wrap_future
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from taskfit.errors import TaskfitError, findings
from taskfit.serving.errors import HttpError
from taskfit.serving.schemas import Definition, Texts
from taskfit.serving.security import Guard, Json, refusal
from taskfit.serving.service import Service
from taskfit.serving.sheet import Setup, Verdict
from taskfit.serving.teaching import Teaching
from taskfit.serving.workspace import EXAMPLES
from taskfit.text.predictions import warning_messages
from taskfit.version import __version__

_PAGE = Path(__file__).parent / "page"


def build_app(service: Service, token: str | None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await run_in_threadpool(service.close)

    # FastAPI's own pages for the docs load their scripts from another site.
    app = FastAPI(
        title="taskfit", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.add_middleware(Guard, token=token)

    @app.exception_handler(TaskfitError)
    async def mistake(_: Request, error: TaskfitError) -> Response:
        return refusal(error.status if isinstance(error, HttpError) else 422, str(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        found = [item | {"loc": item["loc"][1:]} for item in error.errors()[:5]]
        as_json = "json" in request.headers.get("content-type", "json")
        return refusal(422, findings(found) if as_json else "Send JSON, as application/json.")

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers once the tasks are loaded. It needs no token."""
        return {"status": "ok", "version": __version__, "writable": service.writable}

    teaching = Teaching(service)
    app.include_router(_task_routes(service, teaching), prefix="/v1/tasks", tags=["tasks"])
    app.include_router(_sheet_routes(teaching), prefix="/v1/sheets", tags=["the page's sheets"])
    app.get("/", include_in_schema=False)(lambda: FileResponse(_PAGE / "index.html"))
    app.get("/docs", include_in_schema=False)(lambda: FileResponse(_PAGE / "docs.html"))
    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _task_routes(service: Service, teaching: Teaching) -> APIRouter:
    routes = APIRouter()

    @routes.get("")
    async def list_tasks() -> Json:
        """`{"tasks": [...]}`, each with its `name`, its `kind` and its `labels` or `fields`."""
        return Json({"tasks": [served.describe() for served in service.tasks.values()]})

    @routes.get("/{name}")
    async def describe_task(name: str) -> Json:
        """One entry of the list."""
        return Json(service.task(name).describe())

    @routes.post("/{name}/predict")
    async def predict(name: str, body: Texts) -> Json:
        """`{"predictions": [...]}`: for each text, `label` and `confidence`, or its fields."""
        served = service.task(name)
        rows = await wrap_future(service.predict(served, body.texts))
        answer: dict[str, Any] = {
            "predictions": list(map(served.task.spec.describe_predictions, rows))
        }
        warnings = warning_messages(rows)
        if warnings:
            answer["warnings"] = warnings
        return Json(answer)

    @routes.put("/{name}")
    async def fit(name: str, body: Definition) -> Json:
        """Fits a task into the workspace, or replaces it. It answers once the task is stored."""
        service.check_free(name)
        if name in teaching.names():
            raise HttpError(409, f"{name!r} is taught on the page. Delete it, or use another name.")
        (served,) = await wrap_future(service.in_turn(lambda: service.fit(name, body)))
        return Json(served.describe())

    @routes.delete("/{name}", status_code=204)
    async def delete(name: str) -> None:
        """Removes a task from the workspace, with its examples and its sheet."""
        service.check_free(name)
        await wrap_future(service.in_turn(lambda: teaching.remove(name)))

    @routes.get("/{name}/examples")
    def examples(name: str) -> Json:
        """What the task was fitted from, in the form that PUT takes."""
        if (found := service.workspace.read(name, EXAMPLES, Definition)) is None:
            raise HttpError(404, f"The workspace holds no examples for {name!r}.")
        return Json(found.model_dump(mode="json"))

    @routes.get("/{name}/download")
    def download_task(name: str) -> Response:
        """The task's folder as a zip file. It holds no example."""
        return _attachment(f"{name}.zip", service.task(name).zipped())

    return routes


def _sheet_routes(teaching: Teaching) -> APIRouter:
    routes = APIRouter()

    @routes.get("")
    def list_sheets() -> Json:
        """`{"sheets": [NAME, ...]}`."""
        return Json({"sheets": teaching.names()})

    @routes.put("/{name}", status_code=204)
    async def upload(name: str, file: str, request: Request) -> None:
        """The body is a spreadsheet, and `file` is its name, which gives the format."""
        await run_in_threadpool(teaching.upload, name, file, await request.body())

    @routes.get("/{name}")
    def describe_sheet(name: str) -> Json:
        """Its columns and setup, whether a fit is running, the estimate, and the next row."""
        return Json(teaching.state(name))

    @routes.put("/{name}/setup", status_code=204)
    def set_up(name: str, body: Setup) -> None:
        """Names the column of texts, and the labels or fields."""
        teaching.change(name, lambda sheet: sheet.with_setup(body))

    @routes.get("/{name}/rows")
    def rows(
        name: str,
        start: Annotated[int, Query(ge=0)] = 0,
        count: Annotated[int, Query(ge=1, le=200)] = 20,
    ) -> Json:
        """Rows with their predictions and verdicts."""
        return Json({"rows": teaching.rows(name, range(start, start + count))})

    @routes.put("/{name}/rows/{row}", status_code=204)
    def correct(name: str, row: int, body: Verdict) -> None:
        """Stores a verdict on a row. A refit follows."""
        teaching.change(name, lambda sheet: sheet.with_verdict(row, body))

    @routes.delete("/{name}/rows/{row}", status_code=204)
    def undo(name: str, row: int) -> None:
        """Takes a verdict back."""
        teaching.change(name, lambda sheet: sheet.with_verdict(row, None))

    @routes.get("/{name}/download")
    def download_sheet(name: str) -> Response:
        """The uploaded file with a prediction, or the verdict, for every row."""
        return _attachment(*teaching.download(name))

    return routes


def _attachment(file: str, data: bytes) -> Response:
    headers = {"content-disposition": f'attachment; filename="{quote(file)}"'}
    return Response(data, headers=headers, media_type="application/octet-stream")
