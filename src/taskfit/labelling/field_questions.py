"""The kinds of question that the extractor answers: choices, a field and a table."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, TypeAdapter

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.labelling.file_labels import Answer, FileLabels
from taskfit.labelling.questions import PlanQuestion, Spans, Values, check_names
from taskfit.labelling.upload import Upload
from taskfit.metrics.extraction import matches
from taskfit.metrics.rows import count_cells
from taskfit.model.rows.lines import read_lines
from taskfit.model.rows.placing import PlacedRow, column_spans, place_rows
from taskfit.tables.fields import values_in_cells
from taskfit.tables.guesses import ANSWERED_BY, find_guesses
from taskfit.text.fields import (
    ColumnDefinition,
    FieldDefinition,
    TableRow,
    ValueType,
    list_rows,
    list_values,
)
from taskfit.text.names import natural_order, trimmed
from taskfit.text.predictions import Prediction
from taskfit.values.parsing import is_candidate, parse_value
from taskfit.values.spelling import find_value

_ROW = TypeAdapter(TableRow)


class ChoicesQuestion(PlanQuestion):
    """One of the extractor's fields, which takes one of its labels."""

    @property
    def part(self) -> tuple[str, str]:
        return "fields", "fields"

    def check(self) -> None:
        self._check_labels()
        if not self.description:
            raise TaskfitError(
                f"The field {self.name!r} has no description. Say what to find, such as "
                "'City the trip starts from'."
            )
        if self.ordered or any(label.is_other for label in self.active_labels):
            raise TaskfitError(
                f"The field {self.name!r} cannot be a scale or have a label for 'none of these'. "
                "Add it as a question."
            )

    def declare(self, definition: dict[str, Any]) -> None:
        field = self._define_field()
        fields = definition.setdefault("fields", {})
        fields[self.name] = self.description if field.is_plain else field

    def teach(self, example: dict[str, Any], values: Values) -> None:
        example.setdefault("values", {})[self.name] = self._as_taught(values)

    def name_columns(self, columns: Sequence[str]) -> list[str]:
        return [*columns, f"{self.name}_{ANSWERED_BY}"]

    def _define_field(self) -> FieldDefinition:
        choices = tuple(label.name for label in self.active_labels)
        return FieldDefinition(description=self.description, many=self.many, choices=choices)


class FieldQuestion(ChoicesQuestion):
    """One of the extractor's fields, whose values stand in the text."""

    answered_with: ClassVar[str] = "parts of the text"
    has_labels: ClassVar[bool] = False

    def check_column(self, upload: Upload, column: int) -> None:
        upload.check_columns([column])

    def accepts(self, values: Values) -> bool:
        return self.many or len(values) <= 1

    def spell(self, values: Values) -> list[str]:
        return list(values)

    def identify(self, names: Sequence[str]) -> list[str]:
        return list(names)

    def is_right(self, answer: Values, guess: Values) -> bool:
        return matches(answer, guess)

    def sort_key(self, values: Values) -> list[Any]:
        return list(map(natural_order, values))

    def find_spans(self, text: str, values: Values, prediction: Prediction | None) -> Spans:
        if prediction is None:
            return [span for value in values for span in find_value(text, value)[:1]]
        return [item.span for item in prediction.items or [prediction] if item.span is not None]

    def find_unlearnable(self, text: str, values: Values) -> list[str]:
        """
        >>> field = FieldQuestion(kind="field", name="place")
        >>> field.find_unlearnable("To New  York on 3 March", ["new york", "2031-03-03"])
        ['2031-03-03']
        """
        return [v for v in values if not (find_value(text, v) and is_candidate(self.type, v))]

    def resolve(self, values: Values) -> Values:
        return values

    def read_taught(self, answer: Any) -> list[str]:
        return list_values(answer)

    def as_prediction(self, values: Values, separator: str) -> Prediction:
        items = [_as_certain(value, self.type) for value in values]
        if self.many:
            return Prediction.from_items(items, 1.0)
        return items[0] if items else Prediction(None, 1.0)

    def _read_column(self, upload: Upload, column: int, texts: Sequence[str]) -> FileLabels:
        answers = {}
        guesses = find_guesses(upload.table, column)
        for row, cell in enumerate(upload.table.column(column)):
            values = values_in_cells([cell], texts[row], has_many=self.many)
            if values is not None and row not in guesses:
                answers[row] = Answer(row, values if self.many else values[:1], "file")
        return FileLabels(answers, Counter())

    def _check_labels(self) -> None:
        if self.active_labels:
            raise TaskfitError(f"The field {self.name!r} cannot have labels. Give it choices.")

    def _define_field(self) -> FieldDefinition:
        return FieldDefinition(description=self.description, many=self.many, type=self.type)


