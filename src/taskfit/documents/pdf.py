"""The text of a PDF, in the order in which it was written, and its filled-in form fields."""

import ctypes
import threading
from collections.abc import Callable
from contextlib import closing

import pypdfium2 as pdfium
from pypdfium2 import raw

from taskfit import limits
from taskfit.documents.content import Content, check_length
from taskfit.errors import TaskfitError, listing

# PDFium writes this for a hyphen at the end of a line, and joins the lines.
_LINE_END_HYPHEN = "\x02"
_UNTICKED = "Off"
# PDFium crashes if two threads call it at once, even on different documents.
_PDFIUM_LOCK = threading.Lock()


def read_pdf(data: bytes) -> Content:
    """Return the pages' text, with an empty line between pages."""
    try:
        with _PDFIUM_LOCK, closing(pdfium.PdfDocument(data)) as document:
            return _read_pages(document)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise TaskfitError("The PDF is encrypted. Save it without a password.") from None
        raise TaskfitError("The file is damaged, or is not a PDF. Export it again.") from None


def _read_pages(document: pdfium.PdfDocument) -> Content:
    if len(document) > limits.DOCUMENT_PAGES:
        raise TaskfitError(
            f"The PDF has {len(document):,} pages, and the limit is {limits.DOCUMENT_PAGES:,}. "
            "Split it."
        )
    if document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
        document.init_forms()
    texts = []
    scanned_pages = []
    length = 0
    for index in range(len(document)):
        with closing(document[index]) as page, closing(page.get_textpage()) as text_page:
            length += text_page.count_chars()
            check_length(length)
            lines = [text_page.get_text_bounded().replace(_LINE_END_HYPHEN, "-")]
            if document.formenv:
                lines += _read_form_fields(document, page)
            text = "\n".join(lines)
            if text.strip():
                texts.append(text)
            elif any(True for _ in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])):
                scanned_pages.append(index + 1)
    if not texts:
        raise TaskfitError("The PDF has no text. If it is a scan, run OCR on it first.")
    problem = ""
    if scanned_pages:
        problem = f"Pages that are pictures were not read: {listing(scanned_pages)}. Run OCR first."
    return Content("\n\n".join(texts), problem)


def _read_form_fields(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> list[str]:
    """Return a line `name: value` for each filled-in field, which the page's text lacks."""
    lines = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        widget = raw.FPDFPage_GetAnnot(page, index)
        try:
            handles = (document.formenv, widget)
            value = _read_string(raw.FPDFAnnot_GetFormFieldValue, handles)
            if value and value != _UNTICKED:
                label = _read_string(raw.FPDFAnnot_GetFormFieldAlternateName, handles)
                name = label or _read_string(raw.FPDFAnnot_GetFormFieldName, handles)
                lines.append(f"{name}: {value}")
        finally:
            raw.FPDFPage_CloseAnnot(widget)
    # Each button of a radio group reports the group's value.
    return list(dict.fromkeys(lines))


def _read_string(getter: Callable[..., int], handles: tuple[object, object]) -> str:
    """Call a PDFium getter twice: for the size of its UTF-16 string, then for the string."""
    size = getter(*handles, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*handles, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
