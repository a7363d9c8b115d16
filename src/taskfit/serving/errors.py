"""Responses in JSON, and errors with their HTTP statuses. An error is `{"detail": MESSAGE}`."""

import datetime
import errno
import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from http import HTTPStatus
from urllib.parse import quote

from starlette.responses import JSONResponse, Response

from taskfit.errors import TaskfitError, first_line

log = logging.getLogger(__name__)

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
_HEADERS_BY_STATUS = {
    HTTPStatus.UNAUTHORIZED: {"www-authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"retry-after": "1"},
}


class HttpError(TaskfitError):
    """An error with a status of its own. Any other `TaskfitError` is bad input, 422."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class JsonResponse(JSONResponse):
    """JSON in ASCII, because a text may hold half of a surrogate pair, which UTF-8 cannot."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, allow_nan=False, default=_to_json_value).encode()


def make_error_response(error: TaskfitError) -> JsonResponse:
    """Return the response that tells a client of `error`."""
    status = error.status if isinstance(error, HttpError) else HTTPStatus.UNPROCESSABLE_ENTITY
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


@contextmanager
def writing_to_disk() -> Iterator[None]:
    """Report a failure of the file system as the server's fault, and without its paths."""
    try:
        yield
    except (OSError, TaskfitError) as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, OSError):
            cause = cause.__cause__
        if cause is None:
            raise
        status = HTTPStatus.INTERNAL_SERVER_ERROR
        if cause.errno in _NO_SPACE:
            status = HTTPStatus.INSUFFICIENT_STORAGE
        raise HttpError(
            status,
            f"The server cannot write to its disk ({first_line(cause)}). Check the free space and "
            "the permissions of its workspace and of its temporary folder, then try again.",
        ) from error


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
