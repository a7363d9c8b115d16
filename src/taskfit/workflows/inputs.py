"""The rows of a table, or of a folder of documents, for commands that hold them all in memory."""

import logging
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Self

from taskfit.errors import TaskfitError
from taskfit.tables.columns import ColumnChoice, texts_of
from taskfit.tables.document_rows import TEXT_COLUMN, holds_documents, open_documents, without_texts
from taskfit.tables.io import ReadOptions, read_table
from taskfit.tables.label_cells import plain_text
from taskfit.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextRows:
    """The rows of an input that have a text, and that text.

    A table of documents only names each one, as the output of `predict` does.
    """

    table: Table
    texts: list[str]
    are_documents: bool

    @classmethod
    def read(cls, path: Path, choice: ColumnChoice, options: ReadOptions) -> Self:
        """Read a table or documents. Say how many rows have no text, and refuse if all do."""
        are_documents = holds_documents(path)
        if are_documents:
            with open_documents(path, encoding=options.encoding) as documents:
                table = without_texts(documents).collect()
                texts = [plain_text(row[TEXT_COLUMN]) for row in documents.rows()]
        else:
            table = read_table(path, replace(options, wanted=choice.names))
            texts = texts_of(table, choice.text(table))
        # Files that were joined repeat their header.
        usable = []
        for text, row in zip(texts, table.rows, strict=True):
            usable.append(bool(text) and not (table.has_header and row == table.columns))
        if not any(usable):
            raise TaskfitError(
                f"{table.source} has no row with a text. Check the file, and --text-column."
            )
        if not all(usable):
            skipped = usable.count(False)
            noun = "row" if skipped == 1 else "rows"
            log.warning("%s: skipped %s %s without a text.", table.source, f"{skipped:,}", noun)
        rows = list(compress(table.rows, usable))
        lines = list(compress(table.lines, usable))
        return cls(
            replace(table, rows=rows, lines=lines), list(compress(texts, usable)), are_documents
        )
