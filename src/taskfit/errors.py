"""The one exception for a user's mistake, and helpers that word it."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError


class TaskfitError(ValueError):
    """A mistake in the input or the options. The message names the cause and the remedy."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """`'a', 'b' and 3 more`."""
    shown = [brief(item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def brief(value: object, most: int = 60) -> str:
    """A repr short enough for a message."""
    text = repr(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """` Did you mean 'x'?`, or nothing when no known value is close."""
    by_text = {str(item).casefold(): item for item in known}
    close = difflib.get_close_matches(str(wrong).casefold(), by_text, n=1)
    return f" Did you mean {by_text[close[0]]!r}?" if close else ""


def problems(error: ValidationError) -> str:
    return findings(error.errors())


def findings(items: Iterable[Mapping[str, Any]]) -> str:
    """pydantic's findings on one line, each with its key."""
    found = []
    for item in items:
        key = ".".join(map(str, item["loc"]))
        cause = "unknown key" if item["type"] == "extra_forbidden" else item["msg"]
        found.append((f"{key}: " if key else "") + cause.removeprefix("Value error, "))
    return "; ".join(found)


def first_line(error: BaseException) -> str:
    """The gist of a library's error."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")
