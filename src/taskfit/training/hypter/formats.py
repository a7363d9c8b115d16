"""The native rows of ZEST and KILT, the benchmarks of the HYPTER paper.

Answering needs a row's input, and scoring needs its answers. A test file lacks the answers, and
a file of predictions lacks the inputs, so the row that is answered subclasses the one that is
scored.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from taskfit.tables.io import read_text
from taskfit.training.jsonl import Native, read_rows

KILT_SEPARATOR = " [SEP] "
"""Stands between the subject and the relation of a zsRE input."""

_NEEDS_ANSWERS = (
    "Give a file in the benchmark's own format, with answers: those of its test split are not "
    "public."
)
_T5_UNKNOWN = "\u2047"


def _check_filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


FilledText = Annotated[str, AfterValidator(_check_filled)]


class ZestExample(Native):
    """`answer` may list alternatives. Within one, `|` separates spans that are all required."""

    answer: str | Annotated[list[str], Field(min_length=1)]

    @property
    def alternatives(self) -> list[str]:
        return [self.answer] if isinstance(self.answer, str) else self.answer


class ZestType(Native):
    """How a task was made, and from which others."""

    generalization_type: str = "normal"
    derives_from: list[str] = []


class ZestTask(Native):
    """A task as it is scored."""

    id: str
    question: str
    type: ZestType
    examples: Sequence[ZestExample]


class ZestPassage(ZestExample):
    context: str
    answer: str | list[str] = []


class ZestQuestion(ZestTask):
    """A task as it is answered."""

    question: FilledText
    type: ZestType = ZestType()
    examples: Annotated[list[ZestPassage], Field(min_length=1)]


class KiltOutput(Native):
    answer: str = ""


class KiltRow(Native):
    """A gold row or a prediction, as it is scored."""

    id: str
    output: list[KiltOutput]


class KiltQuestion(KiltRow):
    """A row as it is answered."""

    input: Annotated[str, StringConstraints(pattern=r" \[SEP\] \s*\S")]
    output: list[KiltOutput] = []


def read_zest_gold(path: Path) -> list[ZestTask]:
    """Return the tasks of a ZEST file that has answers."""
    return read_rows(path, ZestTask, _NEEDS_ANSWERS)


def read_kilt_rows(path: Path) -> list[KiltRow]:
    """Return the rows of a KILT file of gold answers or of predictions."""
    return read_rows(path, KiltRow, _NEEDS_ANSWERS)


def read_zest_predictions(path: Path) -> list[str]:
    """Return a prediction for each line. A line in double quotes is read as JSON."""
    return [_parse_zest_prediction(line.strip()) for line in read_text(path).open()]


def _parse_zest_prediction(line: str) -> str:
    if line.startswith('"') and line.endswith('"'):
        with suppress(ValueError):
            line = json.loads(line)
    # T5 cannot write braces, so its unknown character stands for each in turn.
    prediction, *parts = line.split(_T5_UNKNOWN)
    for number, part in enumerate(parts):
        brace = "{" if number % 2 == 0 else "}"
        prediction += brace + part
    return prediction
