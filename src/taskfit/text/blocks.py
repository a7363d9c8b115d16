"""Blocks that stand side by side on a page are read one after the other; a table, line by line."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

Boxed = tuple[str, float, float, float, float]
"""A word, and its left, top, right and bottom from the page's top left corner."""
Cell = list[Boxed]
"""Words of one line with no wide gap between them."""
Line = list[Cell]

_FURTHEST = 1.1
"""In heights of a line: more space than this ends a block."""
_PROSE_WORDS = 4.5
_PROSE_LINES = 4
_LONGEST_ADDRESS = 8
_POSTCODE = re.compile(
    r"\b(\d{4,6}(-\d{4})?( ?[A-Z]{2})? +[^\W\d]{3}|[^\W\d]{2},? +\d{4,6}(-\d{4})?(,|$)"
    r"|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]\b)"
)
_AMOUNT = re.compile(r"\d[.,]\d\d\b(?![./-]\d)")


def in_reading_order(lines: Sequence[Line]) -> Iterator[Line]:
    """Yield a page's lines, those of columns of prose and of addresses parted at the gutter."""
    start = 0
    while start < len(lines):
        found = _find_blocks(lines, start)
        if found is None:
            yield lines[start]
            start += 1
            continue
        start, sides = found
        for side in sides:
            yield from in_reading_order(side)


def _find_blocks(lines: Sequence[Line], start: int) -> tuple[int, list[list[Line]]] | None:
    """Return the end of two blocks that begin at a line, and the lines of each."""
    pair = sorted((cell for line in lines[start : start + 2] for cell in line), key=_left)
    reach = _right(pair[0])
    for cell in pair[1:]:
        if _left(cell) > reach:
            end, gutter = _follow_gutter(lines, start, reach, _left(cell))
            left = [[c for c in line if _left(c) < gutter] for line in lines[start:end]]
            right = [[c for c in line if _left(c) >= gutter] for line in lines[start:end]]
            sides = [list(filter(None, side)) for side in (left, right)]
            if all(sides) and (_are_prose(*sides) or _has_address(left, right)):
                return end, sides
        reach = max(reach, _right(cell))
    return None


def _follow_gutter(lines: Sequence[Line], start: int, low: float, high: float) -> tuple[int, float]:
    """Return the first line that closes a gap or is far below, and the middle of what is left."""
    bottom = max(word[4] for cell in lines[start] for word in cell)
    for number in range(start + 1, len(lines)):
        words = [word for cell in lines[number] for word in cell]
        height = fmean(word[4] - word[2] for word in words)
        edges = [low, *(e for c in lines[number] for e in (_left(c), _right(c))), high]
        gaps = [(max(a, low), min(b, high)) for a, b in zip(edges[::2], edges[1::2], strict=True)]
        widest = max(gaps, key=lambda gap: gap[1] - gap[0])
        is_far = min(word[2] for word in words) - bottom > _FURTHEST * height
        if is_far or widest[1] - widest[0] < 0.8 * height:
            return number, (low + high) / 2
        (low, high), bottom = widest, max(word[4] for word in words)
    return len(lines), (low + high) / 2


def _are_prose(left: Sequence[Line], right: Sequence[Line]) -> bool:
    if min(len(left), len(right)) < _PROSE_LINES:
        return False
    cells = [[cell for line in side for cell in line] for side in (left, right)]
    return all(fmean(map(len, side)) >= _PROSE_WORDS for side in cells)


def _has_address(left: Sequence[Line], right: Sequence[Line]) -> bool:
    """Return whether one side is a name over an address, and no column of a table."""
    if sum(any(_AMOUNT.search(_text(cell)) for cell in line) for line in right) > len(right) / 2:
        return False
    pairs = zip(left, right, strict=True)
    if sum(_text(key[-1]).endswith(":") for key, value in pairs if key and value) > 1:
        return False
    for side, other in ((left, right), (right, left)):
        lines = list(filter(None, side))
        if not 2 <= len(lines) <= _LONGEST_ADDRESS or fmean(map(len, lines)) > 1.3:
            continue
        postcodes = sum(bool(_POSTCODE.search(_text(line[-1]))) for line in lines[1:])
        if not _are_aligned([line[-1] for line in lines]):
            continue
        labels = [line for line in other if line]
        has_labels = side is right and fmean(len(line[-1]) for line in labels) < 2.2
        is_labelled = has_labels and not any(_POSTCODE.search(_text(line[-1])) for line in labels)
        if 1 <= postcodes <= max(len(lines) / 2, 1) and not is_labelled:
            return True
    return False


def _are_aligned(cells: Sequence[Cell]) -> bool:
    """Return whether cells share their left edge, their centre or their right edge."""
    slack = 2 * fmean(cell[0][4] - cell[0][2] for cell in cells)
    edges = [(_left(cell), (_left(cell) + _right(cell)) / 2, _right(cell)) for cell in cells]
    return any(max(edge) - min(edge) <= slack for edge in zip(*edges, strict=True))


def _left(cell: Cell) -> float:
    return cell[0][1]


def _right(cell: Cell) -> float:
    return cell[-1][3]


def _text(cell: Cell) -> str:
    return " ".join(word[0] for word in cell)
