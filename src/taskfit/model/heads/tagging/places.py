"""Where each token stands on its page, as the numbers that the tagger takes. It needs no torch."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from taskfit.arrays import Array
from taskfit.text.document import WordPlaces
from taskfit.text.grid import layout_of

EDGES = 7
"""A place starts with its word's left and right, its cell's, its middle's height, and the numbers
of its line and its cell. Lengths are in heights of a usual word."""
LINE = 5
HAS_DIGITS = EDGES
IN_HEADING = EDGES + 1
"""Whether the line looks like a table's heading."""
_BANDS = 6
TRAITS = 12 + 3 * _BANDS
"""The numbers after the edges, which describe a token by itself."""
PLACE = EDGES + TRAITS

_FEWEST_HEADINGS = 3
_MOST_DIGIT_CELLS = 0.3
_HEADING_LINES = 2
_DIGIT = re.compile(r"\d")
_AMOUNT = re.compile(r"(?<![\d.,])\d[\d.,']{0,15}[.,]\d\d(?![\d%]|[.,]\d)")
_BARS = frozenset("|│")


def find_places(text: str, starts: Sequence[int]) -> Array:
    """Return the places [tokens, PLACE] of the tokens that start at these characters."""
    layout = layout_of(text)
    if not len(layout.spans):
        return np.zeros((len(starts), PLACE), np.float32)
    words = np.searchsorted(layout.spans[:, 1], starts, side="right")
    places: Array = _place_words(text, layout)[words.clip(max=len(layout.spans) - 1)]
    return places


def find_headings(places: Array) -> list[range]:
    """Return the tokens that may head a table: the first lines of each run of such lines."""
    headings = []
    marked = np.flatnonzero(places[:, IN_HEADING]).tolist()
    for _, run in groupby(enumerate(marked), key=lambda pair: pair[1] - pair[0]):
        tokens = [token for _, token in run]
        lines = places[tokens, LINE]
        headings.append(range(tokens[0], tokens[0] + (lines < lines[0] + _HEADING_LINES).sum()))
    return headings


def _place_words(text: str, layout: WordPlaces) -> Array:
    """Return [words, PLACE]. A cell is a run of words on one line with no wide gap."""
    spans = layout.spans.tolist()
    words = [text[start:end] for start, end in spans]
    previous_ends = [0, *(end for _, end in spans[:-1])]
    gaps = [text[end : span[0]] for end, span in zip(previous_ends, spans, strict=True)]
    left, top, right, bottom = _stack_pages(layout).T
    middle = (top + bottom) / 2

    starts_line = np.array(["\n" in gap for gap in gaps])
    starts_line[1:] |= left[1:] < left[:-1]
    starts_line[0] = True
    is_bar = np.array([word in _BARS for word in words])
    starts_cell = starts_line | is_bar | np.array([len(gap) > 1 or gap == "\t" for gap in gaps])
    line, cell = starts_line.cumsum() - 1, starts_cell.cumsum() - 1
    firsts = np.flatnonzero(starts_cell)
    cell_left = np.minimum.reduceat(left, firsts)[cell]
    cell_right = np.maximum.reduceat(right, firsts)[cell]

    has_digits = np.array([_DIGIT.search(word) is not None for word in words])
    cell_has_digits = np.logical_or.reduceat(has_digits, firsts)
    cells_in_line = np.bincount(line[firsts])[line]
    digit_share = np.bincount(line[firsts], cell_has_digits)[line] / cells_in_line
    line_middles = middle[starts_line]
    space_above = np.diff(line_middles, prepend=line_middles[0])[line]
    page = layout.pages - 1
    margin, width = left.min(), max(right.max() - left.min(), 1)
    columns = [
        *(left, right, cell_left, cell_right, middle, line, cell),
        cell_has_digits[cell],
        (cells_in_line >= _FEWEST_HEADINGS) & (digit_share <= _MOST_DIGIT_CELLS),
        np.full(len(words), layout.printed),
        page > 0,
        np.log((bottom - top).clip(0.4, 3)),
        np.log1p(space_above.clip(0, 8)) / 2,
        np.log(cells_in_line) / 2,
        digit_share,
        np.log(np.bincount(cell)[cell]) / 3,
        cell == cell[starts_line][line],
        1 / (1 + line),
        _rank_amounts(words),
        *_bands((cell_left - margin) / width),
        *_bands((cell_right - margin) / width),
        *_bands(layout.boxes[:, 1] / layout.page_sizes[page, 1].clip(1)),
    ]
    return np.array(columns, np.float32).T


def _stack_pages(layout: WordPlaces) -> Array:
    """Return the boxes [words, 4] on pages of one width, each below the one before."""
    widths, heights = layout.page_sizes.clip(1).T.astype(np.float64)
    page = layout.pages - 1
    boxes = layout.boxes / widths[page, None]
    boxes[:, 1::2] += np.cumsum([0, *(heights / widths)])[page, None]
    scaled: Array = boxes / (np.median(boxes[:, 3] - boxes[:, 1]) or 1)
    return scaled


def _bands(shares: Array) -> Array:
    """Return how near each share is to some evenly spaced ones: [words] -> [_BANDS, words]."""
    distances = np.abs(shares * (_BANDS - 1) - np.arange(_BANDS)[:, None])
    nearness: Array = (1 - distances).clip(0)
    return nearness


def _rank_amounts(words: Sequence[str]) -> list[float]:
    """Return 1 for the text's largest amounts, 1/2 for the next, and so on; 0 for other words."""
    matches = map(_AMOUNT.search, words)
    cents = [int(re.sub(r"\D", "", match[0])) if match else 0 for match in matches]
    ranks = {amount: rank for rank, amount in enumerate(sorted(set(cents), reverse=True), 1)}
    return [1 / ranks[amount] if amount else 0 for amount in cents]
