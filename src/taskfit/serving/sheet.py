"""A spreadsheet that is being labelled on the page: its rows, and the user's verdicts."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from pydantic import NonNegativeInt, model_validator

from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.metrics.extraction import matches
from taskfit.metrics.intervals import wilson
from taskfit.schema import Record
from taskfit.serving.schemas import Definition, Example
from taskfit.tables.columns import texts_of
from taskfit.tables.labels import label_in
from taskfit.tables.output import new_names, result_cells
from taskfit.tables.table import Table
from taskfit.text.fields import Values, checked_fields, values_in
from taskfit.text.names import label_key
from taskfit.text.predictions import Answer

_CHECK_EVERY = 5


class Setup(Record):
    """Columns count from 0. Rows that `label_column` gives a declared label are examples too."""

    text_column: NonNegativeInt
    label_column: NonNegativeInt | None = None
    labels: dict[str, str] | None = None
    fields: dict[str, str] | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if (self.labels is None) == (self.fields is None):
            raise ValueError("give labels or fields")
        if self.fields is not None:
            checked_fields(self.fields.items())
        elif len(keys := set(map(label_key, self.labels or ()))) < max(len(self.labels or ()), 2):
            raise ValueError("name two or more labels, each once")
        elif "" in keys:
            raise ValueError("a label has no name")
        if self.text_column == self.label_column:
            raise ValueError("one column cannot hold both the texts and the labels")
        return self


class Verdict(Record):
    """A row's `label`, or its `values`. A `check` is held back, to estimate the accuracy."""

    label: str | None = None
    values: Values | None = None
    check: bool = False


class SheetRecord(Record):
    """`file`: the upload, beside this record. A verdict outlives a change of the labels."""

    file: str
    title: str
    setup: Setup | None = None
    verdicts: dict[NonNegativeInt, Verdict] = {}


