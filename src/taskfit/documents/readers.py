"""The one table of document formats, and reading a file of any of them."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from taskfit.documents.content import check_length, check_markup_size, decode_text, tidy_text
from taskfit.documents.files import DocumentFile, open_files
from taskfit.documents.html import strip_markup
from taskfit.documents.unread import refusal
from taskfit.errors import TaskfitError
from taskfit.extras import require
from taskfit.text.document import Document

PICTURES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif")

_MOST_BYTES_A_CHARACTER = 4
_TABLE_ROW = re.compile(r"^\|(.*)\| *$\n?", re.MULTILINE)
_CELL_BAR = re.compile(r"(?<!\\)\|")
_MAIL = (".eml", ".msg")
_DEEPEST_MAIL = 5
_NO_TEXT = "The file has no text."
_META_CHARSET = re.compile(rb"""<meta[^>]{0,200}?charset\s*=\s*["']?([\w-]+)""", re.I)

Reader = Callable[[str, bytes, str | None], str]
"""Takes a file's name, its bytes and the encoding that the user named, if any."""


def read_documents(path: str | os.PathLike[str], *, encoding: str | None = None) -> list[Document]:
    """Read a folder with its subfolders, a zip, a mailbox or one file.

    Args:
        path: Where the documents are.
        encoding: That of text and HTML files, in place of the detected one.

    Returns:
        A `Document` for each file, in the order of their names. It goes wherever a text does. One
        that cannot be read has no text, and a `problem` that says why.
    """
    with open_files(Path(path)) as files:
        return [read_document(file, encoding) for file in files]


def read_document(file: DocumentFile, encoding: str | None = None, depth: int = 0) -> Document:
    """Return a file's text. `depth` counts the emails that it is enclosed in."""
    try:
        document = _read(file, encoding, depth)
    except TaskfitError as error:
        document = Document(problem=str(error))
    document.name = file.name
    if not document:
        document.problem = document.problem or _NO_TEXT
    return document


def is_document_name(name: str) -> bool:
    """Return whether a file of this name is in a format that is read."""
    return suffix_of(name) in (*_READERS, *_MAIL)


def suffix_of(name: str) -> str:
    """Return the ending that names a file's format."""
    return PurePosixPath(name).suffix.lower()


def _read(file: DocumentFile, encoding: str | None, depth: int) -> Document:
    if file.problem or not is_document_name(file.name):
        raise TaskfitError(file.problem or refusal(suffix_of(file.name)))
    data = file.read()
    if not data:
        raise TaskfitError("The file is empty.")
    reader = _READERS.get(suffix_of(file.name), partial(_read_mail, depth=depth))
    text = reader(file.name, data, encoding)
    check_length(len(text))
    return text if isinstance(text, Document) else Document(tidy_text(text))


# The formats' libraries are slow to import, so each is loaded only when needed.
def _read_pdf(name: str, data: bytes, encoding: str | None) -> str:
    from taskfit.documents.pdf import read_pdf

    return read_pdf(data)


def _read_picture(name: str, data: bytes, encoding: str | None) -> str:
    require("ocr", "Reading a scan or a photo")
    from taskfit.documents.pictures import read_pictures

    return read_pictures(data)


def _read_word(name: str, data: bytes, encoding: str | None) -> str:
    from taskfit.documents.word import read_word

    def read_part(name: str, part: bytes) -> Document:
        problem = "A Word file inside another is not read." if suffix_of(name) == ".docx" else ""
        return read_document(DocumentFile(name, lambda: part, problem))

    return read_word(data, read_part)


def _read_mail(name: str, data: bytes, encoding: str | None, depth: int) -> str:
    def read_attachment(file_name: str, payload: bytes) -> Document:
        attached = read_document(DocumentFile(file_name, lambda: payload), encoding, depth + 1)
        # A photo of a broken lamp has lost nothing.
        return Document() if attached.problem == _NO_TEXT else attached

    if depth >= _DEEPEST_MAIL:
        raise TaskfitError(f"It is enclosed in {depth} emails, the limit. Save it by itself.")
    if suffix_of(name) == ".msg":
        from taskfit.documents.outlook import read_outlook

        return read_outlook(data, read_attachment)
    from taskfit.documents.mail import read_mail

    return read_mail(name, data, encoding=encoding, read_attachment=read_attachment)


def _read_html(name: str, data: bytes, encoding: str | None) -> str:
    check_markup_size(len(data))
    declared = _META_CHARSET.search(data[:2048])
    return strip_markup(decode_text(name, data, encoding, label=declared and declared[1].decode()))


def _read_plain(name: str, data: bytes, encoding: str | None) -> str:
    check_length(len(data) // _MOST_BYTES_A_CHARACTER)  # Before the slow search for its encoding.
    return decode_text(name, data, encoding)


def _read_markdown(name: str, data: bytes, encoding: str | None) -> str:
    """Return the text with its tables' cells between tabs, as those of other formats are."""

    def read_row(row: re.Match[str]) -> str:
        is_rule = "-" in row[1] and not row[1].strip("|-: \t")
        return "" if is_rule else "\t".join(map(str.strip, _CELL_BAR.split(row[1]))) + "\n"

    return _TABLE_ROW.sub(read_row, tidy_text(_read_plain(name, data, encoding)))


_READERS: dict[str, Reader] = {
    ".pdf": _read_pdf,
    ".docx": _read_word,
    ".html": _read_html,
    ".htm": _read_html,
    ".txt": _read_plain,
    ".md": _read_markdown,
    **dict.fromkeys(PICTURES, _read_picture),
}
