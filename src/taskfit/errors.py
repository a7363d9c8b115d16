"""The one exception for a user's mistake, and helpers that word it."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError


class TaskfitError(ValueError):
    """A mistake in the input or the options. The message names the cause and the remedy.

    Examples:
        >>> from taskfit import Classifier, TaskfitError
        >>> try:
        ...     Classifier(["billing", "bug"], steps=-1).fit()
        ... except TaskfitError as error:
        ...     print(error)
        steps is -1. Use 'auto' or a whole number from 0 up.
    """


def listing(items: Iterable[object], most: int = 12) -> str:
    """Return the first `most` items for a message, and the number of the others.

    >>> listing("abcde", most=2)
    "'a', 'b' and 3 more"
    """
    items = list(items)
    shown = ", ".join(map(brief, items[:most]))
    if len(items) > most:
        return f"{shown} and {len(items) - most} more"
    return shown


def brief(value: object, most: int = 60) -> str:
    """Return the value's repr, cut to at most `most` characters."""
    text = repr(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the closest known value, or nothing if none is close.

    >>> suggestion("Biling", ["billing", "bug"])
    " Did you mean 'billing'?"
    """
    known_by_text = {str(item).casefold(): item for item in known}
    closest = difflib.get_close_matches(str(wrong).casefold(), known_by_text, n=1)
    return f" Did you mean {brief(known_by_text[closest[0]])}?" if closest else ""


def problems(error: ValidationError) -> str:
    """Return all that pydantic found wrong, on one line."""
    return findings(error.errors())


def findings(details: Iterable[Mapping[str, Any]]) -> str:
    """Return pydantic's error details on one line, each after its key."""
    sentences = []
    for detail in details:
        key = ".".join(map(str, detail["loc"]))
        if detail["type"] == "extra_forbidden":
            cause = "unknown key"
        else:
            cause = detail["msg"].removeprefix("Value error, ")
        sentences.append(f"{key}: {cause}" if key else cause)
    return "; ".join(sentences)


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error, without a full stop."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__
