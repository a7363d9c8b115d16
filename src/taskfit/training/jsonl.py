"""Reading the JSON Lines files of published benchmarks into checked rows."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from taskfit.errors import TaskfitError, problems
from taskfit.tables.io import read_text

M = TypeVar("M", bound=BaseModel)
_LONGEST_FINDING = 200


class Native(BaseModel):
    """A row in somebody else's format, which may have keys that we do not use."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


def read_rows(path: Path, model: type[M], remedy: str) -> list[M]:
    """Return a `model` for each line that is not blank. `remedy` ends any error's message."""
    rows = []
    for number, line in enumerate(read_text(path).open(), start=1):
        if not line.strip():
            continue
        try:
            rows.append(model.model_validate_json(line))
        except ValidationError as error:
            finding = problems(error)[:_LONGEST_FINDING]
            raise TaskfitError(f"{path}, line {number}: {finding}. {remedy}") from None
    if not rows:
        raise TaskfitError(f"{path} is empty. {remedy}")
    return rows
