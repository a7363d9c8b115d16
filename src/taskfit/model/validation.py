"""Checking what a program passes to an estimator, before any computation."""

import datetime
import math
import os
from collections.abc import Collection, Iterable, Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.text.fields import ABSENT, FieldDefinition, TableRow, Value, Values, rows_in, values_in
from taskfit.text.labels import Label

_READ_FILES = (
    "Give what the file says, not its name: read it first, or use the command taskfit predict, "
    "which reads documents and tables."
)


def as_texts(values: Any, what: str = "texts") -> list[str]:
    """Return a list of strings from any container. `what` is what a message calls them.

    A null is an empty text, as an empty cell of a file is.

    >>> as_texts(["a", None, float("nan")])
    ['a', '', '']
    """
    if isinstance(values, os.PathLike):
        raise TaskfitError(f"The {what} are one path, {brief(os.fspath(values))}. {_READ_FILES}")
    texts = ["" if _is_missing(value) else value for value in _as_list(values, what)]
    for position, text in enumerate(texts):
        if isinstance(text, str):
            continue
        subject = f"The {what.removesuffix('s')} at position {position}"
        if isinstance(text, os.PathLike):
            raise TaskfitError(f"{subject} is the path {brief(os.fspath(text))}. {_READ_FILES}")
        raise TaskfitError(
            f"{subject} is {brief(text)}, not a string. Remove that row, or turn it into a string."
        )
    return texts


def as_column(values: Any, what: str) -> list[Any]:
    """Return a list from any container, with None for each null."""
    return [None if _is_missing(value) else value for value in _as_list(values, what)]


def as_labels(values: Any, what: str = "labels") -> list[Label]:
    """Return a list of labels of one type. `what` is what a message calls them."""
    labels = _as_list(values, what)
    for position, label in enumerate(labels):
        if _is_several(label) and what == "labels":
            raise TaskfitError(
                f"Position {position} of the labels is {brief(label)}. For several labels a text, "
                "set multi_label=True."
            )
        if not _is_label(label):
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
    """Return each text's sorted labels. A text may have a list, perhaps empty, or a lone label.

    >>> as_label_sets([{"bug", "billing"}, "bug", []])
    [['billing', 'bug'], ['bug'], []]
    """
    if len(getattr(values, "shape", ())) > 1 and values.shape[1] > 1:
        raise TaskfitError(
            f"The labels have the shape {tuple(values.shape)}. Give a list of labels for each "
            "text; MultiLabelBinarizer.inverse_transform makes those from a matrix."
        )
    label_sets = []
    labels_by_type: dict[type, Label] = {}
    for position, row in enumerate(_as_list(values, "labels")):
        labels = as_labels(list(row) if _is_several(row) else [row], f"labels of text {position}")
        distinct = set(labels)
        if len(distinct) < len(labels) and distinct <= {0, 1}:
            raise TaskfitError(
                f"The labels of text {position} are {brief(row)}, like a row of a matrix. Give a "
                "list of the labels that the text has."
            )
        if labels:
            labels_by_type.setdefault(type(labels[0]), labels[0])
        label_sets.append(sorted(distinct))
    if len(labels_by_type) > 1:
        raise TaskfitError(
            f"The labels are of mixed types: {listing(labels_by_type.values())}. Give them all "
            "one type."
        )
    return label_sets


def as_descriptions(declared: Any) -> dict[Label, str]:
    """Return each label's description, from a list of labels or a mapping to descriptions.

    >>> as_descriptions(["bug"]), as_descriptions({"bug": " a fault ", "other": None})
    ({'bug': ''}, {'bug': 'a fault', 'other': ''})
    """
    names = list(declared) if isinstance(declared, Mapping | Set) else declared
    labels = as_labels(names, "declared labels")
    if not isinstance(declared, Mapping):
        return dict.fromkeys(labels, "")
    descriptions = {}
    for label, description in zip(labels, declared.values(), strict=True):
        if description is not None and not isinstance(description, str):
            raise TaskfitError(
                f"The description of {label!r} is {brief(description)}. Give a string, or None."
            )
        descriptions[label] = (description or "").strip()
    return descriptions


