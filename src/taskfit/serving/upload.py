"""A file that was uploaded to the page: reading it as `fit` does, and writing it back."""

import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, final

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.serving.errors import writing_to_disk
from taskfit.serving.schemas import SheetRecord
from taskfit.tables.columns import ColumnChoice, texts_of
from taskfit.tables.io import (
    ReadOptions,
    check_format,
    extension,
    output_extension,
    read_table,
    write_table,
)
from taskfit.tables.label_cells import is_withheld, label_in
from taskfit.tables.label_columns import cells_of_column
from taskfit.tables.labels import merge_spellings
from taskfit.tables.table import Table
from taskfit.text.names import Columns

_LABELS_OFFERED = 200
_PREVIEW_CHARACTERS = 200
_ROWS_SAMPLED = 100
_LONGEST_EXTENSION = 15
_MOST_CELLS_EVER_ACCEPTED = 50_000_000
"""A stored sheet must open, even if it is over today's limits."""


@final
class Upload:
    """An uploaded table. It never changes, so what is worked out from it is remembered."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._texts: dict[int, list[str]] = {}
        self._label_cells: dict[int, list[str]] = {}

    @classmethod
    def receive(cls, title: str, data: bytes) -> tuple[Self, SheetRecord]:
        """Read a new upload, and return it with the record of a sheet for it."""
        file_name = _choose_file_name(title)
        options = ReadOptions(max_rows=limits.SHEET_ROWS, max_cells=limits.SHEET_CELLS)
        with _temporary_path(file_name) as path:
            with writing_to_disk():
                path.write_bytes(data)
            table = _read(path, title, options)
        if not table.rows:
            raise TaskfitError(f"{title} has no rows. Choose a file with a text in each row.")
        record = SheetRecord(file=file_name, title=title, skips_header_rows=bool(table.titles))
        return cls(table), record

    @classmethod
    def reopen(cls, path: Path, record: SheetRecord) -> Self:
        """Read a stored upload, with its rows counted as they were when it got its verdicts."""
        options = ReadOptions(
            keep_header_rows=not record.skips_header_rows,
            max_rows=_MOST_CELLS_EVER_ACCEPTED,
            max_cells=_MOST_CELLS_EVER_ACCEPTED,
        )
        return cls(_read(path, record.title, options))

    def texts(self, column: int) -> list[str]:
        """Return each row's text, if `column` holds them."""
        if column not in self._texts:
            self._texts[column] = texts_of(self.table, [column])
        return self._texts[column]

    def label_cells(self, column: int) -> list[str]:
        """Return each row's label cell, if `column` holds them."""
        if column not in self._label_cells:
            try:
                self._label_cells[column] = cells_of_column(self.table, column, multi_label=False)
            except TaskfitError:  # A new setup is refused for this, but a stored one must open.
                self._label_cells[column] = self.table.column(column)
        return self._label_cells[column]

    @cached_property
    def random_order(self) -> list[int]:
        """The numbers of all rows, shuffled in the same way each time."""
        rows = len(self.table.rows)
        return random.Random(0).sample(range(rows), rows)

    @cached_property
    def column_summaries(self) -> list[dict[str, Any]]:
        """Each column's `name`, its `first` cell, and its `labels` if it could hold labels."""
        summaries = []
        for number, name in enumerate(self.table.columns):
            cells = self.table.column(number)
            first = cells[0][:_PREVIEW_CHARACTERS]
            summaries.append({"name": name, "first": first, "labels": _offer_labels(cells)})
        return summaries

    @cached_property
    def likely_text_column(self) -> int:
        """The column that `fit` would take for the texts, or else the one with the most to read."""
        try:
            return ColumnChoice(Columns(), Columns()).text(self.table)[0]
        except TaskfitError:
            characters = [0] * len(self.table.columns)
            for row in self.table.rows[:_ROWS_SAMPLED]:
                for column, cell in enumerate(row):
                    characters[column] += len(cell)
            return characters.index(max(characters))


def write_download(table: Table, stem: str, upload_name: str) -> tuple[str, bytes]:
    """Return a file's name and contents: in the upload's format if that can be, or else as CSV."""
    file_name = stem + output_extension(upload_name)
    try:
        check_format(Path(file_name), table)
    except TaskfitError:  # Such as a cell that is too long for a workbook.
        file_name = f"{stem}.csv"
    with _temporary_path(file_name) as path, writing_to_disk():
        write_table(table, path)
        return file_name, path.read_bytes()


def _choose_file_name(title: str) -> str:
    """Return a name for the stored file, with no more of the user's than a plain extension."""
    suffix = extension(Path(title))
    if title.lower().endswith(".gz"):
        suffix += ".gz"
    if suffix.replace(".", "").isalnum() and len(suffix) <= _LONGEST_EXTENSION:
        return f"upload{suffix}"
    return "upload"


@contextmanager
def _temporary_path(file_name: str) -> Iterator[Path]:
    with writing_to_disk():
        scratch = tempfile.TemporaryDirectory()
    with scratch as folder:
        yield Path(folder, file_name)


def _read(path: Path, title: str, options: ReadOptions) -> Table:
    """Read a table under the name that the user knows it by."""
    try:
        return replace(read_table(path, options), source=title)
    except TaskfitError as error:
        raise TaskfitError(str(error).replace(str(path), title)) from None


def _offer_labels(cells: list[str]) -> list[str]:
    """Return the labels in a column, or none if it has too many, or another in every row."""
    distinct = {cell for cell in cells if not is_withheld(cell)}
    if len(distinct) > _LABELS_OFFERED or len(distinct) == len(cells):
        return []
    if any(len(cell) > limits.LABEL_CHARACTERS for cell in distinct):
        return []
    labels = merge_spellings((), filter(label_in, distinct))
    return sorted(map(str, labels.values()))
