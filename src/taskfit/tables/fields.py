"""Rows that are labelled with the values of fields: in a column each, or as marked spans."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taskfit.errors import TaskfitError, listing
from taskfit.tables.columns import ColumnChoice, columns_named, texts_of
from taskfit.tables.example_files import read_example_file
from taskfit.tables.io import ReadOptions
from taskfit.tables.label_cells import is_withheld, listed_labels, plain_text
from taskfit.tables.lists import bare_items_in
from taskfit.tables.nested_examples import RowsByPosition, main_sheet, read_nested
from taskfit.tables.spans import span_columns, span_texts, spans_in
from taskfit.tables.table import Annotation, Table, Typed
from taskfit.text.fields import ABSENT, FieldDefinition, Values, checked_fields, list_rows
from taskfit.text.names import Columns, column_key, trimmed
from taskfit.text.predictions import ITEM_SEPARATOR

log = logging.getLogger(__name__)

_Lists = dict[str, list[str]]
"""A row's values by field, before those that have one value are cut down to it."""


@dataclass(frozen=True)
class LabelledRows:
    """What an extractor is fitted on, and the columns that the texts came from."""

    texts: list[str]
    values: list[Values]
    columns: Columns


def parse_fields(flags: Iterable[str]) -> dict[str, FieldDefinition]:
    """Return the fields by name, from flags of the form `NAME=DESCRIPTION`."""
    pairs = []
    for flag in flags:
        name, _, description = flag.partition("=")
        pairs.append((trimmed(name), description))
    return checked_fields(pairs)


def read_answers(
    paths: Sequence[Path],
    fields: Mapping[str, FieldDefinition],
    choice: ColumnChoice,
    options: ReadOptions,
) -> LabelledRows:
    """Like `read_values`, for fields of any kind."""
    many = [name for name, field in fields.items() if field.many]
    tables = {name: list(field.columns) for name, field in fields.items() if field.columns}
    names = [name for name in fields if name not in tables]
    return read_values(paths, names, choice, options, many=many, tables=tables)


def read_values(
    paths: Sequence[Path],
    fields: Sequence[str],
    choice: ColumnChoice,
    options: ReadOptions,
    *,
    many: Collection[str] = (),
    tables: Mapping[str, Sequence[str]] | None = None,
) -> LabelledRows:
    """Return the rows that have a text and at least one field labelled.

    Args:
        paths: The files, of which there may be none.
        fields: The names of the fields: of their columns, or of their spans' labels.
        choice: Where the texts are.
        options: How to read the files.
        many: The fields that get a list of values. Where the text has none, that is None too.
        tables: Further fields, each with the columns of its rows.
    """
    texts: list[str] = []
    values: list[Values] = []
    for path in paths:
        reading = main_sheet(path, options, tables or ())
        table = read_example_file(path, choice, reading, fields=[*fields, *(tables or ())])
        skip = set().union(*_field_columns(table, fields, ()).values())
        nested = {n: read_nested(table, path, n, keys, skip) for n, keys in (tables or {}).items()}
        rows = labelled_values(table, fields, choice, many=many, nested=nested)
        if not texts:
            choice = replace(choice, remembered=rows.columns)
        texts += rows.texts
        values += rows.values
    if paths and not texts:
        raise TaskfitError(
            f"There is no row with a text and a value in {', '.join(map(str, paths))}. Fill in "
            "some values, with n/a where the text has none."
        )
    return LabelledRows(texts, values, choice.remembered if paths else choice.given)


def labelled_values(
    table: Table,
    fields: Sequence[str],
    choice: ColumnChoice,
    *,
    many: Collection[str] = (),
    nested: Mapping[str, tuple[RowsByPosition, list[int]]] | None = None,
) -> LabelledRows:
    """Like `read_values`, for one table. `nested` has what `read_nested` gave for each field."""
    nested = nested or {}
    with_rows = {name: rows for name, (rows, _) in nested.items() if rows}
    with_spans = span_columns(table)
    field_columns = _field_columns(table, fields, skip=with_spans)
    if not (field_columns or with_spans or with_rows):
        raise TaskfitError(
            f"{table.source} has no column named after a field ({listing([*fields, *nested])}). "
            f"Its columns are {listing(table.columns, 40)}. Rename the ones that hold values."
        )
    taken = set(with_spans).union(*field_columns.values(), *(held for _, held in nested.values()))
    text_columns = choice.text(table, taken)
    for name, columns in field_columns.items():
        if not set(columns).isdisjoint(text_columns):
            raise TaskfitError(f"{name!r} cannot be both the text and a field. Rename the field.")
    texts = texts_of(table, text_columns)

    others = [name for name in fields if name not in field_columns]
    lists: list[_Lists] = [{} for _ in texts]
    if others and with_spans:
        lists = _values_of_spans(table, with_spans, text_column=text_columns[0], fields=others)
    for row, text, row_lists in zip(table.rows, texts, lists, strict=True):
        for name, columns in field_columns.items():
            cells = [row[column] for column in columns]
            cell_values = values_in_cells(cells, text, has_many=name in many)
            if cell_values is not None:
                row_lists[name] = cell_values
    labelled_fields = set(field_columns).union(*lists, with_rows)
    missing = [name for name in [*fields, *nested] if name not in labelled_fields]
    if missing:
        log.warning("%s has no column for %s.", table.source, listing(missing))

    values = _cut_down(table.source, lists, many)
    repeats = set()
    for name, rows in with_rows.items():
        is_flat = bool(nested[name][1]) and not columns_named(table, name)
        firsts: dict[str, int] = {}
        for number, own in rows.items():
            # A flat sheet repeats a text for each of its rows. The first takes them all.
            first = firsts.setdefault(texts[number], number) if is_flat else number
            values[first][name] = [*list_rows(values[first].get(name)), *(own or ())] or None
            if first != number:
                repeats.add(number)
                values[first] = values[number] | values[first]
                values[number] = values[first]
    usable = _usable_rows(table, texts, values, with_spans=with_spans)
    usable = [number for number in usable if number not in repeats]
    return LabelledRows(
        texts=[texts[number] for number in usable],
        values=[values[number] for number in usable],
        columns=Columns(text=tuple(table.columns[column] for column in text_columns)),
    )


