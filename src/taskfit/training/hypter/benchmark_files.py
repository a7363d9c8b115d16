"""The native files of ZEST and KILT, the benchmarks of the HYPTER paper."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from taskfit.tables.io import read_text
from taskfit.training.jsonl import Native

_T5_UNKNOWN = "\u2047"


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
