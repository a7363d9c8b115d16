"""Prodigy, doccano and spaCy."""

from collections.abc import Sequence

from taskfit.tables.formats.json import cell_of_json
from taskfit.tables.lists import items_in, structure_in
from taskfit.tables.table import Annotation, Stream
from taskfit.text.names import LABEL_NAMES, column_key

_PRODIGY_KEYS = frozenset(["_input_hash", "_task_hash", "_view_id"])
_PRODIGY_ANSWERS = frozenset(["accept", "reject", "ignore"])
_PRODIGY_ANNOTATIONS = ("accept", "label", "spans")
_NOT_ACCEPTED = "that Prodigy marks as rejected or ignored"


def read_prodigy(table: Stream, sample: Sequence[list[str]]) -> Stream | None:
    """Withhold the labels and spans of rows whose `answer` is not "accept".

    Where options were offered, the chosen ones are under `accept`.
    """
    names = table.header.columns
    annotations = [names.index(name) for name in _PRODIGY_ANNOTATIONS if name in names]
    if "answer" not in names or not annotations:
        return None
    answer = names.index("answer")
    answers = {row[answer] for row in sample} - {""}
    if _PRODIGY_KEYS.isdisjoint(names) and not (answers and answers <= _PRODIGY_ANSWERS):
        return None
    spans = names.index("spans") if "spans" in names else None

    def withhold(row: list[str]) -> list[str]:
        row = list(row)
        if row[answer] in ("reject", "ignore"):
            for column in annotations:
                if row[column]:
                    row[column] = Annotation.of(row[column], None, _NOT_ACCEPTED)
        elif row[answer] == "accept" and spans is not None and not row[spans]:
            row[spans] = cell_of_json([])  # The key is left out if there are none.
        return row

    label = names.index("accept") if "accept" in names else None
    return table.map_rows(withhold).with_header(label_hint=label)


def read_doccano(table: Stream, sample: Sequence[list[str]]) -> Stream | None:
    """Take an empty list of labels for a text that is not labelled: doccano exports those too.

    Its older versions have the text under `data`.
    """
    names = table.header.columns
    is_older = names[:2] == ["id", "data"]
    if "label" not in names or not (is_older or {"id", "text", "Comments"}.issubset(names)):
        return None
    label = names.index("label")
    text = names.index("text" if "text" in names else "data")
    table = table.with_header(text_hint=text)
    if any(structure_in(row[label]) and items_in(row[label]) is None for row in sample):
        return table  # It holds spans, and a text may well have none.

    def withhold(row: list[str]) -> list[str]:
        if items_in(row[label]) == []:
            row = list(row)
            row[label] = Annotation.of(row[label], None)
        return row

    return table.map_rows(withhold)


def read_spacy(table: Stream, sample: Sequence[list[str]]) -> Stream | None:
    """Take the labels from `cats`, which maps each to 1 or 0, unless another column has them."""
    names = table.header.columns
    if "cats" not in names or not LABEL_NAMES[0].isdisjoint(map(column_key, names)):
        return None
    cats = names.index("cats")
    if not any(structure_in(row[cats]) for row in sample):
        return None

    def withhold(row: list[str]) -> list[str]:
        if structure_in(row[cats]) == {}:
            row = list(row)
            row[cats] = Annotation.of(row[cats], None)
        return row

    return table.map_rows(withhold).with_header(label_hint=cats)
