"""The printed words of a PDF's page, with their boxes."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

import pypdfium2 as pdfium
from pypdfium2 import raw

from taskfit.documents.content import plain_letters
from taskfit.text.blocks import Boxed

LINE_END_HYPHEN = "\x02"
"""PDFium writes this for a hyphen at the end of a line, and joins the lines."""

_WORD = re.compile(r"\S+")
_KEEP_THEIR_HYPHEN = frozenset(
    ("self", "non", "well", "e", "ex", "half", "cross", "third", "long", "short", "full", "high")
)
_SAMPLES = 40
_MOST_UNMAPPED = 0.3
_WIDEST_LETTER = 1.6
"""In heights of its box."""


def read_characters(page: pdfium.PdfTextPage) -> str:
    """Return a character for each of PDFium's, so that their numbers agree."""
    codes = map(partial(raw.FPDFText_GetUnicode, page.raw), range(page.count_chars()))
    return "".join(chr(code) if code < 0x110000 else " " for code in codes)


def has_letters(page: pdfium.PdfTextPage, characters: str) -> bool:
    """Return whether the page's fonts say which letters they draw."""
    sample = _sample(characters)
    unmapped = sum(raw.FPDFText_HasUnicodeMapError(page.raw, index) == 1 for index in sample)
    return unmapped <= _MOST_UNMAPPED * len(sample)


def quarter_turns(page: pdfium.PdfTextPage, characters: str) -> int | None:
    """Return how far most of the text is turned clockwise, if there is any."""
    angles = (raw.FPDFText_GetCharAngle(page.raw, index) for index in _sample(characters))
    turns = Counter(round(angle / (math.pi / 2)) % 4 for angle in angles)
    return turns.most_common(1)[0][0] if turns else None


def read_words(page: pdfium.PdfTextPage, characters: str, turns: int) -> Iterator[Boxed]:
    """Yield the words, in the page's own coordinates: left, bottom, right and top."""
    rectangle = raw.FS_RECTF()

    def box(index: int) -> tuple[float, float, float, float]:
        raw.FPDFText_GetLooseCharBox(page.raw, index, rectangle)
        return rectangle.left, rectangle.bottom, rectangle.right, rectangle.top

    def split(start: int, end: int) -> Iterator[Boxed]:
        """PDFium puts no space between some texts that stand far apart."""
        first, last = box(start), box(end - 1)
        low = min(first[0], last[0]), min(first[1], last[1])
        high = max(first[2], last[2]), max(first[3], last[3])
        length, height = (high[0] - low[0], high[1] - low[1])[:: -1 if turns % 2 else 1]
        if end - start < 2 or length <= _WIDEST_LETTER * height * (end - start):
            yield characters[start:end], *low, *high
            return
        along = turns % 2
        starts = [box(index)[along] for index in range(start, end)]
        gap = max(range(1, len(starts)), key=lambda n: abs(starts[n] - starts[n - 1]))
        if abs(starts[gap] - starts[gap - 1]) < 2 * length / (end - start) and end - start > 2:
            yield characters[start:end], *low, *high
            return
        yield from split(start, start + gap)
        yield from split(start + gap, end)

    for match in _WORD.finditer(characters):
        head, hyphen, tail = match[0].partition(LINE_END_HYPHEN)
        if not hyphen:
            words = list(split(*match.span()))
        else:
            _, *edges = next(split(match.start(), match.start() + len(head) + 1))
            words = [(_join(head, tail.replace(hyphen, ""), characters), *edges)]  # type: ignore[list-item]
        for text, left, bottom, right, top in words:
            yield plain_letters(text), left, bottom, right, top


def _join(head: str, tail: str, page: str) -> str:
    """Return a word that a line's end has cut. The hyphen stays where it seems to be its own."""
    is_compound = head.lower() in _KEEP_THEIR_HYPHEN or f"{head}-{tail}" in page or "-" in head
    is_cut = head[-1:].isalpha() and tail[:1].islower() and not is_compound
    return head + tail if is_cut else f"{head}-{tail}"


def _sample(characters: str) -> list[int]:
    spread = range(0, len(characters), len(characters) // _SAMPLES + 1)
    return [index for index in spread if not characters[index].isspace()]