def _field_columns(
    table: Table, fields: Sequence[str], skip: Collection[int]
) -> dict[str, list[int]]:
    if not table.has_header:
        return {}
    field_columns = {}
    for name in fields:
        columns = [column for column in columns_named(table, name) if column not in skip]
        if columns:
            field_columns[name] = columns
    return field_columns


def values_in_cells(cells: Sequence[str], text: str, *, has_many: bool) -> list[str] | None:
    """Return a field's values: none for n/a or an empty list, and None if it is not labelled."""
    values = []
    is_labelled = False
    for cell in cells:
        if is_withheld(cell) or not trimmed(plain_text(cell)):
            continue
        is_labelled = True
        for item in _split_values(cell, text, has_many=has_many):
            value = trimmed(plain_text(trimmed(item)))
            if value and value.casefold() != ABSENT:
                values.append(value)
    return values if is_labelled else None


def _split_values(cell: str, text: str, *, has_many: bool) -> list[str]:
    value = plain_text(cell)
    # Brackets that the text has too, as in the citation [12], are part of the value.
    if isinstance(cell, Typed) or value not in text:
        items = listed_labels(cell)
        if items is None and (has_many or value.startswith("[")):
            items = _bare_values(value, text, has_many=has_many)
        if items is not None:
            return items
    return value.split(ITEM_SEPARATOR) if has_many else [value]


def _bare_values(value: str, text: str, *, has_many: bool) -> list[str] | None:
    items = bare_items_in(value)
    inside = value[1:-1]
    if items is not None and inside in text and not (has_many and ", " in inside):
        return [inside]  # Its commas are its own, as in [1,250].
    return items


def _values_of_spans(
    table: Table, columns: Sequence[int], *, text_column: int, fields: Sequence[str]
) -> list[_Lists]:
    """Return each row's values. A field that is marked anywhere is absent where it is not."""
    names = {column_key(name): name for name in fields}
    marked_rows: dict[int, _Lists] = {}
    span_labels: dict[str, str] = {}
    for number, row in enumerate(table.rows):
        for column in columns:
            spans = None if is_withheld(row[column]) else spans_in(row[column])
            if spans is None:
                continue
            marked = marked_rows.setdefault(number, defaultdict(list))
            place = f"{table.source}, {table.place(number)}"
            for span, value in zip(spans, span_texts(spans, row[text_column], place), strict=True):
                key = column_key(span.label)
                span_labels.setdefault(key, span.label)
                if key in names and value:
                    marked[names[key]].append(value)
    _report_unused_labels(table.source, span_labels, names)
    without_spans = sum(1 for marked in marked_rows.values() if not marked)
    if without_spans:
        log.warning(
            "%s: rows in which no value is marked: %d. They count as texts that have none, so "
            "remove any that were not looked at.",
            table.source,
            without_spans,
        )
    marked_fields = [name for key, name in names.items() if key in span_labels]
    lists: list[_Lists] = [{} for _ in table.rows]
    for number, marked in marked_rows.items():
        lists[number] = {name: marked[name] for name in marked_fields}
    return lists


def _report_unused_labels(
    source: str, span_labels: Mapping[str, str], names: Mapping[str, str]
) -> None:
    """Both mappings are by `column_key`."""
    unused = [label for key, label in span_labels.items() if key not in names]
    if unused and len(unused) == len(span_labels):
        log.warning(
            "%s marks spans as %s, and none as %s. Name each field as its spans are labelled.",
            source,
            listing(unused),
            listing(names.values()),
        )
    elif unused:
        log.warning("%s: the spans marked %s are left out.", source, listing(unused))


def _usable_rows(
    table: Table, texts: Sequence[str], values: Sequence[Values], *, with_spans: Sequence[int]
) -> list[int]:
    """Return the numbers of the rows that have a text and a value, and log how many do not."""
    usable = []
    skipped: Counter[str] = Counter()
    for number, row in enumerate(table.rows):
        if row == table.columns:  # Files that were joined repeat their header.
            continue
        if texts[number] and values[number]:
            usable.append(number)
            continue
        reason = "for lack of a text or a value"
        for column in with_spans:
            cell = row[column]
            if isinstance(cell, Annotation):
                reason = cell.reason
        skipped[reason] += 1
    for reason, count in skipped.items():
        log.warning("%s: rows skipped %s: %d.", table.source, reason, count)
    return usable


def _cut_down(source: str, rows: Sequence[_Lists], many: Collection[str]) -> list[Values]:
    """Return each field's list if it has many values, and otherwise its first."""
    results = []
    with_several: Counter[str] = Counter()
    for lists in rows:
        values: Values = {}
        for name, items in lists.items():
            if not items:
                values[name] = None
            elif name in many:
                values[name] = items
            else:
                values[name] = items[0]
                if len(set(items)) > 1:
                    with_several[name] += 1
        results.append(values)
    for name, count in with_several.items():
        log.warning(
            "%s: rows with several values of %r: %d. The first is used. To keep them all, give "
            'the field "many": true in a --fields file.',
            source,
            name,
            count,
        )
    return results
