"""The table that `suggest` writes: some rows, empty cells to fill in, and the task's guesses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from taskfit.errors import TaskfitError
from taskfit.model.spec import TaskSpec
from taskfit.tables.columns import ColumnChoice, column_named, texts_of, usual_column
from taskfit.tables.guesses import without_guesses
from taskfit.tables.output import new_names
from taskfit.tables.table import EMPTY, Table, cell_of
from taskfit.text.names import RESULTS, Columns, column_key, trimmed
from taskfit.text.predictions import Prediction
from taskfit.workflows.results import result_cells


@dataclass(frozen=True, kw_only=True)
class Worksheet:
    """A table to choose rows from.

    Attributes:
        texts: Each row's text.
        labelled: The positions of the rows that have a label or a value already.
        blank_columns: The columns for the user's answers that the table lacks.
    """

    table: Table
    spec: TaskSpec
    texts: list[str]
    labelled: list[int]
    blank_columns: list[str]

    @classmethod
    def plan(
        cls, table: Table, spec: TaskSpec, choice: ColumnChoice, texts: list[str] | None = None
    ) -> Self:
        """Find the table's answers, and its texts unless they are given."""
        table = without_guesses(table)
        answer_columns = _find_answer_columns(table, spec, choice)
        present = [column for column in answer_columns.values() if column is not None]
        texts = texts or texts_of(table, choice.text(table, present))
        labelled = []
        for position, row in enumerate(table.rows):
            if any(trimmed(row[column]) for column in present):
                labelled.append(position)
        blank_columns = [name for name, column in answer_columns.items() if column is None]

        return cls(
            table=table, spec=spec, texts=texts, labelled=labelled, blank_columns=blank_columns
        )

    @classmethod
    def plan_for_several(
        cls, table: Table, names: Sequence[str], specs: Sequence[TaskSpec], texts: list[str]
    ) -> Self:
        """Give each classifier a column. A row is labelled if it is for all of them."""
        table = without_guesses(table)
        labelled = list(range(len(texts)))
        blank_columns = []
        for candidates in name_label_columns(names, specs, Columns()):
            present = [c for name in candidates if (c := column_named(table, name)) is not None]
            labelled = [p for p in labelled if present and trimmed(table.rows[p][present[0]])]
            if not present:
                blank_columns.append(candidates[0])
        return cls(
            table=table, spec=specs[0], texts=texts, labelled=labelled, blank_columns=blank_columns
        )

    @cached_property
    def columns(self) -> list[str]:
        """The columns that are written with the task's guesses."""
        columns = [*self.table.columns, *self.blank_columns]
        for output in self.spec.outputs:
            guess = output.columns
            if guess.value == output.answer_column(None):  # That is for the user's answer.
                guess = guess._replace(value=f"{guess.value}_{RESULTS[0]}")
            columns += new_names(columns, guess.names())
        return columns

    def fill(self, chosen: Sequence[int], predictions: Sequence[Sequence[Prediction]]) -> Table:
        """Return the table of the chosen rows, each with its predictions."""
        blanks = [EMPTY] * len(self.blank_columns)
        rows = []
        for position, row_predictions in zip(chosen, predictions, strict=True):
            results = result_cells(self.spec, self.texts[position], row_predictions)
            rows.append([*self.table.rows[position], *blanks, *results])
        return replace(self.table, columns=self.columns, rows=rows, has_header=True)

    def with_probabilities(self, ranked: Sequence[tuple[int, float]]) -> Table:
        """Return the rows at some positions, each with the probability that it was ranked by."""
        table = self.leave_blank([position for position, _ in ranked])
        cells = [cell_of(float(f"{probability:.4g}")) for _, probability in ranked]
        rows = [[*row, cell] for row, cell in zip(table.rows, cells, strict=True)]
        columns = [*table.columns, *new_names(table.columns, ["probability"])]
        return replace(table, columns=columns, rows=rows)

    def leave_blank(self, chosen: Sequence[int]) -> Table:
        """Return the chosen rows without the guesses, which would sway whoever checks them."""
        rows = [self.table.rows[n] + [EMPTY] * len(self.blank_columns) for n in chosen]
        columns = [*self.table.columns, *self.blank_columns]
        return replace(self.table, columns=columns, rows=rows, has_header=True)


def name_label_columns(
    names: Sequence[str], specs: Sequence[TaskSpec], given: Columns
) -> list[list[str]]:
    """Return the names that each task's labels may have in a file for several, the best first.

    The column that a task was fitted from serves only if no other task has one of that name.
    """
    if len(names) > 1 and given.label is not None:
        raise TaskfitError("--label-column is for one task. Name each task's column NAME_label.")
    if len(set(map(column_key, names))) < len(names):
        raise TaskfitError("Two of the tasks have the same name. Rename one's folder.")
    remembered = [spec.columns.label or "" for spec in specs]
    keys = list(map(column_key, remembered))
    return [
        [f"{name}_label", name, *([label] if label and keys.count(key) == 1 else [])]
        for name, label, key in zip(names, remembered, keys, strict=True)
    ]


def _find_answer_columns(
    table: Table, spec: TaskSpec, choice: ColumnChoice
) -> dict[str, int | None]:
    """Return the columns that the user fills in, each with its position if the table has it."""
    columns = {}
    for output in spec.outputs:
        name = output.answer_column(choice.given.label or choice.remembered.label)
        position = column_named(table, name)
        if position is None and choice.given.label is None:
            position = usual_column(table, output.usual_columns, "label", "--label-column")
        columns[name] = position
    return columns
