"""An upload's rows as they were first read. Answers go by row number, so these never change."""

from dataclasses import fields
from typing import Any

from taskfit.tables.table import Annotation, Table, Typed


def dump_table(table: Table) -> dict[str, Any]:
    """Return the table for JSON, without what only its own format's writer needs."""
    document = {field.name: getattr(table, field.name) for field in fields(table)}
    del document["native"]
    rows = [list(map(_dump_cell, row)) for row in table.rows]
    return document | {"rows": rows, "lines": list(table.lines)}


def load_table(document: dict[str, Any]) -> Table:
    """Return the table that `dump_table` was given."""
    rows = [list(map(_load_cell, row)) for row in document.pop("rows")]
    return Table(**document, rows=rows)


def _dump_cell(cell: str) -> Any:
    if isinstance(cell, Annotation):
        labels = cell.labels and list(map(_dump_cell, cell.labels))
        return {"text": cell, "value": cell.value, "labels": labels, "reason": cell.reason}
    return {"text": cell, "value": cell.value} if isinstance(cell, Typed) else cell


def _load_cell(stored: Any) -> str:
    if isinstance(stored, str):
        return stored
    cell = Typed(stored["text"], stored["value"])
    if "labels" not in stored:
        return cell
    labels = stored["labels"] and list(map(_load_cell, stored["labels"]))
    return Annotation.of(cell, labels, stored["reason"])
