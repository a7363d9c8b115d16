"""The one table of document formats, and reading a file of any of them."""

from collections.abc import Callable
from pathlib import PurePosixPath

from taskfit.documents.content import (
    Content,
    check_length,
    check_markup_size,
    decode_text,
    tidy_text,
)
from taskfit.documents.files import DocumentFile
from taskfit.documents.html import strip_markup
from taskfit.errors import TaskfitError

_MOST_BYTES_A_CHARACTER = 4

Reader = Callable[[str, bytes, str | None], Content]
"""Takes a file's name, its bytes and the encoding that the user named, if any."""


def read_document(file: DocumentFile, encoding: str | None = None) -> Content:
    """Return a file's text. One that cannot be read has no text, and a problem that says why."""
    if file.problem:
        return Content("", file.problem)
    reader = _READERS.get(_suffix(file.name))
    if reader is None:
        return Content("", "This kind of file is not read. Save it as PDF, docx, eml, html or txt.")
    try:
        data = file.read()
        if not data:
            return Content("", "The file is empty.")
        content = reader(file.name, data, encoding)
        check_length(len(content.text))
    except TaskfitError as error:
        return Content("", str(error))
    text = tidy_text(content.text)
    if not text:
        return Content("", content.problem or "The file has no text.")
    return Content(text, content.problem)


def is_document_name(name: str) -> bool:
    """Return whether a file of this name is in a format that is read."""
    return _suffix(name) in _READERS


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


# The libraries for PDF and Word are slow to import, so each is loaded only when needed.
def _read_pdf(name: str, data: bytes, encoding: str | None) -> Content:
    from taskfit.documents.pdf import read_pdf

    return read_pdf(data)


def _read_word(name: str, data: bytes, encoding: str | None) -> Content:
    from taskfit.documents.word import read_word

    return read_word(data)


def _read_mail(name: str, data: bytes, encoding: str | None) -> Content:
    from taskfit.documents.mail import read_mail

    def read_attachment(file_name: str, payload: bytes) -> Content:
        if _suffix(file_name) == ".eml":
            return Content("", "An email inside an email is not read. Save it by itself.")
        return read_document(DocumentFile(file_name, lambda: payload), encoding)

    return read_mail(name, data, encoding=encoding, read_attachment=read_attachment)


def _read_html(name: str, data: bytes, encoding: str | None) -> Content:
    check_markup_size(len(data))
    return Content(strip_markup(decode_text(name, data, encoding)))


def _read_plain(name: str, data: bytes, encoding: str | None) -> Content:
    check_length(len(data) // _MOST_BYTES_A_CHARACTER)  # Before the slow search for its encoding.
    return Content(decode_text(name, data, encoding))


_READERS: dict[str, Reader] = {
    ".pdf": _read_pdf,
    ".docx": _read_word,
    ".eml": _read_mail,
    ".html": _read_html,
    ".htm": _read_html,
    ".txt": _read_plain,
    ".md": _read_plain,
}
