"""The cut-offs that turn probabilities into answers. They can change without a new fit."""

from numbers import Real
from typing import Any

from taskfit.errors import TaskfitError, brief
from taskfit.tasks.schema import ClassifierSpec


def with_cutoffs(record: ClassifierSpec, **cutoffs: object) -> ClassifierSpec:
    return record.model_copy(update=checked_cutoffs(record.multi_label, **cutoffs))


def checked_cutoffs(multi_label: bool, **cutoffs: Any) -> dict[str, Any]:
    """`abstain_below` and `threshold`, as far as they are given."""
    for option, value in cutoffs.items():
        number = isinstance(value, Real) and not isinstance(value, bool)
        if not (number and 0 <= float(value) <= 1) and (value, option) != (None, "abstain_below"):
            raise TaskfitError(f"{option} is {brief(value)}. Use a number from 0 to 1.")
    if multi_label and cutoffs.get("abstain_below") is not None:
        raise TaskfitError("A multi-label task cannot abstain. Raise its threshold instead.")
    if not multi_label and cutoffs.get("threshold", 0.5) != 0.5:
        raise TaskfitError("threshold is for multi-label tasks. For one label, use abstain_below.")
    return {option: None if value is None else float(value) for option, value in cutoffs.items()}