@dataclass(frozen=True)
class Sheet:
    """Immutable, so that a fit can read one while corrections make the next."""

    record: SheetRecord
    table: Table

    def changed(self, **changes: Any) -> Self:
        sheet = replace(self, record=self.record.model_copy(update=changes))
        if "setup" not in changes and "texts" in self.__dict__:
            sheet.__dict__["texts"] = self.texts
        return sheet

    def with_setup(self, setup: Setup) -> Self:
        if max(setup.text_column, setup.label_column or 0) >= len(self.table.columns):
            raise TaskfitError(
                f"The file has {len(self.table.columns)} columns. Count them from 0."
            )
        return self.changed(setup=setup)

    def with_verdict(self, row: int, verdict: Verdict | None) -> Self:
        if not 0 <= row < len(self.texts) or not self.texts[row]:
            raise TaskfitError(f"Row {row} has no text. Count the rows from 0.")
        others = {number: kept for number, kept in self.record.verdicts.items() if number != row}
        if verdict is None:
            return self.changed(verdicts=others)
        if verdict.values is not None:
            verdict = verdict.model_copy(update={"values": values_in(verdict.values)})
        if self._usable(verdict) != verdict:
            names = list(self.setup.labels or self.setup.fields or ())
            wrong = verdict.label or next((n for n in verdict.values or () if n not in names), None)
            hint = suggestion(wrong, names) or f" Use {listing(names)}."
            raise TaskfitError(f"{brief(wrong)} is not one of this sheet's labels or fields.{hint}")
        return self.changed(verdicts=others | {row: verdict})

    @property
    def setup(self) -> Setup:
        if self.record.setup is None:
            raise TaskfitError("This sheet has no labels or fields yet. Name them first.")
        return self.record.setup

    @cached_property
    def texts(self) -> list[str]:
        return texts_of(self.table, [self.setup.text_column])

    @cached_property
    def verdicts(self) -> dict[int, Verdict]:
        """The file's own labels, then the user's, as far as they suit the present setup."""
        column, found = self.setup.label_column, {}
        if column is not None:
            names = {label_key(name): name for name in self.setup.labels or ()}
            cells = (names.get(label_key(label_in(row[column]))) for row in self.table.rows)
            found = {row: Verdict(label=name) for row, name in enumerate(cells) if name}
        usable = {row: self._usable(verdict) for row, verdict in self.record.verdicts.items()}
        found |= {row: verdict for row, verdict in usable.items() if verdict}
        return {row: verdict for row, verdict in found.items() if self.texts[row]}

    @property
    def checks(self) -> list[int]:
        return [row for row, verdict in self.verdicts.items() if verdict.check]

    @cached_property
    def definition(self) -> Definition:
        held_back = {self.texts[row] for row in self.checks}
        examples = {
            self.texts[row]: Example(
                text=self.texts[row], label=verdict.label, values=verdict.values
            )
            for row, verdict in self.verdicts.items()
            if self.texts[row] not in held_back
        }
        labels: Any = self.setup.labels
        return Definition(labels=labels, fields=self.setup.fields, examples=list(examples.values()))

    def next_row(self, suggested: Sequence[int]) -> tuple[int, bool] | None:
        """The row to ask about, and whether it is a check: every fifth, drawn at random."""
        known = {self.texts[row] for row in self.verdicts}
        order = random.Random(0).sample(range(len(self.texts)), len(self.texts))
        drawn = next((r for r in order if self.texts[r] and self.texts[r] not in known), None)
        if drawn is None:
            return None
        if len(self.checks) < (len(self.record.verdicts) + 1) // _CHECK_EVERY:
            return drawn, True
        return next((row for row in suggested if self.texts[row] not in known), drawn), False

    def estimate(self, answers: Sequence[Sequence[Answer]]) -> dict[str, Any] | None:
        """From the answers for the `checks`. Of an extractor's, each labelled value counts."""
        right: list[bool] = []
        for row, answer in zip(self.checks, answers, strict=True):
            pairs = zip(self._given(self.verdicts[row]), answer, strict=True)
            right += [self._agree(given[0], found) for given, (found, _) in pairs if given]
        if not right:
            return None
        interval = wilson(sum(right), len(right))
        return {"accuracy": sum(right) / len(right), "interval": interval, "rows": len(answers)}

    def labelled(
        self, names: Sequence[tuple[str, str]], answers: Sequence[Sequence[Answer]]
    ) -> Table:
        """The user's own labels and values stand in place of predictions, with confidence 1."""
        columns, rows = list(self.table.columns), []
        for pair in names:
            columns += new_names(columns, pair)
        by_text = {self.texts[row]: verdict for row, verdict in self.verdicts.items()}
        for row, (text, answer) in enumerate(zip(self.texts, answers, strict=True)):
            if verdict := self.verdicts.get(row) or by_text.get(text):
                pairs = zip(self._given(verdict), answer, strict=True)
                answer = [given or found for given, found in pairs]
            rows.append([*self.table.rows[row], *result_cells(text, answer)])
        return replace(self.table, columns=columns, rows=rows, has_header=True)

    def _given(self, verdict: Verdict) -> list[Answer | None]:
        if verdict.values is None:
            return [(verdict.label, 1.0)]
        values = verdict.values
        return [(values[name], 1.0) if name in values else None for name in self.setup.fields or ()]

    def _agree(self, given: Any, found: Any) -> bool:
        return matches(given, found) if self.setup.fields else bool(given == found)

    def _usable(self, verdict: Verdict) -> Verdict | None:
        if self.setup.fields is None:
            known = verdict.label in (self.setup.labels or ()) and verdict.values is None
            return verdict if known else None
        values = {n: v for n, v in (verdict.values or {}).items() if n in self.setup.fields}
        return Verdict(values=values, check=verdict.check) if values else None


def distinct_cells(table: Table, column: int, most: int) -> list[str]:
    """The different values of a column that could hold labels; none if it has too many."""
    cells = dict.fromkeys(row[column] for row in table.rows)
    if len(cells) > most or len(cells) == len(table.rows):
        return []
    labels = [label for cell in cells if (label := label_in(cell))]
    return sorted({label_key(label): label for label in reversed(labels)}.values())
