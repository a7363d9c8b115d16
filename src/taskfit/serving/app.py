"""The web application: its error handlers, the page, and the server that runs it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException

from taskfit.errors import TaskfitError, findings
from taskfit.serving.errors import make_error_response
from taskfit.serving.routes import build_task_routes
from taskfit.serving.schemas import Health
from taskfit.serving.security import SecurityMiddleware
from taskfit.serving.service import Service
from taskfit.serving.sheets.routes import build_sheet_routes
from taskfit.serving.sheets.workbench import Workbench
from taskfit.version import __version__

SHUTDOWN_SECONDS = 10
"""How long a stopping server waits for its requests. A stalled upload would never end."""

_PAGE = Path(__file__).parent / "page"
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
"""Ours, because Python's come from the registry on Windows, where .js is often plain text."""
_FINDINGS_SHOWN = 5


def build_server(service: Service, token: str | None) -> uvicorn.Server:
    """Return a server for the service, which logs no request. Run it on a listening socket."""
    config = uvicorn.Config(
        build_app(service, token),
        log_level="warning",
        access_log=False,
        server_header=False,
        http="h11",  # httptools, which uvicorn prefers if it is there, takes headers of any size.
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


def build_app(service: Service, token: str | None) -> FastAPI:
    """Return the application. It closes the service when it stops."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await run_in_threadpool(service.close)

    # FastAPI's own pages for the docs load their scripts from another site.
    app = FastAPI(
        title="taskfit", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.add_middleware(SecurityMiddleware, token=token)
    _add_error_handlers(app)

    @app.get("/health")
    async def health() -> Health:
        """Answers once the tasks are loaded. It needs no token."""
        return Health(status="ok", version=__version__, writable=service.writable)

    workbench = Workbench(service)
    app.include_router(build_task_routes(service, workbench), prefix="/v1/tasks", tags=["tasks"])
    app.include_router(build_sheet_routes(workbench), prefix="/v1/sheets", include_in_schema=False)
    _add_page(app)
    return app


def _add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(TaskfitError)
    async def report_mistake(request: Request, error: TaskfitError) -> Response:
        return make_error_response(error)

    @app.exception_handler(RequestValidationError)
    async def report_wrong_shape(request: Request, error: RequestValidationError) -> Response:
        if "json" not in request.headers.get("content-type", "json"):
            return make_error_response(TaskfitError("Send JSON, as application/json."))
        problems = []
        for problem in error.errors()[:_FINDINGS_SHOWN]:
            problems.append(problem | {"loc": problem["loc"][1:]})  # Without "body" or "query".
        return make_error_response(TaskfitError(findings(problems)))

    @app.exception_handler(HTTPException)
    async def report_unreadable_body(request: Request, error: HTTPException) -> Response:
        """FastAPI gives 400 where Python's parser gives up, and 422 for other bad JSON."""
        if error.status_code != HTTPStatus.BAD_REQUEST:
            return await http_exception_handler(request, error)
        cause = "is not UTF-8, or holds a number that is too long"
        if isinstance(error.__cause__, RecursionError):
            cause = "is nested too deeply"
        return make_error_response(
            TaskfitError(f"The JSON {cause}. /docs shows the form that each route takes.")
        )


def _add_page(app: FastAPI) -> None:
    files = {}
    for path in _PAGE.rglob("*"):
        if path.suffix in _MEDIA_TYPES:
            files[path.relative_to(_PAGE).as_posix()] = path

    @app.api_route("/page/{name:path}", methods=["GET", "HEAD"], include_in_schema=False)
    async def send_file(name: str) -> FileResponse:
        if name not in files:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return FileResponse(files[name], media_type=_MEDIA_TYPES[files[name].suffix])

    @app.get("/", include_in_schema=False)
    async def send_page() -> FileResponse:
        return await send_file("index.html")

    @app.get("/docs", include_in_schema=False)
    async def send_docs() -> FileResponse:
        return await send_file("docs.html")
