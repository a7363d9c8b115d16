"""The text of a Word document: its headers, its body with tables and text boxes, notes, footers."""

import io
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import docx
from docx.document import Document
from docx.opc.exceptions import OpcError
from docx.oxml import parse_xml
from docx.oxml.exceptions import XmlchemyError
from docx.oxml.ns import nsmap, qn
from docx.oxml.xmlchemy import BaseOxmlElement

from taskfit import limits
from taskfit.documents.content import TICKS, check_markup_size, table_row, tidy_text
from taskfit.documents.files import ZIP_ERRORS, check_member
from taskfit.errors import TaskfitError
from taskfit.text import document as text_document

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Formatting, tracked removals, and the second copy of a text box that Word keeps for old versions.
_SKIPPED = ("pPr", "rPr", "del", "moveFrom", "Fallback")
# lxml's error for bad XML is a SyntaxError; python-docx meets missing elements with the others.
_WORD_ERRORS = (OpcError, XmlchemyError, SyntaxError, KeyError, AttributeError, TypeError)
_MOST_COLUMNS = 63

ReadPart = Callable[[str, bytes], text_document.Document]
"""Reads a file that the document encloses, given its name."""


def read_word(data: bytes, read_part: ReadPart) -> text_document.Document:
    """Return a line for each paragraph and table row, with tabs between cells."""
    if data.startswith(_OLD_OFFICE):
        raise TaskfitError(
            "The file has a password, or is in Word's old format. Save it as docx without one."
        )
    try:
        _check_package(data)
        reader = _Reader(docx.Document(io.BytesIO(data)), read_part)
        # Sections often repeat one header.
        text = "\n".join(dict.fromkeys(map(reader.read, _list_stories(reader.document))))
        return text_document.Document(tidy_text(text), problem=" ".join(reader.problems))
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
    """Return the XML of the headers, the body, the notes and the footers, in that order."""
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
    links = [link for link in document.part.rels.values() if not link.is_external]
    notes = [link.target_part.blob for link in links if link.reltype.endswith("notes")]
    return [*above, document.element, *map(parse_xml, notes), *below]


@dataclass
class _Reader:
    """python-docx's own `text` leaves out content controls, text boxes and tracked insertions."""

    document: Document
    read_part: ReadPart
    problems: list[str] = field(default_factory=list)

    def read(self, element: BaseOxmlElement) -> str:
        """Return the text that Word shows under an element."""
        tag = _tag(element)
        if tag == "t":
            return element.text or ""
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        if tag in _SKIPPED or self._is_unshown(tag, element):
            return ""
        if tag == "ffData":
            return _read_form_field(element)
        if tag == "altChunk":
            part = self.document.part.related_parts[element.get(qn("r:id"))]
            enclosed = self.read_part(part.partname, part.blob)
            self.problems += [f"An enclosed part: {enclosed.problem}"] if enclosed.problem else []
            return enclosed + "\n"
        if tag == "tr":
            return table_row(list(self._read_cells(element))) + "\n"
        text = "".join(map(self.read, element))
        return text + "\n" if tag == "p" else "\n" + text if tag == "txbxContent" else text

    def _read_cells(self, parent: BaseOxmlElement) -> Iterator[str]:
        for child in parent:
            if _tag(child) == "tc":
                span = _value(child.find("w:tcPr/w:gridSpan", nsmap)) or "1"
                yield self.read(child).strip()
                yield from [""] * min(int(span) - 1, _MOST_COLUMNS)
            elif _tag(child) in ("sdt", "sdtContent", "customXml"):
                yield from self._read_cells(child)

    def _is_unshown(self, tag: str, element: BaseOxmlElement) -> bool:
        if tag == "r":
            own = element.find("w:rPr/w:vanish", nsmap)
            style = _value(element.find("w:rPr/w:rStyle", nsmap))
            return style in self._hidden_styles if own is None else _is_on(own)
        if tag == "p":
            return _value(element.find("w:pPr/w:pStyle", nsmap)) in self._hidden_styles
        if tag in ("footnote", "endnote"):
            return str(element.get(qn("w:type"), "normal")) != "normal"
        return tag == "sdt" and _is_on(element.find("w:sdtPr/w:showingPlcHdr", nsmap))

    @cached_property
    def _hidden_styles(self) -> set[str]:
        styles = self.document.styles.element.iterfind("w:style", nsmap)
        return {s.get(qn("w:styleId")) for s in styles if _is_on(s.find("w:rPr/w:vanish", nsmap))}


def _read_form_field(data: BaseOxmlElement) -> str:
    """Return the state of an old-style box or drop-down list, which is in no run of text."""
    if (box := data.find("w:checkBox", nsmap)) is not None:
        state = box.find("w:checked", nsmap)
        return TICKS[_is_on(box.find("w:default", nsmap) if state is None else state)]
    entries = data.findall("w:ddList/w:listEntry", nsmap)
    chosen = (_value(data.find(f"w:ddList/w:{key}", nsmap)) for key in ("result", "default"))
    return "".join(_value(entry) for entry in entries[int(next(filter(None, chosen), 0)) :][:1])


def _tag(element: BaseOxmlElement) -> str:
    return str(element.tag).rpartition("}")[2]


def _value(element: BaseOxmlElement | None) -> str:
    return "" if element is None else str(element.get(qn("w:val"), ""))


def _is_on(switch: BaseOxmlElement | None) -> bool:
    return switch is not None and _value(switch) not in ("0", "false", "off")
