"""Fields to extract: their declarations, and rows that are labelled with their values."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taskfit.data.columns import ColumnChoice, Columns, column_named, texts_of
from taskfit.data.files import ReadOptions, read_table
from taskfit.data.labels import label_in
from taskfit.data.names import column_key, trimmed
from taskfit.data.subtasks import ABSENT
from taskfit.errors import TaskfitError, brief, listing

log = logging.getLogger(__name__)

Values = dict[str, str | None]
"""By field. None: the text has no such value. A field that is left out is not labelled."""


@dataclass(frozen=True)
class LabelledRows:
    texts: list[str]
    values: list[Values]
    columns: Columns


def result_columns(field: str) -> tuple[str, str]:
    return field, f"{field}_confidence"


def checked_fields(pairs: Iterable[tuple[object, object]]) -> dict[str, str]:
    """Each name with its description."""
    fields: dict[str, str] = {}
    owners: dict[str, str] = {}
    for name, description in pairs:
        if not isinstance(name, str) or not column_key(name):
            raise TaskfitError(f"A field is named {brief(name)}. Name it with a word or two.")
        if not isinstance(description, str) or not trimmed(description):
            raise TaskfitError(
                f"The field {name!r} has no description. Say what to extract, such as "
                "origin='City the trip starts from'."
            )
        for key in map(column_key, result_columns(name)):
            if key in owners:
                clash = "is given twice" if owners[key] == name else f"clashes with {owners[key]!r}"
                raise TaskfitError(f"The field {name!r} {clash}. Give each field its own name.")
            owners[key] = name
        fields[name] = trimmed(description)
    if not fields:
        raise TaskfitError("There is no field to extract. Give each a name and a description.")
    return fields


def parse_fields(flags: Iterable[str]) -> dict[str, str]:
    """`NAME=DESCRIPTION`."""
    return checked_fields((trimmed(f.partition("=")[0]), f.partition("=")[2]) for f in flags)


def values_in(cells: Mapping[str, str | None]) -> Values:
    """A blank is not labelled; None and n/a are absent."""
    spelled = {name: ABSENT if cell is None else trimmed(cell) for name, cell in cells.items()}
    texts = {name: text for name, text in spelled.items() if text}
    return {name: None if text.casefold() == ABSENT else text for name, text in texts.items()}


def read_values(
    paths: Sequence[Path], fields: Sequence[str], choice: ColumnChoice, options: ReadOptions
) -> LabelledRows:
    """The rows that have a text and at least one field labelled."""
    rows: list[tuple[str, Values]] = []
    for path in paths:
        table = read_table(path, replace(options, wanted=(*choice.names, *fields)))
        named = {name: column_named(table, name) for name in fields if table.has_header}
        columns = {name: column for name, column in named.items() if column is not None}
        if not columns:
            raise TaskfitError(
                f"{table.source} has no column named after a field ({listing(fields)}). Its "
                f"columns are {listing(table.columns, 40)}. Rename the ones that hold values."
            )
        if missing := [name for name in fields if name not in columns]:
            log.warning("%s has no column for %s.", table.source, listing(missing))
        text = choice.text(table, columns.values())
        if both := [name for name, column in columns.items() if column in text]:
            raise TaskfitError(
                f"{both[0]!r} cannot be both the text and a field. Rename the field."
            )
        found = [
            (content, values_in({name: label_in(row[column]) for name, column in columns.items()}))
            for content, row in zip(texts_of(table, text), table.rows, strict=True)
            if row != table.columns  # Files that were joined repeat their header.
        ]
        kept = [(content, values) for content, values in found if content and values]
        if skipped := len(found) - len(kept):
            log.warning(
                "%s: rows skipped for lack of a text or a value: %d.", table.source, skipped
            )
        if not rows:
            choice = replace(choice, remembered=Columns(text=tuple(table.columns[c] for c in text)))
        rows += kept
    if paths and not rows:
        raise TaskfitError(
            f"{listing(map(str, paths))} has no row with a text and a value. Fill in some values, "
            "with n/a where the text has none."
        )
    used = choice.remembered if paths else choice.given
    return LabelledRows([text for text, _ in rows], [values for _, values in rows], used)
