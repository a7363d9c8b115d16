"""A file that was uploaded to the page, read as `fit` reads it."""

import datetime
import random
import tempfile
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple, final

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.labelling.errors import writing_to_disk
from taskfit.labelling.stored_rows import dump_table
from taskfit.labelling.workspace import ROWS, SHEET, Workspace
from taskfit.model.archive import holds_tasks
from taskfit.schema import Record
from taskfit.tables.columns import ColumnChoice, texts_of
from taskfit.tables.document_rows import TEXT_COLUMN, holds_documents, open_documents
from taskfit.tables.examples import holds_label
from taskfit.tables.io import ReadOptions, extension, list_sheets, read_table
from taskfit.tables.label_cells import (
    find_separator,
    is_withheld,
    label_in,
    listed_labels,
    split_cell,
)
from taskfit.tables.label_columns import cells_of_column, cells_of_indicators, indicator_columns
from taskfit.tables.labels import merge_spellings
from taskfit.tables.table import Table
from taskfit.text.names import Columns, natural_order

_LABELS_OFFERED = 200
_PREVIEW_CHARACTERS = 200
_ROWS_SAMPLED = 100
_SAMPLED_CHARACTERS = 1_000
_LONGEST_EXTENSION = 15
_PAGE_CONTROLS = {
    "--encoding": "the list 'Text encoding'",
    "--sheet": "the list of worksheets",
}


class SheetRecord(Record):
    """A sheet's `sheet.json`.

    Attributes:
        file: The name of the upload, beside this record.
        title: The name that the user gave that file.
        uploaded: When, in ISO 8601.
        holds_documents: Whether the rows are documents. Up to version 2, `file` is then only the
            table of their texts.
    """

    file: str
    title: str
    uploaded: str
    rows: int
    holds_documents: bool = False


class ColumnSummary(Record):
    """A column's `first` cell, and its `labels` if it could hold labels."""

    name: str
    first: str
    labels: list[str]


class OfferedLabels(Record):
    """A column's labels, and whether its rows have `many`."""

    labels: list[str]
    many: bool


class WorksheetNeeded(TaskfitError):
    """A workbook has several sheets, and the user has not chosen one."""

    def __init__(self, title: str, worksheets: list[str]) -> None:
        super().__init__(f"{title} has several worksheets. Choose one.")
        self.worksheets = worksheets


class TaskUploaded(TaskfitError):
    """The file is a zip of saved tasks, where rows were expected."""

    def __init__(self, title: str) -> None:
        super().__init__(f"{title} holds a task. Now bring the file that it is to answer.")
        self.is_task = True


class HowToRead(Record):
    """`header`: whether the first row names the columns. `as_document`: for a .txt file."""

    worksheet: str | None = None
    encoding: str | None = None
    header: bool = True
    as_document: bool = False


class Received(NamedTuple):
    """A file that has been read, with the record of its sheet or batch, and its bytes."""

    table: Table
    record: SheetRecord
    data: bytes


