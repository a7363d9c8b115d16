"""A teacher behind OpenAI's Chat Completions API. Nothing else in taskfit sends a text anywhere."""

import os
from http import HTTPStatus
from typing import Annotated, Self, final
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel, Field, ValidationError

from taskfit.errors import TaskfitError, brief, first_line
from taskfit.teaching.prompt import LlmPrompt
from taskfit.teaching.replies import Reply

KEY_VARIABLE = "OPENAI_API_KEY"

REFUSED = "the model refused"
CUT = "the reply was cut short"
NO_COMPLETION = "the server's reply was no chat completion"

_RETRIES = 4
"""The client's, after a failed connection, 408, 409, 429 or 5xx. It waits for as long as
`Retry-After` says, and gives up if that is over two minutes."""
_TIMEOUT = openai.Timeout(300, connect=5)
_EXAMPLE = "http://localhost:11434/v1"
_MAY_BE_THE_TEXTS_FAULT = (400, 413, 422)
"""Such as one that is longer than the model reads, or that a filter stops."""
_MESSAGE_CHARACTERS = 300


# The client's own classes take any JSON without a check.
class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]


@final
class ChatServer:
    """Sends one text a request. Use it in a `with` block.

    Attributes:
        host: Where the texts go, with the port if the address has one.
    """

    def __init__(self, url: str, model: str) -> None:
        url = url.strip().rstrip("/").removesuffix("/chat/completions")
        self.host = _check_address(url)
        self.model = model
        self.identity = f"{url} {model}"
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise TaskfitError(f"{KEY_VARIABLE} has characters that no key has. Copy it again.")
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",  # The client wants one, where a local server does not.
            max_retries=_RETRIES,
            timeout=_TIMEOUT,
            # A redirect would take the texts to a host that the user was not told of.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def ask(self, prompt: LlmPrompt, text: str) -> Reply:
        """Return the reply. A failure that every other text would meet too is a TaskfitError."""
        try:
            # No temperature and no limit on tokens: some models refuse either.
            response = self._client.chat.completions.with_raw_response.create(
                model=self.model,
                messages=[
                    {"role": "system", "content": prompt.instructions},
                    # A cut emoji leaves half of a surrogate pair, which UTF-8 cannot hold.
                    {"role": "user", "content": text.encode(errors="replace").decode()},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answers", "strict": True, "schema": prompt.schema},
                },
            )
        except openai.APIStatusError as error:
            if error.status_code not in _MAY_BE_THE_TEXTS_FAULT:
                raise TaskfitError(self._explain(error)) from None
            return Reply(problem=f"the server answered {self._quote(error)}", is_paid=False)
        except openai.APIConnectionError as error:
            cause = self._without_key(first_line(error.__cause__ or error))
            raise TaskfitError(
                f"{self.host} does not answer ({cause}). Check the address, and that the server "
                "is running."
            ) from None
        return _read_completion(response.content)

    def _explain(self, error: openai.APIStatusError) -> str:
        status = error.status_code
        if status == HTTPStatus.UNAUTHORIZED:  # Its message may quote a part of the key.
            if self._key:
                return f"{self.host} refused the key (401). Check {KEY_VARIABLE}."
            return f"{self.host} wants a key (401). Put it in the variable {KEY_VARIABLE}."
        if status == HTTPStatus.FORBIDDEN:
            remedy = f"Check that the key in {KEY_VARIABLE} may use {brief(self.model)}."
        elif status == HTTPStatus.NOT_FOUND:
            remedy = "Check the model's name, and the address, which usually ends in /v1."
        elif status == HTTPStatus.TOO_MANY_REQUESTS:
            remedy = "Check your quota, or try later."
        elif error.response.is_redirect:
            remedy = "Texts do not follow a redirect. Give the server's own address."
        else:
            remedy = "Check the server, or try later."
        return f"{self.host} answered {self._quote(error)}. {remedy}"

    def _quote(self, error: openai.APIStatusError) -> str:
        """Return the status, with the server's own words."""
        body = error.body
        words = body.get("message", body) if isinstance(body, dict) else body
        if not words:
            return str(error.status_code)
        return f"{error.status_code}, {brief(self._without_key(str(words)), _MESSAGE_CHARACTERS)}"

    def _without_key(self, message: str) -> str:
        return message.replace(self._key, "[the key]") if self._key else message


def _check_address(url: str) -> str:
    """Return the host. No message quotes the address, which may hold a secret."""
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or not url.isprintable():
        raise TaskfitError(f"The LLM's address is not a URL. Give one such as {_EXAMPLE}.")
    if "@" in parts.netloc:
        raise TaskfitError(f"The LLM's address holds a login. Put the key in {KEY_VARIABLE}.")
    return parts.netloc


def _read_completion(body: bytes) -> Reply:
    try:
        choice = _Completion.model_validate_json(body).choices[0]
    except ValidationError:
        return Reply(problem=NO_COMPLETION, is_paid=False)
    if choice.message.refusal or choice.finish_reason == "content_filter":
        return Reply(problem=REFUSED)
    if choice.finish_reason == "length":
        return Reply(problem=CUT)
    return Reply(content=choice.message.content or "")
