"""The native files of ZEST and KILT, the benchmarks of the HYPTER paper."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from taskfit.data.files import read_text
from taskfit.errors import TaskfitError, problems

M = TypeVar("M", bound=BaseModel)
_WITH_ANSWERS = (
    "Give a file in the benchmark's own format, with answers: those of its test split are not "
    "public."
)
_T5_UNKNOWN = "\u2047"


class Native(BaseModel):
    """Other people's formats have keys that we do not use."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class ZestExample(Native):
    """`answer` may list alternatives. In one, `|` separates spans that are all required."""

    answer: str | Annotated[list[str], Field(min_length=1)]

    @property
    def alternatives(self) -> list[str]:
        return [self.answer] if isinstance(self.answer, str) else self.answer


class ZestType(Native):
    generalization_type: str
    derives_from: list[str] = []


class ZestTask(Native):
    id: str
    question: str
    type: ZestType
    examples: list[ZestExample]


class KiltOutput(Native):
    answer: str = ""


class KiltRow(Native):
    """A gold row or a prediction."""

    id: str
    output: list[KiltOutput]


def read_rows(path: Path, row: type[M], remedy: str = _WITH_ANSWERS) -> list[M]:
    """JSON Lines."""
    rows = []
    for number, line in enumerate(read_text(path).open(), start=1):
        try:
            rows += [row.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise TaskfitError(
                f"{path}, line {number}: {problems(error)[:200]}. {remedy}"
            ) from None
    if not rows:
        raise TaskfitError(f"{path} is empty. {remedy}")
    return rows


def read_zest_predictions(path: Path) -> list[str]:
    """A line for each example, in the gold file's order; a line in double quotes is JSON."""
    return [_zest_prediction(line.strip()) for line in read_text(path).open()]


def _zest_prediction(line: str) -> str:
    if line.startswith('"') and line.endswith('"'):
        with suppress(ValueError):
            line = json.loads(line)
    # T5 cannot write braces, so its unknown character stands for each in turn.
    first, *rest = line.split(_T5_UNKNOWN)
    return first + "".join("{}"[number % 2] + part for number, part in enumerate(rest))
