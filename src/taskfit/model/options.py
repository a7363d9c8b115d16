"""The options that every kind of fit takes, and the one way in which options are checked."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, StrictBool, StrictInt, StrictStr, ValidationError

from taskfit.errors import TaskfitError, brief, problems
from taskfit.schema import Record, added_key

SIZES = ("fast", "accurate")
"""As a generator, each stands for the best shipped one of its size for the kind of output."""

RecordT = TypeVar("RecordT", bound=Record)

# An option's description is the remedy that `check_options` gives for a wrong value.
Flag = Annotated[StrictBool, Field(description="Use True or False.")]
Control = Literal["frozen", "shared", "shuffled"] | None
_Count = Annotated[StrictInt, Field(ge=0, lt=2**62)]
_ModelName = Annotated[
    Annotated[StrictStr, Field(pattern=r"\S")] | None,
    Field(description="Give a name or a folder, or leave it out."),
]


class FitOptions(Record):
    """How a task is fitted. Prediction needs none of these; fitting again does."""

    generator: _ModelName = None
    backbone: _ModelName = None
    steps: Literal["auto"] | _Count = Field(
        default="auto", description="Use 'auto' or a whole number from 0 up."
    )
    control: Control = Field(default=None, description="Use 'frozen', 'shared' or 'shuffled'.")
    max_length: Annotated[_Count, Field(gt=0)] | None = Field(
        default=None, description="Use a whole number from 1 up."
    )
    seed: _Count = Field(default=0, description="Use a whole number from 0 up.")
    free_text: Flag = added_key(False)

    @property
    def fixed_steps(self) -> int | None:
        """The number of refinement steps, or None if it is automatic."""
        return None if self.steps == "auto" else self.steps


def check_options(model: type[RecordT], values: Mapping[str, object]) -> RecordT:
    """Return `values` as a `model`, or raise a TaskfitError that names the wrong one."""
    plain_values = {name: _to_plain_value(value) for name, value in values.items()}
    try:
        return model.model_validate(plain_values)
    except ValidationError as error:
        location = error.errors()[0]["loc"]
        name = str(location[0]) if location else ""
        field = model.model_fields.get(name)
        if field is None or field.description is None:
            raise TaskfitError(problems(error)) from None
        raise TaskfitError(f"{name} is {brief(values[name])}. {field.description}") from None


def _to_plain_value(value: Any) -> object:
    """Turn a path into a string, and a NumPy scalar from a parameter grid into Python's."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if getattr(value, "shape", None) == ():
        return value.item()
    return value
