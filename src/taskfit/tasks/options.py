"""Checking the constructor options that both estimators have."""

import os
from numbers import Integral
from typing import Any

from sklearn import exceptions

from taskfit.errors import TaskfitError, brief
from taskfit.tasks.schema import FitOptions


class NotFittedError(TaskfitError, exceptions.NotFittedError):
    """Caught as either."""


def fit_options(estimator: Any) -> FitOptions:
    steps, length = estimator.steps, estimator.max_length
    if estimator.control not in (None, "frozen", "shared"):
        raise TaskfitError(f"control is {brief(estimator.control)}. Use 'frozen' or 'shared'.")
    return FitOptions(
        generator=_name(estimator.generator, "generator"),
        backbone=_name(estimator.backbone, "backbone"),
        steps="auto" if steps == "auto" else _whole(steps, "steps", 0, "'auto' or "),
        control=estimator.control,
        max_length=None if length is None else _whole(length, "max_length", 1),
        seed=_whole(estimator.seed, "seed", 0),
    )


def flag(value: object, option: str) -> bool:
    if not isinstance(value, bool):
        raise TaskfitError(f"{option} is {brief(value)}. Use True or False.")
    return value


def _name(value: object, option: str) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise TaskfitError(f"{option} is {brief(value)}. Give a name or a folder, or leave it out.")
    return str(os.fspath(value))


def _whole(value: object, option: str, least: int, other: str = "") -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) < 2**62
    ):
        raise TaskfitError(
            f"{option} is {brief(value)}. Use {other}a whole number from {least} up."
        )
    return int(value)
