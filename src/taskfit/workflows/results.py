"""Predictions as the cells that are added to a user's row."""

from collections.abc import Sequence

from taskfit.model.spec import TaskSpec
from taskfit.tables.nested import NestedRows
from taskfit.tables.table import EMPTY, cell_of
from taskfit.text.labels import LabelSet
from taskfit.text.names import result_columns
from taskfit.text.passages import sentences
from taskfit.text.predictions import ITEM_SEPARATOR, Prediction

_CONFIDENCE_DECIMALS = 4


def result_cells(spec: TaskSpec, text: str, predictions: Sequence[Prediction]) -> list[str]:
    """Return a cell for each of `spec.output_columns`. A row without a text gets empty ones."""
    cells: list[str] = []
    for columns, prediction in zip(spec.output_columns, predictions, strict=True):
        if not text:
            cells += [EMPTY] * len(columns.names())
            continue
        nested = columns.nested
        cells.append(_nested_cell(nested, prediction) if nested else _value_cell(prediction))
        cells.append(cell_of(round(prediction.confidence, _CONFIDENCE_DECIMALS)))
        if columns.parsed is not None:
            cells.append(_parsed_cell(prediction))
        if columns.evidence is not None:
            cells.append(_evidence_cell(text, prediction))
    return cells


def _value_cell(prediction: Prediction) -> str:
    if isinstance(prediction.value, LabelSet):
        return cell_of(str(prediction.value) or None)
    return cell_of(prediction.value)


def _nested_cell(columns: Sequence[str], prediction: Prediction) -> str:
    rows = []
    for row in prediction.rows or ():
        cells: dict[str, str] = {}
        for name, cell in row.items():
            values = (str(cell.value), round(cell.confidence, _CONFIDENCE_DECIMALS), cell.parsed)
            names = (*result_columns(name), f"{name}_parsed")
            cells.update(zip(names, map(cell_of, values), strict=True))
        rows.append([cells.get(column, EMPTY) for column in columns])
    return NestedRows.of(columns, rows)


def _evidence_cell(text: str, prediction: Prediction) -> str:
    """Return the sentences that hold the prediction's spans, one a line."""
    spans = [item.span for item in prediction.items or [prediction] if item.span]
    around = sentences(text) if spans else []
    lines = [text[a:b] for start, end in spans for a, b in around if a < end and start < b]
    return cell_of("\n".join(dict.fromkeys(lines)) or None)


def _parsed_cell(prediction: Prediction) -> str:
    """Return the parsed value or, of a field with many, all of them in the values' order."""
    if prediction.items is None:
        return cell_of(prediction.parsed)
    parts = [cell_of(item.parsed) for item in prediction.items]
    return ITEM_SEPARATOR.join(parts) if any(parts) else EMPTY