def as_labelled_rows(
    X: Any, y: Any, fields: Mapping[str, FieldDefinition]
) -> list[tuple[str, Values]]:
    """Return each text with its fields' values.

    Args:
        X: The texts.
        y: A mapping for each text, or a data frame with a column for each labelled field.
        fields: Those that may occur in `y`.
    """
    if X is None or y is None:
        raise TaskfitError("Texts and their values go together. Give both X and y, or neither.")
    texts = as_texts(X)
    is_frame = hasattr(y, "columns") and hasattr(y, "shape")
    rows = _list_frame_rows(y) if is_frame else _as_list(y, "values")
    if len(rows) != len(texts):
        raise TaskfitError(
            f"There are {len(texts)} texts and {len(rows)} rows of values. Pair them."
        )
    labelled_rows = []
    for position, (text, row) in enumerate(zip(texts, rows, strict=True)):
        labelled_rows.append((text, _as_values(row, position, fields)))
    return labelled_rows


def _list_frame_rows(frame: Any) -> list[dict[str, Any]]:
    """Return a data frame's rows by column name. A missing cell is a blank one, as in a file."""
    rows: list[dict[str, Any]] = [{} for _ in range(frame.shape[0])]
    for name in getattr(frame, "column_names", frame.columns):
        for row, value in zip(rows, _as_list(frame[name], "values"), strict=True):
            row[name] = "" if _is_missing(value) else value
    return rows


def _as_values(row: Any, position: int, fields: Mapping[str, FieldDefinition]) -> Values:
    if not isinstance(row, Mapping):
        raise TaskfitError(
            f"Position {position} of the values is {brief(row)}. Map each field to its value."
        )
    cells: dict[str, Value] = {}
    tables: Values = {}
    for name, value in row.items():
        if name not in fields:
            raise TaskfitError(
                f"The values at position {position} have the unknown field {brief(name)}."
                f"{suggestion(name, fields)} Correct it, or declare it too."
            )
        place = f"The value of {name!r} at position {position}"
        if (columns := fields[name].columns) is not None:
            if not isinstance(value, str) or value.strip():
                tables[name] = _as_rows(value, place, columns)
        elif not isinstance(value, list | tuple | np.ndarray):
            cells[name] = None if value is None else _as_cell(value, place)
        elif fields[name].many:
            cells[name] = [_as_cell(item, place) for item in value]
        elif len(value) > 1:
            raise TaskfitError(f"{place} is {brief(value)}. Give one, or give the field many.")
        else:
            cells[name] = _as_cell(value[0], place) if len(value) else None
    return values_in(cells) | tables


def _as_rows(value: Any, place: str, columns: Collection[str]) -> list[TableRow] | None:
    if value is None or (isinstance(value, str) and value.strip().casefold() == ABSENT):
        return None
    rows = _list_frame_rows(value) if hasattr(value, "columns") else value
    if not _is_several(rows) or not all(isinstance(row, Mapping) for row in rows):
        raise TaskfitError(f"{place} is {brief(value)}. Give a list of rows, each a dictionary.")
    for column in (column for row in rows for column in row if column not in columns):
        raise TaskfitError(
            f"{place} has the unknown column {brief(column)}.{suggestion(column, columns)} "
            "Correct it, or declare it too."
        )
    return rows_in(
        {key: _as_cell(cell, place) for key, cell in row.items() if cell is not None}
        for row in rows
    )


def _as_cell(value: object, place: str) -> str:
    if not isinstance(value, str | Real | datetime.date):
        raise TaskfitError(
            f"{place} is {brief(value)}. Give a string, or None where the text has no such value."
        )
    if _is_missing(value):
        return ""
    # A column of whole numbers with gaps comes as floats.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _is_label(value: object) -> bool:
    if isinstance(value, str):
        return bool(value.strip())
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int)


def _is_several(value: object) -> bool:
    return isinstance(value, list | tuple | Set | np.ndarray)


def _is_missing(value: object) -> bool:
    """Return whether a value is None, or a data frame's mark for an empty cell."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def _as_list(values: Any, what: str) -> list[Any]:
    """Return the values of a list, an array, or a column of pandas, polars, Arrow or datasets."""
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
