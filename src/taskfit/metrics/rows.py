"""Scores for the rows of a table, paired one to one with the true rows so that most cells agree."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Self

from taskfit.metrics.extraction import FieldScore, list_values, normalise_value, score_fields
from taskfit.text.fields import FieldDefinition

Rows = Sequence[Mapping[str, str | None]]


@dataclass(frozen=True)
class CellCount:
    """The cells that hold something, and the rows. Counts of several tables add up."""

    right: int = 0
    given: int = 0
    wanted: int = 0
    whole_rows: int = 0
    given_rows: int = 0
    wanted_rows: int = 0

    def __add__(self, other: Self) -> "CellCount":
        return CellCount(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.given + self.wanted, 1)


def pair_rows(truth: Rows, predicted: Rows) -> list[tuple[int, int]]:
    """Return the numbers of true and predicted rows that belong together."""
    from scipy.optimize import linear_sum_assignment

    given = list(map(_cells, predicted))
    common = [[len(true & row) for row in given] for true in map(_cells, truth)]
    if not truth or not predicted:
        return []
    pairs = zip(*linear_sum_assignment(common, maximize=True), strict=True)
    return [(int(a), int(b)) for a, b in pairs if common[a][b]]


def count_cells(truth: Rows, predicted: Rows) -> CellCount:
    """Compare one text's rows.

    >>> count_cells([{"name": "Tea", "price": "9.50"}], [{"name": "tea", "price": None}]).right
    1
    """
    wanted, given = list(map(_cells, truth)), list(map(_cells, predicted))
    pairs = [(wanted[a], given[b]) for a, b in pair_rows(truth, predicted)]
    return CellCount(
        right=sum(len(true & row) for true, row in pairs),
        given=sum(map(len, given)),
        wanted=sum(map(len, wanted)),
        whole_rows=sum(true == row for true, row in pairs),
        given_rows=len(given),
        wanted_rows=len(wanted),
    )


def _cells(row: Mapping[str, str | None]) -> set[tuple[str, str]]:
    return {(column, normalise_value(value)) for column, value in row.items() if value}


def _as_values(truth: Rows, predicted: Rows) -> tuple[list[str], list[str]]:
    """Return both tables' cells as values, which can be equal only within a pair of rows."""
    paired = {given: true for true, given in pair_rows(truth, predicted)}
    numbers = [paired.get(number, len(truth) + number) for number in range(len(predicted))]

    def spell(rows: Iterable[tuple[int, Mapping[str, str | None]]]) -> list[str]:
        return [
            f"row {n + 1}, {key}: {cell}" for n, row in rows for key, cell in row.items() if cell
        ]

    return spell(enumerate(truth)), spell(zip(numbers, predicted, strict=True))


def flatten_answers(
    fields: Mapping[str, FieldDefinition], truth: Mapping[str, Any], predicted: Mapping[str, Any]
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Return one text's labelled fields as lists of values, and their predictions likewise."""
    wanted, given = {}, {}
    for name in filter(truth.__contains__, fields):
        if fields[name].columns is None:
            wanted[name], given[name] = list_values(truth[name]), list_values(predicted[name])
        else:
            wanted[name], given[name] = _as_values(truth[name] or (), predicted[name])
    return wanted, given


def score_answers(
    fields: Mapping[str, FieldDefinition],
    truth: Sequence[Mapping[str, Any]],
    predicted: Sequence[Mapping[str, Any]],
) -> tuple[FieldScore, list[FieldScore]]:
    """Like `score_fields`. Each cell of a table counts as one of its values."""
    flat = [flatten_answers(fields, *pair) for pair in zip(truth, predicted, strict=True)]
    return score_fields(list(fields), [pair[0] for pair in flat], [pair[1] for pair in flat])
