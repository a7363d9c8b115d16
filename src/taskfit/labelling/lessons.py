"""Answers that teach a sheet's tasks, and are no person's answers to its rows."""

from typing import Any, Literal

from pydantic import NonNegativeInt

from taskfit.schema import Record


class Borrowed(Record):
    """An answer from the sheet that this one was started from. `text` is a stored cell."""

    text: Any
    question: str
    values: list[str]


class ModelAnswer(Record):
    """What an LLM, or the task that the sheet was started from, says of a row."""

    row: NonNegativeInt
    question: str
    values: list[str]
    by: Literal["llm", "task"]
