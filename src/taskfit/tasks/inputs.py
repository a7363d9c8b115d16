"""Checking what a program passes to an estimator, before any computation."""

import math
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from taskfit.data.labels import Label
from taskfit.errors import TaskfitError, brief


def as_texts(values: Any) -> list[str]:
    texts = _as_list(values, "texts")
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TaskfitError(
                f"The text at position {position} is {brief(text)}, not a string. Remove that row, "
                "or turn it into a string."
            )
    return texts


def as_labels(values: Any, what: str = "labels") -> list[Label]:
    labels = _as_list(values, what)
    for position, label in enumerate(labels):
        number = isinstance(label, int) or (isinstance(label, float) and math.isfinite(label))
        if not number and not (isinstance(label, str) and label.strip()):
            raise TaskfitError(
                f"Position {position} of the {what} is {brief(label)}. Give a string, a number or "
                "a boolean, or remove that row."
            )
        if type(label) is not type(labels[0]):
            raise TaskfitError(
                f"The {what} are of mixed types: {labels[0]!r} at position 0 and {brief(label)} at "
                f"position {position}. Give them all one type."
            )
    return labels


def as_descriptions(declared: Any) -> dict[Label, str]:
    """The `labels` option: a list of labels, or a mapping from label to description."""
    names = list(declared) if isinstance(declared, Mapping | Set) else declared
    labels = as_labels(names, "declared labels")
    texts = list(declared.values()) if isinstance(declared, Mapping) else [None] * len(labels)
    for label, text in zip(labels, texts, strict=True):
        if text is not None and not isinstance(text, str):
            raise TaskfitError(
                f"The description of {label!r} is {brief(text)}. Give a string, or None."
            )
    return {label: (text or "").strip() for label, text in zip(labels, texts, strict=True)}


def _as_list(values: Any, what: str) -> list[Any]:
    """Python values from a list, an array, or a column of pandas, polars, Arrow or datasets."""
    if isinstance(values, str | bytes):
        raise TaskfitError(f"The {what} are one string, {brief(values)}. Give a list of them.")
    shape = getattr(values, "shape", (0,))
    if isinstance(values, Mapping | Set) or not isinstance(values, Iterable) or shape == ():
        raise TaskfitError(f"The {what} are a {type(values).__name__}. Give a list or a column.")
    if len(shape) > 1:
        if tuple(shape[1:]) != (1,):
            raise TaskfitError(f"The {what} have the shape {tuple(shape)}. Give one column.")
        values = np.asarray(values, dtype=object)[:, 0]
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            values = getattr(values, method)()
            break
    return [value.item() if isinstance(value, np.generic) else value for value in values]