class TableQuestion(FieldQuestion):
    """A table. Its labels are its columns, and each value is a row: JSON, by the columns' ids."""

    answered_with: ClassVar[str] = "rows"

    def check_column(self, upload: Upload, column: int) -> None:
        raise TaskfitError(f"The rows of {self.name!r} cannot be read from a column.")

    def tidy(self, values: Values) -> list[str]:
        """Rows may repeat."""
        try:
            rows = [{k: trimmed(v) for k, v in _ROW.validate_json(row).items()} for row in values]
        except ValueError:
            raise TaskfitError(f"An answer to {self.name!r} is no row. Reload the page.") from None
        filled = [{key: cell for key, cell in row.items() if cell} for row in rows]
        return [json.dumps(row) for row in filled if row]

    def longest_answer(self) -> int:
        return limits.TABLE_ANSWER_CHARACTERS

    def accepts(self, values: Values) -> bool:
        return True

    def spell(self, values: Values) -> list[str]:
        return [" | ".join(row.values()) for row in self._rows(values)]

    def is_right(self, answer: Values, guess: Values) -> bool:
        counted = count_cells(self._rows(answer), self._rows(guess))
        return counted.right == counted.given == counted.wanted

    def sort_key(self, values: Values) -> list[Any]:
        return [len(values)]

    def find_spans(self, text: str, values: Values, prediction: Prediction | None) -> Spans:
        if prediction is None:
            placed = self._place(text, values)
            return [span for name in self._columns for span in column_spans(text, placed, name)]
        cells = [cell for row in prediction.rows or () for cell in row.values()]
        return [span for cell in cells for span in cell.pieces or [cell.span] if span]

    def find_unlearnable(self, text: str, values: Values) -> list[str]:
        pairs = zip(self._rows(values), self._place(text, values), strict=True)
        return [cell for row, found in pairs for name, cell in row.items() if name not in found]

    def as_prediction(self, values: Values, separator: str) -> Prediction:
        columns = self._columns
        rows = tuple(
            {name: _as_certain(cell, columns[name].type) for name, cell in row.items()}
            for row in self._rows(values)
        )
        return Prediction(None, 1.0, rows=rows)

    def read_prediction(self, prediction: Prediction) -> list[str]:
        return self.read_taught(prediction.plain_rows)

    def read_taught(self, answer: Any) -> list[str]:
        ids = {label.name: label.id for label in self.active_labels}
        rows = list_rows(answer)
        return [json.dumps({ids[name]: cell for name, cell in row.items()}) for row in rows]

    @property
    def _columns(self) -> dict[str, ColumnDefinition]:
        return {
            label.name: ColumnDefinition(
                description=label.description or label.name, type=label.type
            )
            for label in self.active_labels
        }

    def _rows(self, values: Values) -> list[TableRow]:
        labels, rows = self.active_labels, map(_ROW.validate_json, values)
        named = ({c.name: row[c.id] for c in labels if c.id in row} for row in rows)
        return list(filter(None, named))

    def _place(self, text: str, values: Values) -> list[PlacedRow]:
        return place_rows(read_lines(text), self._columns, self._rows(values)) if values else []

    def _as_taught(self, values: Values) -> Any:
        return self._rows(values)

    def _check_labels(self) -> None:
        check_names(self.active_labels, f"column of {self.name!r}")
        if not self.active_labels:
            raise TaskfitError(f"The table {self.name!r} has no column. Add some.")

    def _define_field(self) -> FieldDefinition:
        return FieldDefinition(description=self.description, columns=self._columns)


def _as_certain(value: str, kind: ValueType) -> Prediction:
    return Prediction(value, 1.0, parsed=None if kind == "text" else parse_value(kind, value).value)


_KINDS = {
    "labels": PlanQuestion,
    "choices": ChoicesQuestion,
    "field": FieldQuestion,
    "table": TableQuestion,
}

AnyQuestion = Annotated[PlanQuestion, AfterValidator(lambda sent: _KINDS[sent.kind](**dict(sent)))]
"""All kinds have the same keys, since the page may turn one into another."""
