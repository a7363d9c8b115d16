"""A folder, a zip or one document as a table with a row for each document."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from taskfit.documents.files import DocumentFile, is_zip, open_files
from taskfit.documents.readers import is_document_name, read_document
from taskfit.errors import TaskfitError, brief
from taskfit.storage.source import replayed
from taskfit.tables.table import Numbered, Stream, Table

log = logging.getLogger(__name__)

COLUMNS = ("file", "text", "problem")
TEXT_COLUMN = COLUMNS.index("text")

# These hold a text on each line, unless the user says that the file is one document.
_LINE_SUFFIXES = (".txt", ".md")


def holds_documents(path: Path) -> bool:
    """Return whether an input is documents rather than a table."""
    if path.is_dir() or is_zip(path) or path.suffix.lower() == ".mbox":
        return True
    return is_document_name(path.name) and path.suffix.lower() not in _LINE_SUFFIXES


@contextmanager
def open_documents(
    path: Path,
    *,
    encoding: str | None = None,
    limit: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Iterator[Stream]:
    """Yield the rows `file`, `text`, `problem` of all the documents, or of the first `limit`.

    Each document is read once, here; `on_progress` is told how many are done, and of how many.
    The texts wait in a temporary file, which the system removes even if the process is killed.
    """
    with ExitStack() as stack:
        with open_files(path) as files:
            if not any(is_document_name(file.name) for file in files):
                raise TaskfitError(
                    f"{path} holds no PDF, picture, docx, email, html or txt file. Give documents "
                    "of those kinds or, for a table of texts, the path of the table itself."
                )
            files = files[:limit]
            rows = stack.enter_context(replayed(_read_rows(files, encoding, on_progress), batch=1))
        header = Table(str(path), list(COLUMNS), [], (), unit="document")
        yield Stream(header, len(files), rows)


def without_texts(documents: Stream) -> Stream:
    """Return what an output repeats of the documents: their names and their problems."""

    def drop_text(row: list[str]) -> list[str]:
        return row[:TEXT_COLUMN] + row[TEXT_COLUMN + 1 :]

    return documents.map_rows(drop_text).with_header(columns=drop_text(documents.header.columns))


def _read_rows(
    files: Sequence[DocumentFile],
    encoding: str | None,
    on_progress: Callable[[int, int], None] | None,
) -> Iterator[Numbered]:
    """Yield each file's row, and warn once of those with a problem."""
    problem_count = 0
    first_problem = ""
    for done, file in enumerate(files, start=1):
        content = read_document(file, encoding)
        yield done, [file.name, content, content.problem]
        if content.problem:
            problem_count += 1
            first_problem = first_problem or f"{brief(file.name)}: {content.problem}"
        if on_progress is not None:
            on_progress(done, len(files))
    if problem_count:
        log.warning(
            "Documents not read, or not in full: %d of %d; the column 'problem' says why. %s",
            problem_count,
            len(files),
            first_problem,
        )
