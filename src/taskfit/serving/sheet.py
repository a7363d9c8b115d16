"""A spreadsheet that is being labelled on the page: its rows, and the user's verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.metrics.extraction import matches
from taskfit.metrics.intervals import wilson
from taskfit.serving.schemas import (
    Definition,
    Example,
    Setup,
    SheetRecord,
    Verdict,
)
from taskfit.serving.upload import Upload
from taskfit.serving.verdicts import apply_verdict, check_verdict, restrict_verdict
from taskfit.tables.examples import labelled_rows
from taskfit.tables.labels import label_in, match_labels
from taskfit.tables.output import new_names
from taskfit.tables.table import Table
from taskfit.tasks.schema import TaskSpec
from taskfit.text.predictions import Prediction
from taskfit.workflows.evaluate import list_found
from taskfit.workflows.results import result_cells

_CHECK_EVERY = 5


@dataclass(frozen=True, eq=False)
class Sheet:
    """Immutable, so that a fit can read one while corrections make the next."""

    record: SheetRecord
    upload: Upload

    @property
    def setup(self) -> Setup:
        if self.record.setup is None:
            raise TaskfitError("This sheet has no labels or fields yet. Name them first.")
        return self.record.setup

    @property
    def texts(self) -> list[str]:
        return self.upload.texts(self.setup.text_column)

    def with_setup(self, setup: Setup) -> Self:
        """Return the sheet with other columns, labels or fields. It keeps its verdicts."""
        table = self.upload.table
        if max(setup.text_column, setup.label_column or 0) >= len(table.columns):
            raise TaskfitError(f"The file has {len(table.columns)} columns. Count them from 0.")
        if len(setup.fields or ()) > limits.REQUEST_FIELDS:
            raise TaskfitError(f"A task may have {limits.REQUEST_FIELDS} fields. Name fewer.")
        limits.check_classes(len(setup.labels or ()), "Group the labels.")
        for label in setup.labels or ():
            limits.check_label(label)
        if setup.label_column is not None:  # Refuse the column if `fit` would.
            labelled_rows(table, [setup.text_column], setup.label_column)
        return replace(self, record=self.record.model_copy(update={"setup": setup}))

    def with_verdict(self, row: int, verdict: Verdict | None) -> Self:
        """Return the sheet with another verdict on a row, or with none."""
        if not 0 <= row < len(self.texts) or not self.texts[row]:
            raise TaskfitError(f"Row {row} has no text. Count the rows from 0.")
        verdicts = dict(self.record.verdicts)
        verdicts.pop(row, None)  # A new one goes last, where it wins over others on its text.
        if verdict is not None:
            verdicts[row] = check_verdict(verdict, self.setup)
        return replace(self, record=self.record.model_copy(update={"verdicts": verdicts}))

    @cached_property
    def verdicts(self) -> dict[int, Verdict]:
        """By row: the file's own labels, then the user's, as far as they suit the present setup."""
        verdicts = self._read_label_column()
        for row, verdict in self.record.verdicts.items():
            usable = restrict_verdict(verdict, self.setup)
            if usable is not None:
                verdicts[row] = usable
        return {row: verdict for row, verdict in verdicts.items() if self.texts[row]}

    @property
    def checked_rows(self) -> list[int]:
        """The rows that are held back, to estimate the accuracy."""
        return [row for row, verdict in self.verdicts.items() if verdict.check]

    @cached_property
    def definition(self) -> Definition:
        """What the sheet's task is fitted from: one example for each text that is not held back."""
        held_back = {self.texts[row] for row in self.checked_rows}
        examples = {}
        for row, verdict in self.verdicts.items():
            text = self.texts[row]
            if text not in held_back:
                examples[text] = Example(text=text, label=verdict.label, values=verdict.values)
        labels = self.setup.labels
        return Definition(
            labels=None if labels is None else {**labels},
            fields=self.setup.fields,
            examples=list(examples.values()),
        )

    def choose_next_row(self, suggested: Sequence[int]) -> tuple[int, bool] | None:
        """Return the row to ask about, and whether it is a check: every fifth, drawn at random."""
        labelled_texts = {self.texts[row] for row in self.verdicts}

        def is_open(row: int) -> bool:
            return bool(self.texts[row]) and self.texts[row] not in labelled_texts

        random_row = next(filter(is_open, self.upload.random_order), None)
        if random_row is None:
            return None
        checks_due = (len(self.record.verdicts) + 1) // _CHECK_EVERY
        if len(self.checked_rows) < checks_due:
            return random_row, True
        return next(filter(is_open, suggested), random_row), False

    def estimate_accuracy(self, predicted: Sequence[Sequence[Prediction]]) -> dict[str, Any] | None:
        """Score the predictions for the `checked_rows`. In an extractor, each field counts."""
        outcomes = []
        for row, predictions in zip(self.checked_rows, predicted, strict=True):
            verdict = self.verdicts[row]
            if verdict.values is None:
                outcomes.append(verdict.label == predictions[0].value)
                continue
            for name, prediction in zip(self.setup.fields or (), predictions, strict=True):
                if name in verdict.values:
                    values = [str(item.value) for item in list_found(prediction)]
                    outcomes.append(matches(verdict.values[name], values))
        if not outcomes:
            return None
        return {
            "accuracy": sum(outcomes) / len(outcomes),
            "interval": wilson(sum(outcomes), len(outcomes)),
            "rows": len(predicted),
        }

    def add_results(self, spec: TaskSpec, predicted: Sequence[Sequence[Prediction]]) -> Table:
        """Return the table with the results' columns, and the user's verdicts over predictions."""
        table = self.upload.table
        columns = list(table.columns)
        for output in spec.output_columns:
            columns += new_names(columns, output.names())
        verdicts_by_text = {self.texts[row]: verdict for row, verdict in self.verdicts.items()}
        rows = []
        for row, (text, predictions) in enumerate(zip(self.texts, predicted, strict=True)):
            verdict = self.verdicts.get(row) or verdicts_by_text.get(text)
            if verdict is not None:
                predictions = apply_verdict(verdict, predictions, self.setup)
            rows.append([*table.rows[row], *result_cells(spec, text, predictions)])
        return replace(table, columns=columns, rows=rows, has_header=True)

    def _read_label_column(self) -> dict[int, Verdict]:
        """Return a verdict for each row whose label in the file is one of the declared."""
        labels = self.setup.labels
        if labels is None or self.setup.label_column is None:
            return {}
        cells = self.upload.label_cells(self.setup.label_column)
        verdicts = {}
        for row, label in enumerate(match_labels(cells, list(labels))):
            if label in labels and label_in(cells[row]):
                verdicts[row] = Verdict(label=str(label))
        return verdicts
