"""What every request passes first: who may send it, and how large it may be."""

import json
import logging
import secrets
import traceback
from typing import Any, final
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from taskfit import limits
from taskfit.serving.address import is_loopback
from taskfit.serving.errors import HttpError

log = logging.getLogger(__name__)

_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        # In ASCII, because a text may hold half of a surrogate pair, which UTF-8 cannot.
        return json.dumps(content, allow_nan=False).encode()


def refusal(status: int, message: str) -> Json:
    extra = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}
    return Json({"detail": message}, status, extra.get(status))


@final
class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._check_sender(scope["path"], Headers(scope=scope))
            await self._app(scope, await _within_limit(scope, receive), send_with_headers)
        except HttpError as error:
            await refusal(error.status, str(error))(scope, receive, send_with_headers)
        except Exception as error:
            log_fault(error)
            answer = refusal(500, "taskfit has a fault. The server's log says where.")
            await answer(scope, receive, send_with_headers)

    def _check_sender(self, path: str, headers: Headers) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # A site can point its own name at this machine, and then counts as the same origin.
        if self._token is None and not is_loopback(_parts(f"//{host}")[0]):
            raise HttpError(403, "The Host is not this machine. Use 127.0.0.1, or set a token.")
        if not path.startswith("/v1/"):
            return
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if foreign or (origin is not None and _parts(origin)[1] != host.lower()):
            raise HttpError(403, "Another site's page may not use this server.")
        sent = headers.get("authorization", "").encode()
        if self._token and not secrets.compare_digest(sent, f"Bearer {self._token}".encode()):
            raise HttpError(401, "This server needs its token. Send Authorization: Bearer TOKEN.")


def log_fault(error: BaseException) -> None:
    """Without its message, which may quote a text."""
    log.error("%s", type(error).__name__)
    for frame in traceback.extract_tb(error.__traceback__):
        log.error("  %s, line %s, in %s", frame.filename, frame.lineno, frame.name)


def _parts(url: str) -> tuple[str, str]:
    """The host's name, and the name with its port."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    return parts.hostname or "", parts.netloc.lower()


async def _within_limit(scope: Scope, receive: Receive) -> Receive:
    """Reads the whole body first: one that is sent in chunks declares no length."""
    most = limits.UPLOAD_BYTES if scope["path"].startswith("/v1/sheets/") else limits.BODY_BYTES
    too_large = HttpError(
        413, f"The body is over the limit of {most // 10**6} MB. Send less at once."
    )
    declared = Headers(scope=scope).get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise too_large
    body, more = bytearray(), True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HttpError(400, "The request was cut short. Send it again.")
        body += message.get("body", b"")
        more = message.get("more_body", False)
        if len(body) > most:
            raise too_large
    waiting: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
