"""Opening a file of examples, whose rows hold their texts or name the documents that do."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from taskfit.errors import TaskfitError
from taskfit.tables.columns import ColumnChoice, columns_named
from taskfit.tables.document_examples import add_document_texts
from taskfit.tables.guesses import without_guesses
from taskfit.tables.io import ReadOptions, read_table
from taskfit.tables.table import Table


def read_example_file(
    path: Path, choice: ColumnChoice, options: ReadOptions, *, fields: Sequence[str] = ()
) -> Table:
    """Return the table, with the texts of any documents that it names in a last column.

    This opens files that the table names, so it is not for one that was sent to a server.
    """
    if choice.given.text and options.documents_in is not None:
        raise TaskfitError(
            "--text-column and --documents-in both say where the texts are. Leave one out."
        )
    table = without_guesses(read_table(path, replace(options, wanted=(*choice.names, *fields))))
    if not table.rows and not table.has_header:
        raise TaskfitError(f"{table.source} is empty. Give a file with a header and rows.")
    has_remembered_text = any(columns_named(table, name) for name in choice.remembered.text)
    if choice.given.text or (has_remembered_text and options.documents_in is None):
        return table
    with_texts = add_document_texts(
        table, path, folder=options.documents_in, encoding=options.encoding, output=options.output
    )
    if with_texts is table:
        return table
    return replace(with_texts, text_hint=len(table.columns))
