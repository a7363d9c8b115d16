"""An upload's rows as they were first read. Answers go by row number, so these never change."""

from base64 import b64decode, b64encode
from dataclasses import fields
from typing import Any

import numpy as np

from taskfit.tables.table import Annotation, Table, Typed
from taskfit.text.document import Document, WordPlaces

_ARRAYS = {"spans": "<i4", "pages": "<i4", "boxes": "<f4", "page_sizes": "<f4"}


def dump_table(table: Table) -> dict[str, Any]:
    """Return the table for JSON, without what only its own format's writer needs."""
    document = {field.name: getattr(table, field.name) for field in fields(table)}
    del document["native"]
    rows = [list(map(dump_cell, row)) for row in table.rows]
    return document | {"rows": rows, "lines": list(table.lines)}


def load_table(document: dict[str, Any]) -> Table:
    """Return the table that `dump_table` was given."""
    rows = [list(map(load_cell, row)) for row in document.pop("rows")]
    return Table(**document, rows=rows)


def dump_cell(cell: str) -> Any:
    """Return a cell for JSON, with its type or with the places of its words."""
    if isinstance(cell, Document) and (layout := cell.layout) is not None:
        packed = (getattr(layout, name).astype(kind).tobytes() for name, kind in _ARRAYS.items())
        arrays = [b64encode(array).decode() for array in packed]
        return {"text": cell, "layout": arrays, "printed": layout.printed, "stored": cell.stored}
    if isinstance(cell, Annotation):
        labels = cell.labels and list(map(dump_cell, cell.labels))
        return {"text": cell, "value": cell.value, "labels": labels, "reason": cell.reason}
    return {"text": cell, "value": cell.value} if isinstance(cell, Typed) else cell


def load_cell(stored: Any) -> str:
    """Return the cell that `dump_cell` was given."""
    if isinstance(stored, str):
        return stored
    if "layout" in stored:
        arrays = map(np.frombuffer, map(b64decode, stored["layout"]), _ARRAYS.values())
        layout = WordPlaces.of(*arrays, printed=stored["printed"])
        return Document(stored["text"], layout, stored=stored["stored"])
    cell = Typed(stored["text"], stored["value"])
    if "labels" not in stored:
        return cell
    labels = stored["labels"] and list(map(load_cell, stored["labels"]))
    return Annotation.of(cell, labels, stored["reason"])
