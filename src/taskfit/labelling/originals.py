"""The files that a sheet of documents was read from, and pictures of their pages."""

from pathlib import Path

from taskfit.documents.files import is_zip, open_files
from taskfit.labelling.errors import NotFound
from taskfit.labelling.sheet import Sheet
from taskfit.tables.document_rows import TEXT_COLUMN
from taskfit.text.document import Document


def find_original(sheet: Sheet, row: int, page: int) -> tuple[Path, str]:
    """Return the upload that holds a row's document, and the document's name."""
    rows = sheet.upload.table.rows
    text = rows[row][TEXT_COLUMN] if sheet.record.holds_documents and row < len(rows) else ""
    if not isinstance(text, Document) or not 1 <= page <= len(text.page_sizes):
        raise NotFound(f"Row {row + 1} has no page {page}.")
    return sheet.path_of_batch(sheet.upload.batch_of(row)), rows[row][0]


def draw_original(path: Path, name: str, page: int) -> bytes:
    """Return the page as a JPEG."""
    from taskfit.documents.drawing import draw_upright

    with open_files(path) as files:
        (file,) = (file for file in files if file.name == name or not is_zip(path))
        return draw_upright(file.name, file.read(), page)
