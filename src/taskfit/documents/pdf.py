"""A PDF as its pages look: printed words, filled-in fields, and OCR where there is no text."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from taskfit import limits
from taskfit.documents import ocr, pdf_forms, pdf_words
from taskfit.documents.content import check_length, tidy_text
from taskfit.errors import TaskfitError, listing
from taskfit.text.document import Box, Document
from taskfit.text.reading_order import Page, lay_out

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_WORDS_IN_A_STAMP = 25
_MOST_WORDS_ON_A_BLANK = 3
_SCANNED_SHARE = 0.5
"""Of a page that its pictures cover."""
_FEWEST_OUTLINES = 100
"""A page with no text and so many shapes may have its letters drawn as shapes."""
# PDFium crashes if two threads call it at once, even on different documents.
_PDFIUM_LOCK = threading.Lock()


class _Printed(NamedTuple):
    """A page's own words, their text in the file's order, and whether it needs OCR."""

    page: Page
    stored: str
    is_scan: bool


def read_pdf(data: bytes) -> Document:
    """Return the pages' text in reading order. Boxes are in points, on the upright page."""
    with _opened(data) as document:
        printed = list(_read_pages(document))
    pages = [each.page for each in printed]
    scans = [index for index, each in enumerate(printed) if each.is_scan]
    key = hashlib.sha256(data).hexdigest() if scans else ""
    problem = ""
    for done, index in enumerate(scans):
        try:
            _check_scans(done + 1)
            pages[index] = _recognise(data, key, index, pages[index])
        except TaskfitError as error:
            unread = listing([index + 1 for index in scans[done:]])
            problem = f"Pages that are pictures were not read: {unread}. {error}"
            break
    else:
        if blank := [
            n + 1
            for n in scans
            if pages[n] is printed[n].page and len(pages[n].words) <= _MOST_WORDS_ON_A_BLANK
        ]:
            problem = f"OCR found little or no text on these pages: {listing(blank)}."
    text = lay_out(pages)
    stored = tidy_text("\n\n".join(each.stored for each in printed))
    # A task of an earlier release could not read a scan at all, so it has no order to keep.
    is_kept = not scans or any(each.stored.strip() for each in printed if not each.is_scan)
    return Document(text, text.layout, problem=problem, stored=stored if is_kept else None)


def read_page(data: bytes, index: int) -> Page:
    """Return the words of one page, as `read_pdf` finds them."""
    with _opened(data) as document:
        page, _, is_scan = _read_page(document, index)
    try:
        return _recognise(data, hashlib.sha256(data).hexdigest(), index, page) if is_scan else page
    except TaskfitError:
        return page


def draw_page(data: bytes, index: int, longest: int) -> "Image":
    """Return a page as a viewer shows it, with `longest` pixels on its longer side."""
    with _opened(data) as document, closing(document[index]) as page:
        with closing(page.render(longest / max(*page.get_size(), 1))) as bitmap:
            picture: Image = bitmap.to_pil().convert("RGB")
        return picture


@contextmanager
def _opened(data: bytes) -> Iterator[pdfium.PdfDocument]:
    try:
        with _PDFIUM_LOCK, closing(pdfium.PdfDocument(data)) as document:
            pdf_forms.open_forms(document)
            yield document
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise TaskfitError("The PDF is encrypted. Save it without a password.") from None
        raise TaskfitError("The file is damaged, or is not a PDF. Export it again.") from None


def _check_scans(count: int) -> None:
    if count > limits.SCANNED_PAGES:
        raise TaskfitError(f"They are past the limit of {limits.SCANNED_PAGES:,}. Split the file.")


def _recognise(data: bytes, key: str, index: int, printed: Page) -> Page:
    seen = ocr.read_picture(f"{key} {index}", partial(draw_page, data, index, ocr.LONGEST_SIDE))
    scale = max(printed.width, printed.height) / max(seen.width, seen.height)
    # Printed words are exact, so they stay unless the picture behind them says more.
    return seen.scaled(scale) if len(seen.words) > 1.2 * len(printed.words) else printed


def _read_pages(document: pdfium.PdfDocument) -> Iterator[_Printed]:
    if len(document) > limits.DOCUMENT_PAGES:
        raise TaskfitError(
            f"The PDF has {len(document):,} pages, and the limit is {limits.DOCUMENT_PAGES:,}. "
            "Split it."
        )
    length = 0
    for index in range(len(document)):
        printed = _read_page(document, index)
        length += len(printed.stored)
        check_length(length)
        yield printed


def _read_page(document: pdfium.PdfDocument, index: int) -> _Printed:
    with closing(document[index]) as page, closing(page.get_textpage()) as text:
        check_length(text.count_chars())
        characters = pdf_words.read_characters(text)
        is_legible = pdf_words.has_letters(text, characters)
        shown_turns = page.get_rotation() // 90
        turns = pdf_words.quarter_turns(text, characters)
        turns = -shown_turns % 4 if turns is None else turns
        frame = _Frame(page.get_bbox(), turns)
        found = pdf_words.read_words(text, characters, turns) if is_legible else ()
        words = [(word, *frame.upright(box)) for word, *box in found]
        entries = list(pdf_forms.read_entries(document, page))
        placed = [entry._replace(box=frame.upright(entry.box)) for entry in entries]
        typed = [line for entry in placed for line in pdf_forms.place_entry(entry, words)]
        filled = dict.fromkeys(f"{entry.name}: {entry.value}" for entry in entries if entry.value)
        stored = [text.get_text_bounded().replace(pdf_words.LINE_END_HYPHEN, "-"), *filled]
        upright = Page(*frame.size, words + typed, (turns + shown_turns) % 4 * 90)
        return _Printed(upright, "\n".join(stored), not is_legible or _is_picture(page, len(words)))


def _is_picture(page: pdfium.PdfPage, words: int) -> bool:
    if words > _MOST_WORDS_IN_A_STAMP:
        return False
    width, height = page.get_size()
    bounds = [picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    if words:
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
        return bool(covered > _SCANNED_SHARE * width * height)
    return bool(bounds or raw.FPDFPage_CountObjects(page) >= _FEWEST_OUTLINES)


class _Frame(NamedTuple):
    """A page's left, bottom, right and top, and the clockwise quarter turns of its text."""

    edges: Box
    turns: int

    @property
    def size(self) -> tuple[float, float]:
        """The upright page's width and height."""
        left, bottom, right, top = self.edges
        return (top - bottom, right - left) if self.turns % 2 else (right - left, top - bottom)

    def upright(self, box: list[float] | Box) -> Box:
        """Return a box of the PDF as left, top, right and bottom on the upright page."""
        left, bottom, right, top = self.edges
        margins = [box[0] - left, top - box[3], right - box[2], box[1] - bottom]
        to_left, to_top, to_right, to_bottom = margins[self.turns :] + margins[: self.turns]
        width, height = self.size
        return to_left, to_top, width - to_right, height - to_bottom