@final
class Upload:
    """An uploaded table with any further batches. What is worked out from it is remembered."""

    def __init__(self, table: Table, batches: Sequence[Table] = ()) -> None:
        parts = [table, *batches]
        rows = [row for part in parts for row in part.rows]
        lines = [line for part in parts for line in part.lines]
        self.table = replace(table, rows=rows, lines=lines) if batches else table
        self._ends = list(accumulate(len(part.rows) for part in parts))
        self._texts: dict[tuple[int, ...], list[str]] = {}
        self._label_cells: dict[tuple[int, bool], list[str]] = {}

    def batch_of(self, row: int) -> int:
        """Return the number of a row's batch. The first file is 0."""
        return bisect_right(self._ends, row)

    def texts(self, columns: Sequence[int]) -> list[str]:
        """Return each row's text, if `columns` hold them."""
        key = tuple(columns)
        if key not in self._texts:
            self._texts[key] = texts_of(self.table, columns)
        return self._texts[key]

    def check_columns(self, columns: Iterable[int]) -> None:
        """Refuse the number of a column that the file does not have."""
        column_count = len(self.table.columns)
        if any(column >= column_count for column in columns):
            raise TaskfitError(f"The file has {column_count} columns. Count them from 0.")

    def check_answer_column(self, column: int | None) -> None:
        """Like `check_columns`. The number after the last stands for the `indicators` together."""
        if column is not None and not (column == len(self.table.columns) and self.indicators):
            self.check_columns([column])

    def offer_labels(self, column: int) -> OfferedLabels:
        """Return the labels that a column holds."""
        if column < len(self.table.columns):
            try:
                cells_of_column(self.table, column, multi_label=True)
            except TaskfitError:  # It holds spans or vectors, which are no labels.
                return OfferedLabels(labels=[], many=False)
        whole = self.read_labels(column, many=False, names=[])
        split = self.read_labels(column, many=True, names=[])
        whole_labels = _list_labels(whole.values())
        split_labels = _list_labels(split.values())
        has_lists = any(len(listed_labels(cell) or ()) > 1 for (cell,) in whole.values())
        # Commas within labels make more of them, and commas between labels fewer.
        has_several = any(len(cells) > 1 for cells in split.values())
        many = has_several and (has_lists or len(split_labels) < len(whole_labels))
        labels = split_labels if many else whole_labels
        return OfferedLabels(labels=labels if len(labels) <= limits.CLASSES else [], many=many)

    def read_labels(self, column: int, *, many: bool, names: list[str]) -> dict[int, list[str]]:
        """Return, by row, the labels as the column spells them. `names` are never split."""
        if (column, many) not in self._label_cells:
            self._label_cells[column, many] = self._read_label_cells(column, many)
        cells = self._label_cells[column, many]
        separator = find_separator(cells, names) if many else ""
        labels = {}
        for row, cell in enumerate(cells):
            if self.table.rows[row] == self.table.columns:  # Joined files repeat their header.
                continue
            if holds_label(cell, multi_label=many):
                labels[row] = split_cell(cell, separator, names) if many else [cell]
        return labels

    def sample_texts(self, columns: Sequence[int], characters: int) -> list[str]:
        """Return the starts of random rows' texts, up to about so many characters in all."""
        return sample_starts(self.texts(columns), self.random_order, characters)

    @cached_property
    def random_order(self) -> list[int]:
        """The numbers of all rows, shuffled in the same way each time.

        A further batch is spread evenly among the rows before it, which keep their order.
        """
        places: dict[int, float] = {}
        for batch, (start, end) in enumerate(pairwise([0, *self._ends])):
            rng = random.Random(batch)
            rows, offset = rng.sample(range(start, end), end - start), rng.random()
            places |= {row: (rank + offset) / len(rows) for rank, row in enumerate(rows)}
        return sorted(places, key=places.__getitem__)

    @cached_property
    def indicators(self) -> list[int]:
        """The 0/1 columns, each of which `fit` reads as a label if the file has no other."""
        return indicator_columns(self.table)

    @cached_property
    def column_summaries(self) -> list[ColumnSummary]:
        summaries = []
        for number, name in enumerate(self.table.columns):
            cells = self.table.column(number)
            first = cells[0][:_PREVIEW_CHARACTERS]
            summaries.append(ColumnSummary(name=name, first=first, labels=_offer_labels(cells)))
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

    @cached_property
    def likely_label_column(self) -> int | None:
        """The column that `fit` would take for the labels, if there is one."""
        try:
            column = ColumnChoice(Columns(), Columns()).find_label(self.table)
        except TaskfitError:
            return None
        if column is None and self.indicators:
            return len(self.table.columns)
        return None if column == self.likely_text_column else column

    def _read_label_cells(self, column: int, many: bool) -> list[str]:
        if column == len(self.table.columns):
            return cells_of_indicators(self.table, self.indicators, multi_label=True)
        try:
            return cells_of_column(self.table, column, multi_label=many)
        except TaskfitError:  # Such cells match no label, and the user is shown them.
            return self.table.column(column)


def sample_starts(texts: Sequence[str], rows: Iterable[int], characters: int) -> list[str]:
    """Return the starts of the rows' texts, up to about so many characters in all."""
    sample = []
    for row in rows:
        if characters <= 0:
            break
        if texts[row]:
            sample.append(texts[row][:_SAMPLED_CHARACTERS])
            characters -= len(sample[-1])
    return sample


