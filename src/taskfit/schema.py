"""The base of everything that is written as JSON or read from TOML."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    """Immutable, and strict about unknown keys, so that a typing slip is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Give their defaults to the keys that were added after an estimator was pickled."""
        with_defaults = self.model_construct(**state["__dict__"])
        super().__setstate__(state | {"__dict__": vars(with_defaults)})


def added_key(default: Any) -> Any:
    """Return a field that is written only when set, so that a file without it stays as it was."""
    return Field(default, exclude_if=lambda value: value == default)
