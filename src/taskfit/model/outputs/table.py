"""The output of a field with columns: any number of rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from taskfit.model.outputs.base import Output, OutputColumns
from taskfit.model.outputs.named import NamedOutput, definitions_of
from taskfit.model.rows.sums import find_mismatch
from taskfit.text.fields import ColumnDefinition, FieldDefinition
from taskfit.text.predictions import Prediction


class TableOutput(NamedOutput):
    """Rows whose cells stand in the text. `cells` defines the table's columns."""

    kind: Literal["table"] = "table"
    description: str
    cells: dict[str, ColumnDefinition]

    @property
    def role(self) -> str:
        return "field"

    @property
    def definition(self) -> FieldDefinition:
        return FieldDefinition(description=self.description, columns=self.cells)

    @property
    def columns(self) -> OutputColumns:
        value, confidence = self.definition.result_columns(self.name)
        nested = (key for name, cell in self.cells.items() for key in cell.result_columns(name))
        return OutputColumns(value, confidence, nested=tuple(nested))

    def check(self, text: str, outputs: Sequence[Output], found: Sequence[Prediction]) -> str:
        fields = definitions_of([output for output in outputs if isinstance(output, NamedOutput)])
        return find_mismatch(text, self.name, fields, dict(zip(fields, found, strict=True)))

    def finish(self, text: str, prediction: Prediction) -> Prediction:
        rows = prediction.rows or ()
        placed = tuple({name: cell.placed_in(text) for name, cell in row.items()} for row in rows)
        return replace(prediction, rows=placed)

    def details(self, prediction: Prediction) -> dict[str, Any]:
        rows = [
            {
                name: replace(cell, problem=prediction.problem).details(
                    with_parsed=self.cells[name].type != "text"
                )
                for name, cell in row.items()
            }
            for row in self.full_rows(prediction)
        ]
        return {self.name: rows}

    def plain(self, prediction: Prediction) -> list[dict[str, Any]]:
        rows = self.full_rows(prediction)
        return [{name: cell.value for name, cell in row.items()} for row in rows]

    def full_rows(self, prediction: Prediction) -> list[dict[str, Prediction]]:
        """Return the rows with a cell for every column. An empty one is as sure as its row."""
        rows = []
        for row in prediction.rows or ():
            weakest = min(row.values(), key=lambda cell: cell.confidence)
            empty = Prediction(None, weakest.confidence, has_pages=weakest.has_pages)
            rows.append({name: row.get(name, empty) for name in self.cells})
        return rows
