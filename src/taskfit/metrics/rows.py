"""Scores for the rows of a table, paired one to one with the true rows so that most cells agree."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Self

from scipy.optimize import linear_sum_assignment

from taskfit.metrics.extraction import normalise_value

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
