"""Multi-label targets as scikit-learn has them: a matrix of ones and zeros, a column a label."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from taskfit.errors import TaskfitError
from taskfit.text.labels import as_words


def is_matrix(labels: Any) -> bool:
    """Return whether the labels are an array or a data frame of several columns."""
    shape: tuple[int, ...] = getattr(labels, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def to_label_sets(matrix: Any) -> list[list[int]]:
    """Return, for each row, the numbers of the columns that hold a one."""
    values = matrix.toarray() if issparse(matrix) else np.asarray(matrix)
    if not np.isin(values, (0, 1)).all():
        raise TaskfitError(
            f"The labels have the shape {values.shape}, but hold more than ones and zeros. Give a "
            "list of labels for each text, or a matrix with a column for each label."
        )
    return [np.flatnonzero(row).tolist() for row in values]


def to_matrix(label_sets: Sequence[Sequence[Any]], columns: int) -> NDArray[np.int64]:
    """Return [texts, columns], with a one for each label that a text has."""
    matrix = np.zeros((len(label_sets), columns), dtype=np.int64)
    for row, numbers in enumerate(label_sets):
        matrix[row, list(numbers)] = 1
    return matrix


def describe_columns(matrix: Any, declared: Any) -> dict[int, str | None]:
    """Return a description for each column's number.

    The declared labels stand for the columns, in order. Without any, a data frame's own names do.
    """
    columns = matrix.shape[1]
    if declared is None:
        declared = getattr(matrix, "columns", range(columns))
    if not isinstance(declared, Mapping):
        declared = dict.fromkeys(declared)
    if len(declared) != columns:
        raise TaskfitError(
            f"The matrix of labels has {columns} columns, but {len(declared)} labels are declared. "
            "Declare one for each column, in the columns' order."
        )
    if set(declared) == set(range(columns)):
        return dict(declared)
    descriptions: dict[int, str | None] = {}
    for number, (name, description) in enumerate(declared.items()):
        descriptions[number] = f"{as_words(name)}: {description}" if description else as_words(name)
    return descriptions
