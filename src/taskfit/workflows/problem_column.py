"""Where the output says that a task could not read a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from taskfit.tables.output import new_names

PROBLEM = "problem"


@dataclass(frozen=True)
class ProblemColumn:
    """The output's columns, with the position of the one for problems, if it has one."""

    columns: list[str]
    position: int | None

    @classmethod
    def choose(cls, columns: Sequence[str], *, of_documents: bool, is_needed: bool) -> Self:
        """Documents have the column already. A table gets one, the last, only if a row needs it."""
        if of_documents:
            return cls(list(columns), columns.index(PROBLEM))
        if is_needed:
            return cls([*columns, *new_names(columns, [PROBLEM])], len(columns))
        return cls(list(columns), None)

    def fill(self, copied: Sequence[str], results: Sequence[str]) -> list[str]:
        """Return an output row, from its input cells and from results that end with its problem."""
        *row, problem = *copied, *results
        if self.position == len(row):
            row.append(problem)
        elif self.position is not None and problem:
            row[self.position] = f"{row[self.position]} {problem}".strip()
        return row
