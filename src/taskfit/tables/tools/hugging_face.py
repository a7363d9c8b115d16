"""Parquet from Hugging Face `datasets`, whose metadata names the codes in `ClassLabel` columns."""

import json
from collections.abc import Sequence
from typing import Any

from taskfit.tables.table import Annotation, Stream, Typed, cell_of

_NOT_LABELLED = -1


def read_class_labels(table: Stream, sample: Sequence[list[str]]) -> Stream | None:
    """Give each code its name as its label. The code -1 is not labelled."""
    features = _features(table.header.native)
    names_by_column = {}
    for column, name in enumerate(table.header.columns):
        class_names = _class_names(features.get(name))
        if class_names is not None:
            names_by_column[column] = class_names
    if not names_by_column:
        return None

    def name_codes(row: list[str]) -> list[str]:
        row = list(row)
        for column, class_names in names_by_column.items():
            row[column] = _named(row[column], class_names)
        return row

    return table.map_rows(name_codes)


def _features(schema: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        return {}


def _class_names(feature: Any) -> list[str] | None:
    """Return the names of a `ClassLabel`, or of a list of them."""
    if isinstance(feature, list) and len(feature) == 1:
        feature = feature[0]
    if isinstance(feature, dict) and "feature" in feature:
        feature = feature["feature"]
    if not isinstance(feature, dict) or feature.get("_type") != "ClassLabel":
        return None
    names = feature.get("names")
    return list(map(str, names)) if isinstance(names, list) else []


def _named(cell: str, class_names: Sequence[str]) -> str:
    code = cell.value if isinstance(cell, Typed) else None
    if code in (_NOT_LABELLED, [_NOT_LABELLED]):
        return Annotation.of(cell, None)
    if isinstance(code, list) and all(isinstance(item, int) for item in code):
        return Annotation.of(cell, [_named(cell_of(item), class_names) for item in code])
    if isinstance(code, int) and 0 <= code < len(class_names) and class_names[code] != cell:
        return Annotation.of(cell, [class_names[code]])
    return cell
