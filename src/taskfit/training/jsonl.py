"""Reading the JSON Lines files of other people's benchmarks."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from taskfit.errors import TaskfitError, problems
from taskfit.tables.io import read_text

M = TypeVar("M", bound=BaseModel)
_WITH_ANSWERS = (
    "Give a file in the benchmark's own format, with answers: those of its test split are not "
    "public."
)


class Native(BaseModel):
    """Other people's formats have keys that we do not use."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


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
