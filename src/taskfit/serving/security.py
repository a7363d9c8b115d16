"""What every request passes first: who may send it, and how large it may be."""

import secrets
from asyncio import CancelledError
from http import HTTPStatus
from typing import final
from urllib.parse import SplitResult, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from taskfit import limits
from taskfit.serving.address import is_loopback
from taskfit.serving.errors import HttpError, log_fault, make_error_response, server_is_stopping

_RESPONSE_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


@final
class SecurityMiddleware:
    """Checks a request's sender and size, and keeps users' texts out of the log of a fault."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        try:
            self._check_sender(scope["path"], Headers(scope=scope))
            body = await _read_body(scope, receive)
            await self._app(scope, _replay(body, receive), send_with_headers)
        except HttpError as error:
            await make_error_response(error)(scope, receive, send_with_headers)
        except CancelledError:  # The server is stopping, and has waited long enough.
            await make_error_response(server_is_stopping())(scope, receive, send_with_headers)
        except Exception as error:
            log_fault(error)
            fault = HttpError(
                HTTPStatus.INTERNAL_SERVER_ERROR,
                "taskfit has a fault. The server's log says where.",
            )
            await make_error_response(fault)(scope, receive, send_with_headers)

    def _check_sender(self, path: str, headers: Headers) -> None:
        host_name = _split_url("//" + headers.get("host", "")).hostname or ""
        # A site can point its own name at this machine, and then counts as the same origin.
        if self._token is None and not is_loopback(host_name):
            raise HttpError(
                HTTPStatus.FORBIDDEN, "The Host is not this machine. Use 127.0.0.1, or set a token."
            )
        if not path.startswith("/v1/"):
            return
        if _comes_from_another_site(headers):
            raise HttpError(HTTPStatus.FORBIDDEN, "Another site's page may not use this server.")
        sent = headers.get("authorization", "").encode()
        if self._token and not secrets.compare_digest(sent, f"Bearer {self._token}".encode()):
            raise HttpError(
                HTTPStatus.UNAUTHORIZED,
                "This server needs its token. Send Authorization: Bearer TOKEN.",
            )


def _comes_from_another_site(headers: Headers) -> bool:
    site = headers.get("sec-fetch-site", "none")
    if site != "none":  # The browser's own word holds behind a proxy that rewrites the Host too.
        return site != "same-origin"
    if "origin" not in headers:
        return False
    return _split_url(headers["origin"]).netloc.lower() != headers.get("host", "").lower()


def _split_url(url: str) -> SplitResult:
    """Return the parts of a URL, all empty if it is malformed."""
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")


async def _read_body(scope: Scope, receive: Receive) -> bytes:
    """Return the whole body, counted as it arrives: one sent in chunks declares no length."""
    limit = limits.UPLOAD_BYTES if scope["path"].startswith("/v1/sheets/") else limits.BODY_BYTES
    too_large = HttpError(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        f"The body is over the limit of {limit // 10**6} MB. Send less at once.",
    )
    declared_length = Headers(scope=scope).get("content-length", "")
    if declared_length.isdecimal() and int(declared_length) > limit:
        raise too_large
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HttpError(HTTPStatus.BAD_REQUEST, "The request was cut short. Send it again.")
        body += message.get("body", b"")
        if len(body) > limit:
            raise too_large
        if not message.get("more_body", False):
            return bytes(body)


def _replay(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that gives the body once more, and then whatever else arrives."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return receive_again
