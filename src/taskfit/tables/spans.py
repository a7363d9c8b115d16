"""Spans that a labelling tool has marked in a text, as the values of fields."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from taskfit.errors import TaskfitError
from taskfit.tables.lists import structure_in
from taskfit.tables.table import Table

_START_KEYS = ("start", "start_offset")
_END_KEYS = ("end", "end_offset")
_LABEL_KEYS = ("label", "labels", "type")
_LAST_ONE_UNIT_CHARACTER = "\uffff"


class Span(NamedTuple):
    """A marked stretch of a text. `text` is None unless the tool stores it too."""

    start: int
    end: int
    label: str
    text: str | None = None


def spans_in(cell: str) -> list[Span] | None:
    """Return the spans that a cell lists, in the order of the text, or None if it lists none.

    >>> spans_in('[[0, 4, "city"]]') == spans_in('[{"start": 0, "end": 4, "labels": ["city"]}]')
    True
    """
    items = structure_in(cell)
    if isinstance(items, dict):
        items = items.get("entities")  # As in spaCy's training data.
    if not isinstance(items, list):
        return None
    spans = []
    for item in items:
        item_spans = _spans_of_item(item)
        if item_spans is None:
            return None
        spans += item_spans
    return sorted(spans, key=lambda span: (span.start, span.end))


def span_columns(table: Table) -> list[int]:
    """Return the columns that list spans."""
    columns = []
    for column in range(len(table.columns)):
        for row in table.rows:
            spans = spans_in(row[column])
            if spans:
                columns.append(column)
            if spans or (spans is None and row[column].strip()):
                break
    return columns


def span_texts(spans: Sequence[Span], text: str, place: str) -> list[str]:
    """Return the stretch of `text` that each span marks. `place` is the row's, for messages."""
    stretches = _cut_by_code_points(spans, text)
    if max(text, default="") > _LAST_ONE_UNIT_CHARACTER:
        # Tools that count in JavaScript, as doccano does, take an emoji for two characters.
        # A file does not say how it counts, so the count that cuts fewer words is taken.
        converted = _from_utf16_offsets(spans, text)
        if _count_misfits(converted, text) < _count_misfits(spans, text):
            stretches = _cut_by_code_points(converted, text)
    values = []
    for span, stretch in zip(spans, stretches, strict=True):
        value = stretch if span.text is None else span.text
        if value is None:
            raise TaskfitError(
                f"{place}: the span from {span.start} to {span.end} is not within the text, which "
                f"has {len(text):,} characters. Check --text-column, or export the file again."
            )
        values.append(value.strip())
    return values


def _spans_of_item(item: Any) -> list[Span] | None:
    text = None
    if isinstance(item, list | tuple) and len(item) == 3:
        start, end, labels = item
    elif isinstance(item, dict):
        start = _first_present(item, _START_KEYS)
        end = _first_present(item, _END_KEYS)
        labels = _first_present(item, _LABEL_KEYS)
        if isinstance(item.get("text"), str):
            text = item["text"]
    else:
        return None
    if not isinstance(labels, list):
        labels = [labels]
    if type(start) is not int or type(end) is not int:
        return None
    if not all(isinstance(label, str) for label in labels):
        return None
    return [Span(start, end, label=label, text=text) for label in labels]


def _first_present(item: dict[Any, Any], keys: Sequence[str]) -> Any:
    return next((item[key] for key in keys if item.get(key) is not None), None)


def _cut_by_code_points(spans: Sequence[Span], text: str) -> list[str | None]:
    return [text[span.start : span.end] if _is_within(span, text) else None for span in spans]


def _is_within(span: Span, text: str) -> bool:
    return 0 <= span.start < span.end <= len(text)


def _from_utf16_offsets(spans: Sequence[Span], text: str) -> list[Span]:
    positions = {0: 0}
    units = 0
    for position, character in enumerate(text, start=1):
        units += 2 if character > _LAST_ONE_UNIT_CHARACTER else 1
        positions[units] = position
    converted = []
    for span in spans:
        start = positions.get(span.start, -1)
        converted.append(span._replace(start=start, end=positions.get(span.end, -1)))
    return converted


def _count_misfits(spans: Sequence[Span], text: str) -> int:
    """Count the ends of spans that are outside the text, inside a word, or on a space."""
    misfits = 0
    for span in spans:
        if not _is_within(span, text):
            misfits += 3
            continue
        if text[span.start].isspace() or _is_inside_a_word(text, span.start):
            misfits += 1
        if text[span.end - 1].isspace() or _is_inside_a_word(text, span.end):
            misfits += 1
    return misfits


def _is_inside_a_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and text[position - 1 : position + 1].isalnum()
