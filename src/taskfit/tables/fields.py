"""Fields to extract: their declarations, and rows that are labelled with their values."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taskfit.errors import TaskfitError, listing
from taskfit.tables.columns import ColumnChoice, column_named, texts_of
from taskfit.tables.io import ReadOptions, read_table
from taskfit.tables.labels import label_in
from taskfit.text.fields import Values, checked_fields, values_in
from taskfit.text.names import Columns, trimmed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledRows:
    texts: list[str]
    values: list[Values]
    columns: Columns


def parse_fields(flags: Iterable[str]) -> dict[str, str]:
    """`NAME=DESCRIPTION`."""
    return checked_fields((trimmed(f.partition("=")[0]), f.partition("=")[2]) for f in flags)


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
