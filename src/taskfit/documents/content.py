"""What the readers of every format share."""

import unicodedata
from dataclasses import dataclass

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.storage.decoding import text_file
from taskfit.storage.source import in_memory

_LIGATURES = "\ufb00\ufb01\ufb02\ufb03\ufb04\ufb05\ufb06"
_REPLACEMENTS = {ord(ligature): unicodedata.normalize("NFKC", ligature) for ligature in _LIGATURES}
_REPLACEMENTS |= dict.fromkeys([*range(9), *range(14, 28), 0xAD, 0xFEFF], "")
_REPLACEMENTS |= dict.fromkeys([0xA0, 0x202F], " ")
_REPLACEMENTS |= dict.fromkeys(range(0xD800, 0xE000), "\ufffd")


@dataclass(frozen=True)
class Content:
    """A document's text. `problem` says why some or all of it is missing."""

    text: str
    problem: str = ""


def decode_text(name: str, data: bytes, encoding: str | None) -> str:
    """Return the text of a file, decoded as a table would be."""
    return text_file(in_memory(name, data), encoding).read()


def tidy_text(text: str) -> str:
    """Return the text with plain line breaks, and at most one empty line in a row.

    Ligatures become their letters, and control characters and soft hyphens are dropped.
    """
    lines: list[str] = []
    for line in text.translate(_REPLACEMENTS).splitlines():
        if line.strip() or (lines and lines[-1]):
            lines.append(line.rstrip())
    return "\n".join(lines).strip()


def check_length(characters: int) -> None:
    """Refuse a text that is too long."""
    if characters > limits.DOCUMENT_CHARACTERS:
        raise TaskfitError(
            f"The text is longer than the limit of {limits.DOCUMENT_CHARACTERS:,} characters. "
            "Split the document."
        )


def check_markup_size(size: int) -> None:
    """Refuse HTML or XML that would take long to parse."""
    if size > limits.DOCUMENT_MARKUP_BYTES:
        raise TaskfitError(
            f"The markup is larger than the limit of {limits.DOCUMENT_MARKUP_BYTES // 10**6} MB. "
            "Split the document, or save it as PDF."
        )