def receive_upload(
    title: str,
    data: bytes,
    how: HowToRead | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Received:
    """Read a new upload. `on_progress` is told how many documents are done, and of how many."""
    how = how or HowToRead()
    is_documents = how.as_document or holds_documents(Path(_choose_file_name(title)))
    with temporary_path(_choose_file_name(title)) as path, _in_the_pages_words(path, title):
        with writing_to_disk():
            path.write_bytes(data)
        if is_documents:
            table = _read_documents(path, title, how.encoding, on_progress)
        else:
            table = _read_rows(path, title, how)
    if not table.rows:
        raise TaskfitError(f"{title} has no rows. Choose a file with a text in each row.")
    record = SheetRecord(
        file=path.name,
        title=title,
        uploaded=datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        rows=len(table.rows),
        holds_documents=is_documents,
    )
    return Received(replace(table, source=title), record, data)


def store_rows(workspace: Workspace, name: str, record: SheetRecord, table: Table) -> None:
    """Store a sheet's rows, and then the record that makes them count."""
    workspace.write(name, ROWS, dump_table(table))
    workspace.write(name, SHEET, record.model_dump())


@contextmanager
def temporary_path(file_name: str) -> Iterator[Path]:
    """Yield a path in a folder that is removed afterwards."""
    with writing_to_disk():
        scratch = tempfile.TemporaryDirectory()
    with scratch as folder:
        yield Path(folder, file_name)


def _read_rows(path: Path, title: str, how: HowToRead) -> Table:
    if how.worksheet is None and len(worksheets := list_sheets(path)) > 1:
        raise WorksheetNeeded(title, worksheets)
    options = ReadOptions(
        how.worksheet, how.encoding, max_rows=limits.SHEET_ROWS, max_cells=limits.SHEET_CELLS
    )
    table = read_table(path, options)
    if how.header or not table.has_header:
        return table
    names = [f"Column {number}" for number in range(1, len(table.columns) + 1)]
    rows, lines = [table.columns, *table.rows], [table.header_line, *table.lines]
    return replace(table, columns=names, rows=rows, lines=lines, has_header=False)


def _read_documents(
    path: Path, title: str, encoding: str | None, on_progress: Callable[[int, int], None] | None
) -> Table:
    if holds_tasks(path):
        raise TaskUploaded(title)
    with open_documents(path, encoding=encoding, on_progress=on_progress) as documents:
        table = documents.collect()
    if not any(table.column(TEXT_COLUMN)):
        raise TaskfitError(f"No document could be read. {table.rows[0][-1]}")
    if path.suffix != ".zip":
        for row in table.rows:
            row[0] = row[0].replace(path.name, title, 1)
    return table


def _choose_file_name(title: str) -> str:
    """Return a name for the stored file, with no more of the user's than a plain extension."""
    suffix = extension(Path(title))
    if title.lower().endswith(".gz"):
        suffix += ".gz"
    if suffix.replace(".", "").isalnum() and len(suffix) <= _LONGEST_EXTENSION:
        return f"upload{suffix}"
    return "upload"


@contextmanager
def _in_the_pages_words(path: Path, title: str) -> Iterator[None]:
    """Make a reader's message name the user's file, and the page's controls in place of flags."""
    try:
        yield
    except TaskfitError as error:
        message = str(error)
        for flag, control in _PAGE_CONTROLS.items():
            message = message.replace(flag, control)
        error.args = (message.replace(str(path), title),)
        raise


def _offer_labels(cells: list[str]) -> list[str]:
    """Return the labels in a column, or none if it has too many, or another in every row."""
    counts = Counter(cell for cell in cells if not is_withheld(cell))
    if len(counts) > _LABELS_OFFERED or len(counts) == len(cells):
        return []
    if any(len(cell) > limits.LABEL_CHARACTERS for cell in counts):
        return []
    return _list_labels([counts.elements()])


def _list_labels(rows: Iterable[Iterable[str]]) -> list[str]:
    """Return each label of the rows' cells as `fit` would spell it, in natural order."""
    counts: Counter[str] = Counter()
    for cells in rows:
        counts.update(cells)
    spellings = [cell for cell, _ in counts.most_common() if label_in(cell)]
    return sorted(map(str, merge_spellings([], spellings).values()), key=natural_order)
