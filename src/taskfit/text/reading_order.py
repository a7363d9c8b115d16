"""From words with boxes to a text in the order in which a person reads them."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import Any, NamedTuple

from taskfit.text.blocks import Boxed, Line, in_reading_order
from taskfit.text.document import Document, WordPlaces

_WIDE_GAP = 0.9
"""Words that are further apart than this, in heights of their line, are in different cells."""
_TALLEST = 1.6


class Page(NamedTuple):
    """A page's size, and its words in any order: each is text, left, top, right and bottom.

    All is as seen once the file's page is turned upright, by `angle` degrees anticlockwise.
    """

    width: float
    height: float
    words: Sequence[Sequence[Any]]
    angle: float = 0

    def scaled(self, factor: float) -> "Page":
        """Return the page in another unit."""
        words = [(text, *(edge * factor for edge in box)) for text, *box in self.words]
        return Page(self.width * factor, self.height * factor, words, self.angle)


def lay_out(pages: Iterable[Page], *, printed: bool = True) -> Document:
    r"""Return the words as a text in reading order, which knows where each stands.

    A line of the page is a line of the text, with a tab for each wide gap; but columns of prose,
    and an address beside another block, are read one after the other. An empty line follows a
    page. An entry with spaces is split into words, which share its box by length.

    >>> lay_out([Page(200, 100, [("9.50", 150, 10, 170, 20), ("Green tea", 10, 10, 55, 20)])])
    'Green tea\t9.50'
    """
    parts: list[str] = []
    spans, numbers, boxes, sizes = [], [], [], []
    length = 0
    for number, page in enumerate(pages, start=1):
        sizes.append((page.width, page.height))
        gap = "\n\n" if parts else ""
        lines = [_cells_of(line) for line in _lines_of(list(_single_words(page.words)))]
        for line in in_reading_order(lines):
            for cell in line:
                for word in cell:
                    start = length + len(gap)
                    length = start + len(word[0])
                    parts += (gap, word[0])
                    spans.append((start, length))
                    numbers.append(number)
                    boxes.append(word[1:])
                    gap = " "
                gap = "\t"
            gap = "\n"
    return Document("".join(parts), WordPlaces.of(spans, numbers, boxes, sizes, printed=printed))


def _single_words(entries: Iterable[Sequence[Any]]) -> Iterator[Boxed]:
    for text, left, top, right, bottom in entries:
        joined = " ".join(words := text.split())
        step = (right - left) / max(len(joined), 1)
        for word in words:
            yield word, left, top, left + step * len(word), bottom
            left += step * (len(word) + 1)


def _lines_of(words: list[Boxed]) -> list[list[Boxed]]:
    lines: list[list[Boxed]] = []
    middle = height = 0.0
    # A word that runs up a margin, or a watermark, must not gather the lines beside it.
    tallest = _TALLEST * median([word[4] - word[2] for word in words] or [0])
    for word in sorted(words, key=lambda word: word[2] + word[4]):
        own_middle, own_height = (word[2] + word[4]) / 2, min(word[4] - word[2], tallest)
        if lines and own_middle - middle <= 0.55 * max(height, own_height):
            lines[-1].append(word)
            middle += (own_middle - middle) / len(lines[-1])
        else:
            lines.append([word])
            middle, height = own_middle, own_height
    return [sorted(line, key=lambda word: word[1]) for line in lines]


def _cells_of(line: list[Boxed]) -> Line:
    wide = _WIDE_GAP * median(word[4] - word[2] for word in line)
    cells = [[line[0]]]
    for word in line[1:]:
        if word[1] - cells[-1][-1][3] > wide:
            cells.append([])
        cells[-1].append(word)
    return cells
