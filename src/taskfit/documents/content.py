"""What the readers of every format share."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import webencodings

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.storage.decoding import text_file
from taskfit.storage.source import in_memory

_LIGATURES = "\ufb00\ufb01\ufb02\ufb03\ufb04\ufb05\ufb06"
_REPLACEMENTS = {ord(ligature): unicodedata.normalize("NFKC", ligature) for ligature in _LIGATURES}
_REPLACEMENTS |= dict.fromkeys([*range(9), *range(14, 28), 0xAD, 0xFEFF], "")
_REPLACEMENTS |= dict.fromkeys([0xA0, 0x202F], " ")
_REPLACEMENTS |= dict.fromkeys(range(0xD800, 0xE000), "\ufffd")


TICKS = ("[_]", "[x]")
"""An empty box and a ticked one."""
_LONGEST_CELL = 300


def decode_text(name: str, data: bytes, encoding: str | None, *, label: str | None = None) -> str:
    """Return the text of a file, decoded as a table would be.

    The `label` that a page or a message gives its own charset means what it does to a browser. It
    counts only if it fits the bytes, and `encoding` wins over it.
    """
    declared = webencodings.lookup(label) if label and label != "us-ascii" else None
    if declared is not None and encoding is None:
        with suppress(UnicodeError):
            return str(webencodings.decode(data, declared, "strict")[0])
    return text_file(in_memory(name, data), encoding).read()


def plain_letters(text: str) -> str:
    """Return the text with ligatures as their letters, and no control character or soft hyphen."""
    return text.translate(_REPLACEMENTS)


def table_row(cells: Sequence[str]) -> str:
    """Return a row with tabs between its cells. A table of data gets one line for each row."""
    filled = [cell for cell in cells if cell]
    if len(filled) < 2 and not all(len(cell) <= _LONGEST_CELL for cell in filled):
        return filled[0]
    if len(cells) > 2 and all(len(cell) <= _LONGEST_CELL and "\t" not in cell for cell in filled):
        cells = [" ".join(cell.split()) for cell in cells] if len(filled) > 1 else cells
    return "\t".join(cells).rstrip("\t")


def tidy_text(text: str) -> str:
    """Return the text in plain letters and line breaks, and at most one empty line in a row."""
    lines: list[str] = []
    for line in plain_letters(text).splitlines():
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
