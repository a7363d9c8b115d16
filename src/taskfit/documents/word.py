"""The text of a Word document: its headers, its body with tables and text boxes, its footers."""

import io
import zipfile

import docx
from docx.document import Document
from docx.opc.exceptions import OpcError
from docx.oxml.exceptions import XmlchemyError
from docx.oxml.xmlchemy import BaseOxmlElement

from taskfit import limits
from taskfit.documents.content import Content, check_markup_size
from taskfit.documents.files import ZIP_ERRORS, check_member
from taskfit.errors import TaskfitError

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Formatting, tracked removals, and the second copy of a text box that Word keeps for old versions.
_SKIPPED = ("pPr", "rPr", "del", "moveFrom", "Fallback")
# lxml's error for bad XML is a SyntaxError; python-docx meets missing elements with the others.
_WORD_ERRORS = (OpcError, XmlchemyError, SyntaxError, KeyError, AttributeError, TypeError)


def read_word(data: bytes) -> Content:
    """Return a line for each paragraph and table row, with tabs between cells."""
    if data.startswith(_OLD_OFFICE):
        raise TaskfitError(
            "The file has a password, or is in Word's old format. Save it as docx without one."
        )
    try:
        _check_package(data)
        stories = _list_stories(docx.Document(io.BytesIO(data)))
        # Sections often repeat one header.
        return Content("\n".join(dict.fromkeys(map(_read_element, stories))))
    except TaskfitError:
        raise
    except (*ZIP_ERRORS, *_WORD_ERRORS):
        raise TaskfitError("The file is damaged, or is not a docx. Save it again.") from None


def _check_package(data: bytes) -> None:
    """Refuse a package that is too large, before python-docx unpacks all of it into memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        members = package.infolist()
    size = 0
    markup_size = 0
    for member in members:
        check_member(member)
        size += member.file_size
        if member.filename.endswith((".xml", ".rels")):
            markup_size += member.file_size
    check_markup_size(markup_size)
    if size > limits.UNPACKED_BYTES:
        raise TaskfitError(
            f"The file unpacks to more than the limit of {limits.UNPACKED_BYTES // 10**6} MB. "
            "Remove its pictures, or save it as PDF."
        )


def _list_stories(document: Document) -> list[BaseOxmlElement]:
    """Return the XML of the headers, the body and the footers, in that order."""
    headers = []
    footers = []
    for section in document.sections:
        if section.different_first_page_header_footer:
            headers.append(section.first_page_header)
            footers.append(section.first_page_footer)
        headers.append(section.header)
        footers.append(section.footer)
    above = [header.part.element for header in headers if not header.is_linked_to_previous]
    below = [footer.part.element for footer in footers if not footer.is_linked_to_previous]
    return [*above, document.element, *below]


def _read_element(element: BaseOxmlElement) -> str:
    """Return the text under an element.

    python-docx's own `text` leaves out content controls, text boxes and tracked insertions.
    """
    tag = str(element.tag).rpartition("}")[2]
    if tag == "t":
        return element.text or ""
    if tag in _CHARACTERS:
        return _CHARACTERS[tag]
    if tag in _SKIPPED:
        return ""
    text = "".join(map(_read_element, element))
    if tag == "p":
        return text + "\n"
    if tag == "tc":
        return text.strip() + "\t"
    if tag == "tr":
        return text.rstrip("\t") + "\n"
    if tag == "txbxContent":
        return "\n" + text
    return text
