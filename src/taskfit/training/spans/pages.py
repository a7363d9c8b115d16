"""Reading sets of pages: words with boxes, the values of fields, and the rows of tables."""

import gzip
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from taskfit.model.heads.tagging.tokens import Span
from taskfit.model.rows.lines import read_lines
from taskfit.model.rows.placing import column_spans, place_rows
from taskfit.text.fields import ColumnDefinition, TableRow
from taskfit.text.reading_order import Page, lay_out
from taskfit.training.jsonl import Native
from taskfit.training.spans.sets import SpanField, SpanRow, SpanSet, word_field
from taskfit.values.spelling import find_value

_MOST_SHARED_NAMES = 40
"""In a set with more, the names are each document's own, and one that it lacks is not labelled."""
_MOST_MENTIONS = 4
_SHORTEST_REPEAT = 4
"""A shorter value that stands in several places is mostly something else there."""
_PRINTED_KEY = re.compile(r'The .* (headed|label) ".*"\.')
_ANY_TEXT = ColumnDefinition(description="A cell")


class _Names(Native):
    """A name has a description, or several. `closed`: every document is labelled for all."""

    fields: dict[str, str | list[str]]
    records: dict[str, dict[str, str | list[str]]]
    closed: bool = False


class _Pages(Native):
    pages: list[Page]
    fields: dict[str, list[str]]
    records: dict[str, list[TableRow]]


def read_page_set(data: Path, name: str) -> SpanSet:
    """Read `NAME.jsonl.gz` and `NAME.fields.json`. A column's key is `TABLE/COLUMN`."""
    names = _Names.model_validate_json((data / f"{name}.fields.json").read_bytes())
    fields = {key: _describe(key, given, "") for key, given in names.fields.items()}
    for table, columns in names.records.items():
        fields |= {f"{table}/{key}": _describe(key, given, table) for key, given in columns.items()}
    is_closed = names.closed or (len(fields) <= _MOST_SHARED_NAMES and len(names.records) < 2)
    with gzip.open(data / f"{name}.jsonl.gz") as file:
        rows = [_mark(_Pages.model_validate_json(line)) for line in file]
    for row in rows if is_closed else ():
        # A name that the document has as a column is not absent as a field, nor the reverse.
        present = {key.rpartition("/")[2] for key in row.spans | row.doubtful}
        row.spans |= {key: [] for key in fields if key.rpartition("/")[2] not in present}
    return SpanSet(name, fields, [row for row in rows if any(row.spans.values())])


def _describe(key: str, given: str | list[str], table: str) -> SpanField:
    name = key.replace("_", " ")
    descriptions = [given] if isinstance(given, str) else given
    if _PRINTED_KEY.fullmatch(descriptions[0]):
        descriptions = [f"The {name}.", f"The {name} of each row." if table else name]
    wordings = word_field(name, descriptions[:1])
    for other in descriptions[1:]:
        # In lower case it is another name, and else another description.
        wordings += word_field(other, descriptions[:1]) if other.islower() else ()
        wordings += word_field(name, [other])
    return SpanField(wordings, many=bool(table), table=table)


def _mark(given: _Pages) -> SpanRow:
    row = SpanRow(lay_out(given.pages))
    lines = read_lines(row.text) if given.records else []
    for table, records in given.records.items():
        rows = [{f"{table}/{key}": cell for key, cell in each.items() if cell} for each in records]
        columns = {key: _ANY_TEXT for each in rows for key in each}
        placed = place_rows(lines, columns, rows)
        row.tables[table] = records
        for key in columns:
            is_found = sum(key in each for each in placed) >= 0.8 * sum(key in r for r in rows)
            (row.spans if is_found else row.doubtful)[key] = column_spans(row.text, placed, key)
    cells = [span for spans in row.spans.values() for span in spans]
    for key, values in given.fields.items():
        _mark_field(row, key, values, cells)
    return row


def _mark_field(row: SpanRow, key: str, values: Sequence[str], cells: Sequence[Span]) -> None:
    mentions: Mapping[str, list[Span]] = {value: find_value(row.text, value) for value in values}
    sure: list[Span] = []
    for value, spans in mentions.items():
        free = [(a, b) for a, b in spans if not any(a < end and start < b for start, end in cells)]
        free = free or spans
        if len(free) == 1 or (len(free) <= _MOST_MENTIONS and len(value) >= _SHORTEST_REPEAT):
            sure += free
    row.doubtful[key] = [span for spans in mentions.values() for span in spans if span not in sure]
    if sure or not values:
        row.spans[key] = sure
