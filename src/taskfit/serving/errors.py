"""Responses in JSON, and errors with their HTTP statuses. An error is `{"detail": MESSAGE}`."""

import datetime
import json
import logging
import traceback
from decimal import Decimal
from http import HTTPStatus
from urllib.parse import quote

from starlette.responses import JSONResponse, Response

from taskfit.errors import TaskfitError
from taskfit.labelling.errors import CannotWrite, Conflict, DiskFull, NotFound

log = logging.getLogger(__name__)

_STATUSES: dict[type, HTTPStatus] = {
    NotFound: HTTPStatus.NOT_FOUND,
    Conflict: HTTPStatus.CONFLICT,
    CannotWrite: HTTPStatus.INTERNAL_SERVER_ERROR,
    DiskFull: HTTPStatus.INSUFFICIENT_STORAGE,
}
_HEADERS_BY_STATUS = {
    HTTPStatus.UNAUTHORIZED: {"www-authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"retry-after": "1"},
}


class HttpError(TaskfitError):
    """An error with a status of its own. Most others are bad input, 422."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class JsonResponse(JSONResponse):
    """JSON in ASCII, because a text may hold half of a surrogate pair, which UTF-8 cannot."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, allow_nan=False, default=_to_json_value).encode()


def make_error_response(error: TaskfitError) -> JsonResponse:
    """Return the response that tells a client of `error`."""
    usual = _STATUSES.get(type(error), HTTPStatus.UNPROCESSABLE_ENTITY)
    status = error.status if isinstance(error, HttpError) else usual
    return JsonResponse({"detail": str(error)}, status, _HEADERS_BY_STATUS.get(status))


def attach(file_name: str, data: bytes) -> Response:
    """Return a response that a browser saves as a file."""
    headers = {"content-disposition": f'attachment; filename="{quote(file_name)}"'}
    return Response(data, headers=headers, media_type="application/octet-stream")


def server_is_stopping() -> HttpError:
    """Return the error for a request that the server will not finish."""
    return HttpError(
        HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping. Try again when it is back."
    )


def log_fault(error: BaseException) -> None:
    """Log where an error was raised, but not its message, which may quote a user's text."""
    log.error("%s", type(error).__name__)
    for frame in traceback.extract_tb(error.__traceback__):
        log.error("  %s, line %s, in %s", frame.filename, frame.lineno, frame.name)


def _to_json_value(value: object) -> str | float:
    """Return a parsed date in ISO 8601, and a decimal as a number."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    raise TypeError(f"{type(value).__name__} has no form in JSON.")


def explain(error: Exception) -> str:
    """Return what the page says of an error in work that runs in the background."""
    if isinstance(error, TaskfitError):
        return str(error)
    log_fault(error)
    return "The fit failed. The server's log says where."
