"""From the words of each column to rows. A row has one line with its figures, and any around it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from taskfit.arrays import Array
from taskfit.model.rows.lines import Line, Phrase, overlap

Row = dict[int, list[Phrase]]
"""By a column's number, its cell: a phrase for each line that it takes."""
_Part = dict[int, Phrase]
"""What one line has of a row."""

_FURTHEST = 2.4
"""In heights of a line: how far a part of a row may be from the one before it."""
_CLEAR_GAP = 1.2
"""A gap that is this many times any other between two rows is where they part."""


def join_rows(lines: Sequence[Line], shares: Array, wraps: Sequence[bool]) -> list[Row]:
    """Return the rows, from the top.

    Args:
        lines: The text's lines.
        shares: The probability that each word is in each column, [columns, words].
        wraps: For each column, whether a cell may take several lines.
    """
    parts = [part for line in lines for part in _read_parts(line, shares, wraps)]
    if not parts:
        return []
    starts = _find_starts(parts, wraps)
    # Where the first row has its words above its figures, so have the others.
    leads = starts[0] > 0 and _gap(lines, parts[starts[0] - 1], parts[starts[0]]) < _FURTHEST
    edges = [_find_edge(lines, parts, a, b, leads) for a, b in pairwise(starts)]
    rows = [
        _gather(lines, parts[first:end], start - first, wraps)
        for first, start, end in zip([0, *edges], starts, [*edges, len(parts)], strict=True)
    ]
    usual = max(map(len, rows))
    return [row for row in rows if len(row) > 1 or usual == 1]


def _read_parts(line: Line, shares: Array, wraps: Sequence[bool]) -> Iterator[_Part]:
    """Yield the line's cells: in one part, unless it has several rows, as a sentence may."""
    own = shares[:, line.words[0].number : line.words[-1].number + 1]
    columns = np.where(own.max(0) >= 0.5, own.argmax(0), -1).tolist()
    cells = [
        (column, Phrase(tuple(word for _, word in group)))
        for column, group in groupby(zip(columns, line.words, strict=True), lambda pair: pair[0])
        if column >= 0
    ]
    repeats = sum(count > 1 for count in Counter(column for column, _ in cells).values())
    part: _Part = {}
    for column, phrase in cells:
        if column in part and repeats >= min(2, len(shares)):
            yield part
            part = {}
        rivals = [phrase, part.get(column, phrase)]
        pool = np.sum if wraps[column] else np.mean
        part[column] = max(rivals, key=lambda p: pool(shares[column, [w.number for w in p.words]]))
    if part:
        yield part


def _find_starts(parts: Sequence[_Part], wraps: Sequence[bool]) -> list[int]:
    """Return the one part of each row that has the column which rows lack least, or most others."""
    weights: Counter[int] = Counter()
    for part in parts:
        weights.update(dict.fromkeys(part, len(part)))
    key = max(weights, key=lambda column: (not wraps[column], weights[column], column))
    sizes = sorted(len(part) for part in parts if key in part)
    enough = max(sizes[len(sizes) // 2] * 0.6, 2)
    beside = {column for part in parts if key in part for column in part}
    if wraps[key]:
        return [n for n, part in enumerate(parts) if len(part) >= min(enough, sizes[-1])]
    return [
        number
        for number, part in enumerate(parts)
        if key in part or (len(part) >= enough and any(c in beside and not wraps[c] for c in part))
    ]


def _gap(lines: Sequence[Line], upper: _Part, lower: _Part) -> float:
    """Return how far apart two parts are, in heights of a line."""
    one, other = (lines[next(iter(part.values())).line] for part in (upper, lower))
    if one.page != other.page:
        return np.inf
    return (other.middle - one.middle) / max(one.height, other.height)


def _find_edge(
    lines: Sequence[Line], parts: Sequence[_Part], upper: int, lower: int, leads: bool
) -> int:
    """Return the first part of the row that starts at `lower`, the one before it at `upper`."""
    gaps = [_gap(lines, parts[number], parts[number + 1]) for number in range(upper, lower)]
    widest = int(np.argmax(gaps))
    others = gaps[:widest] + gaps[widest + 1 :]
    lacking = [n for n in range(upper + 1, lower) if not parts[n].keys() & parts[lower].keys()]
    if not leads and not lacking:
        return lower
    if not others or gaps[widest] > _CLEAR_GAP * max(others):
        return upper + 1 + widest
    if leads:
        return lacking[0] if lacking else lower
    is_spare = parts[lower - 1].keys() <= parts[upper].keys() and lower - 1 in lacking
    return lower - 1 if is_spare else lower


def _gather(
    lines: Sequence[Line], parts: Sequence[_Part], start: int, wraps: Sequence[bool]
) -> Row:
    """Return the row of the part at `start`, with what the parts near it add."""
    row = {column: [phrase] for column, phrase in parts[start].items()}
    for numbers in (range(start + 1, len(parts)), range(start - 1, -1, -1)):
        for number in numbers:
            upper = number - (number > start)
            if _gap(lines, parts[upper], parts[upper + 1]) > _FURTHEST:
                break
            for column, phrase in parts[number].items():
                cell = row.setdefault(column, [])
                if not cell or (wraps[column] and any(overlap(phrase, p) > 0 for p in cell)):
                    cell.append(phrase)
    return {column: sorted(row[column], key=lambda phrase: phrase.line) for column in sorted(row)}
