"""Where the words of any text stand: on its pages, or else as in a plain editor."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, zip_longest

from taskfit.text.document import Document, WordPlaces, stack_layouts

CHARACTER_WIDTH = 5.0
CHARACTER_HEIGHT = 10.0
LINE_HEIGHT = 12.0

_FEWEST_COLUMNS = 100
_COLUMNS_BETWEEN_CELLS = 3
_WORD = re.compile(r"\S+")
_WIDE_GAP = re.compile(r"\t|\S  +\S.*\S  +\S|   \S")


def layout_of(text: str) -> WordPlaces:
    r"""Return a document's own layout, or else one made from lines and character columns.

    Cells between tabs line up with those of the lines around them. Long lines of prose wrap.

    >>> layout_of("Item\tPrice\nGreen tea\t9.50").boxes[:, 0].tolist()
    [0.0, 60.0, 0.0, 30.0, 60.0]
    """
    if isinstance(text, Document) and text.layout is not None:
        return text.layout
    lines = text.split("\n")
    placed = list(_columns_of_words(lines))
    ends = (
        words[-1][0] + words[-1][2] - words[-1][1]
        for line, words in zip(lines, placed, strict=True)
        if words and _WIDE_GAP.search(line)
    )
    width = max([_FEWEST_COLUMNS, *ends])
    spans, boxes = [], []
    row = offset = 0
    for line, words in zip(lines, placed, strict=True):
        wrapped = 0
        for column, start, end in words:
            if column > wrapped and column + end - start - wrapped > width:
                row, wrapped = row + 1, column
            left, right = column - wrapped, min(column + end - start - wrapped, width)
            top = row * LINE_HEIGHT
            spans.append((offset + start, offset + end))
            boxes.append(
                (left * CHARACTER_WIDTH, top, right * CHARACTER_WIDTH, top + CHARACTER_HEIGHT)
            )
        row += 1
        offset += len(line) + 1
    size = (width * CHARACTER_WIDTH, row * LINE_HEIGHT)
    return WordPlaces.of(spans, [1] * len(spans), boxes, [size], printed=False)


def join_texts(texts: Sequence[str], separator: str = "\n\n") -> str:
    """Join texts with white space. If any has a layout, so has the result."""
    joined = separator.join(texts)
    if not any(isinstance(text, Document) and text.layout for text in texts):
        return joined
    starts = [0, *accumulate(len(text) + len(separator) for text in texts[:-1])]
    return Document(joined, stack_layouts([layout_of(text) for text in texts], starts))


def _columns_of_words(lines: Sequence[str]) -> Iterator[list[tuple[int, int, int]]]:
    """Yield for each line the column of each word, and its start and end in the line."""
    for _, block in groupby(lines, key=lambda line: "\t" in line):
        rows = [line.split("\t") for line in block]
        # A row's last cell may run on, as a note under a table does.
        columns = zip_longest(*(cells[:-1] for cells in rows), fillvalue="")
        widths = (max(map(len, cells)) + _COLUMNS_BETWEEN_CELLS for cells in columns)
        stops = [0, *accumulate(widths)]
        for cells in rows:
            words, offset = [], 0
            for stop, cell in zip(stops, cells, strict=False):
                for word in _WORD.finditer(cell):
                    words.append((stop + word.start(), offset + word.start(), offset + word.end()))
                offset += len(cell) + 1
            yield words
