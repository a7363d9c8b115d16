"""Checking what a program passes to an estimator, before any computation."""

import datetime
import math
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from numbers import Real
from typing import Any

import numpy as np

from taskfit.errors import TaskfitError, brief, suggestion
from taskfit.text.fields import Values, values_in
from taskfit.text.labels import Label


def as_texts(values: Any, what: str = "texts") -> list[str]:
    texts = _as_list(values, what)
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TaskfitError(
                f"The {what.removesuffix('s')} at position {position} is {brief(text)}, not a "
                "string. Remove that row, or turn it into a string."
            )
    return texts


def as_labels(values: Any, what: str = "labels") -> list[Label]:
    labels = _as_list(values, what)
    for position, label in enumerate(labels):
        number = isinstance(label, int) or (isinstance(label, float) and math.isfinite(label))
        if isinstance(label, list | tuple | Set | np.ndarray) and what == "labels":
            raise TaskfitError(
                f"Position {position} of the labels is {brief(label)}. For several labels a text, "
                "set multi_label=True."
            )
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


def as_label_sets(values: Any) -> list[list[Label]]:
    """For each text a list of its labels, which may be empty; or a lone label."""
    if len(getattr(values, "shape", ())) > 1 and values.shape[1] > 1:
        raise TaskfitError(
            f"The labels have the shape {tuple(values.shape)}. Give a list of labels for each "
            "text; MultiLabelBinarizer.inverse_transform makes those from a matrix."
        )
    sets = []
    for position, row in enumerate(_as_list(values, "labels")):
        several = isinstance(row, list | tuple | Set | np.ndarray)
        own = as_labels(list(row) if several else [row], f"labels of text {position}")
        if len(set(own)) < len(own) and set(own) <= {0, 1}:
            raise TaskfitError(
                f"The labels of text {position} are {brief(row)}, like a row of a matrix. Give a "
                "list of the labels that the text has."
            )
        sets.append(sorted(set(own)))
    as_labels(list({type(row[0]): row[0] for row in sets if row}.values()), "kinds of label")
    return sets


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


def as_labelled_rows(
    X: Any, y: Any, fields: Sequence[str], many: Collection[str] = ()
) -> list[tuple[str, Values]]:
    """`y`: a mapping for each text, or a data frame with a column for each labelled field."""
    if X is None or y is None:
        raise TaskfitError("Texts and their values go together. Give both X and y, or neither.")
    texts = as_texts(X)
    if hasattr(y, "columns") and hasattr(y, "shape"):
        names = getattr(y, "column_names", y.columns)
        columns = {name: _as_list(y[name], "values") for name in names}
        # A data frame's missing cell is a blank one, as in a file.
        cells = [["" if _is_missing(v) else v for v in column] for column in columns.values()]
        y = [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
    rows = _as_list(y, "values")
    if len(rows) != len(texts):
        raise TaskfitError(
            f"There are {len(texts)} texts and {len(rows)} rows of values. Pair them."
        )
    return [(texts[n], _as_values(row, n, fields, many)) for n, row in enumerate(rows)]


def _as_values(row: Any, position: int, fields: Sequence[str], many: Collection[str]) -> Values:
    if not isinstance(row, Mapping):
        raise TaskfitError(
            f"Position {position} of the values is {brief(row)}. Map each field to its value."
        )
    cells: Values = {}
    for name, value in row.items():
        if name not in fields:
            raise TaskfitError(
                f"The values at position {position} have the unknown field {brief(name)}."
                f"{suggestion(name, fields)} Correct it, or declare it too."
            )
        place = f"The value of {name!r} at position {position}"
        if not isinstance(value, list | tuple | np.ndarray):
            cells[name] = None if value is None else _as_cell(value, place)
        elif name in many:
            cells[name] = [_as_cell(item, place) for item in value]
        elif len(value) > 1:
            raise TaskfitError(f"{place} is {brief(value)}. Give one, or give the field many.")
        else:
            cells[name] = _as_cell(value[0], place) if len(value) else None
    return values_in(cells)


def _as_cell(value: object, place: str) -> str:
    if not isinstance(value, str | Real | datetime.date):
        raise TaskfitError(
            f"{place} is {brief(value)}. Give a string, or None where the text has no such value."
        )
    if _is_missing(value):
        return ""
    # A column of whole numbers with gaps comes as floats.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _is_missing(value: object) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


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
