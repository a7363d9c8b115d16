"""What was filled into a PDF's form fields or typed onto its page, which its text lacks."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from taskfit.documents.content import TICKS
from taskfit.text.blocks import Boxed
from taskfit.text.document import Box

_BUTTONS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_UNSHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_UNTICKED = "Off"
_LINE = 11.0
"""In points: the height of a line that is typed into a field."""
_FURTHEST_LABEL = (250.0, 25.0)
"""In points, to the side and upwards."""


class FormEntry(NamedTuple):
    """`shown` is what a reader sees. `value` is what the file stores, if the field is filled."""

    box: Box
    name: str
    shown: str
    value: str


def open_forms(document: pdfium.PdfDocument) -> None:
    """Make the fields readable. pypdfium2 would skip those that no form of the document lists."""
    document.get_formtype = lambda: raw.FORMTYPE_ACRO_FORM
    document.init_forms()


def read_entries(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[FormEntry]:
    """Yield the page's fields and typed notes. A box is left, bottom, right and top."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        try:
            edges = raw.FS_RECTF()
            raw.FPDFAnnot_GetRect(note, edges)
            box = (edges.left, edges.bottom, edges.right, edges.top)
            kind = (
                None if raw.FPDFAnnot_GetFlags(note) & _UNSHOWN else raw.FPDFAnnot_GetSubtype(note)
            )
            if kind == raw.FPDF_ANNOT_FREETEXT:
                yield FormEntry(
                    box, "", _string(raw.FPDFAnnot_GetStringValue, note, b"Contents"), ""
                )
            elif kind == raw.FPDF_ANNOT_WIDGET:
                yield _read_field(box, document.formenv, note)
        finally:
            raw.FPDFPage_CloseAnnot(note)


def place_entry(entry: FormEntry, printed: Sequence[Boxed]) -> Iterator[Boxed]:
    """Yield an upright entry's lines. One with no printed word near it gets its field's name."""
    left, top, right, bottom = entry.box
    side, above = _FURTHEST_LABEL
    is_labelled = any(
        word[3] > left - side and word[1] < right + side and top - above < word[4] < bottom + _LINE
        for word in printed
    )
    text = entry.shown
    if entry.name and not is_labelled:
        text = f"{entry.name}: {entry.value if text in TICKS else text}" if entry.value else ""
    lines = text.splitlines()
    if len(lines) == 1 and bottom - top < 3 * _LINE:
        top = (top + bottom - _LINE) / 2
    for number, line in enumerate(lines):
        end = min(left + 0.45 * _LINE * len(line), max(right, left + 1))
        yield line, left, top + number * _LINE, end, top + (number + 1) * _LINE


def _read_field(box: Box, *field: Any) -> FormEntry:
    name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, *field)
    name = name or _string(raw.FPDFAnnot_GetFormFieldName, *field)
    shown = value = _string(raw.FPDFAnnot_GetFormFieldValue, *field)
    kind = raw.FPDFAnnot_GetFormFieldType(*field)
    if kind in _BUTTONS:
        is_ticked = bool(raw.FPDFAnnot_IsChecked(*field))
        shown, value = TICKS[is_ticked], value if is_ticked and value != _UNTICKED else ""
    elif kind in _CHOICES:
        options = range(raw.FPDFAnnot_GetOptionCount(*field))
        chosen = [n for n in options if raw.FPDFAnnot_IsOptionSelected(*field, n)]
        shown = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, *field, n) for n in chosen) or value
    return FormEntry(box, name, shown, value)


def _string(getter: Callable[..., int], *handles: Any) -> str:
    """Call a PDFium getter twice: for the size of its UTF-16 string, then for the string."""
    size = getter(*handles, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*handles, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
