"""Finding the cells of labelled rows in their text: each in its own row, and none twice."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from statistics import median

from taskfit.model.rows.lines import Line, LineWord, Phrase, overlap, spans_of
from taskfit.text.fields import ColumnDefinition, TableRow
from taskfit.values.parsing import parse_value
from taskfit.values.spelling import is_boundary

Cell = tuple[Phrase, ...]
"""A phrase for each line. Its first and last word may be cut to what is labelled."""
PlacedRow = dict[str, Cell]

_MOST_LINES_APART = 8
_MOST_LINES_SKIPPED = 2
"""Between two lines of a cell, where others stand at heights in between."""
_MOST_WORDS = 4
"""Of a figure or a date."""
_MOST_CENTRES = 60


def place_rows(
    lines: Sequence[Line], columns: Mapping[str, ColumnDefinition], rows: Sequence[TableRow]
) -> list[PlacedRow]:
    """Return where each row's cells stand. One that the text does not have is left out."""
    index = _Index(lines)
    find = cache(lambda name, value: index.find(value, columns[name]))
    mentions = [
        {name: find(name, row[name]) for name in columns if name in row and find(name, row[name])}
        for row in rows
    ]
    # A value that stands twice in its line, as a price and an amount do, follows its column.
    lefts = defaultdict(list)
    for row, placed in zip(mentions, _choose(mentions, {}), strict=True):
        for name, cell in placed.items():
            if sum(other[0].line == cell[0].line for other in row[name]) == 1:
                lefts[name].append(cell[0].left)
    return _choose(mentions, {name: median(each) for name, each in lefts.items()})


def column_spans(text: str, rows: Sequence[PlacedRow], name: str) -> list[tuple[int, int]]:
    """Return the spans of a column's cells. A cell that wraps has one for each line."""
    return [span for row in rows if name in row for span in spans_of(text, row[name])]


def _choose(
    mentions: Sequence[Mapping[str, Sequence[Cell]]], lefts: Mapping[str, float]
) -> list[PlacedRow]:
    taken: set[int] = set()
    placed = []
    last = -1
    for row in mentions:
        free = {n: [c for c in cells if taken.isdisjoint(_starts(c))] for n, cells in row.items()}
        rarest = min(filter(None, free.values()), key=len, default=[])
        centres = sorted({cell[0].line for cell in rarest}, key=lambda line: (line <= last, line))
        tried = [_place_near(line, free, lefts) for line in centres[:_MOST_CENTRES]]
        _, best = min(tried, key=lambda pair: pair[0], default=(0.0, {}))
        placed.append(best)
        for cell in best.values():
            taken.update(_starts(cell))
            last = cell[0].line
    return placed


def _place_near(
    line: int, free: Mapping[str, Sequence[Cell]], lefts: Mapping[str, float]
) -> tuple[float, PlacedRow]:
    """Return the row's cells that are nearest to a line, and how far they are in all."""

    def distance(name: str, cell: Cell) -> float:
        below = min((phrase.line - line for phrase in cell), key=abs)
        aside = abs(cell[0].left - lefts[name]) / 200 if name in lefts else 0
        return max(below, -1.2 * below) + (aside > 0.25) * 0.3 + 1e-3 * aside

    row: PlacedRow = {}
    used: set[int] = set()
    total = 0.0
    # Long values first, so that the 2 of "Size 2" is not taken for the quantity.
    for name in sorted(free, key=lambda name: -len(_starts(free[name][0])) if free[name] else 0):
        near = [cell for cell in free[name] if abs(cell[0].line - line) <= _MOST_LINES_APART]
        near = [cell for cell in near if used.isdisjoint(_starts(cell))]
        if near:
            row[name] = min(near, key=lambda cell: distance(name, cell))
            used.update(_starts(row[name]))
        total += round(distance(name, row[name]), 2) if near else _MOST_LINES_APART
    return total, row


def _starts(cell: Cell) -> list[int]:
    return [word.start for phrase in cell for word in phrase.words]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


class _Index:
    """The lines' letters without their spaces, in which a value is looked for."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        self._letters = ["".join(_plain(word.text) for word in line.words) for line in lines]

    def find(self, value: str, column: ColumnDefinition) -> list[Cell]:
        """Return the value's mentions: whole words if there are any, else parts of words."""
        words = _plain(value).split()
        found = [cell for line in self._lines for cell in self._spell(words, line)]
        whole = [cell for cell in found if all(map(self._is_whole, cell))]
        return whole or list(self._mean(value, column)) or found

    def _is_whole(self, phrase: Phrase) -> bool:
        line = self._lines[phrase.line].words
        return all(
            sum(map(str.isalnum, word.text))
            == sum(map(str.isalnum, line[word.number - line[0].number].text))
            for word in (phrase.words[0], phrase.words[-1])
        )

    def _spell(self, words: list[str], line: Line, above: Phrase | None = None) -> Iterator[Cell]:
        """Yield the mentions that start in this line. They may go on below."""
        letters = self._letters[line.number]
        if words[0] not in letters:
            return
        for match in re.finditer(f"(?={re.escape(words[0])})", letters):
            end, count = match.start(), 0
            while count < len(words) and letters.startswith(words[count], end):
                end, count = end + len(words[count]), count + 1
            phrase = _cut(line, match.start(), end)
            if phrase is None or (above is not None and overlap(phrase, above) < -line.height):
                continue
            if count == len(words):
                yield (phrase,)
                continue
            for lower in self._lines[line.number + 1 : line.number + 2 + _MOST_LINES_SKIPPED]:
                rest = next(self._spell(words[count:], lower, phrase), None)
                if rest is not None:
                    yield (phrase, *rest)
                    break

    def _mean(self, value: str, column: ColumnDefinition) -> Iterator[Cell]:
        """Yield what says the same in another way: a spreadsheet turns £9.50 into 9.5."""
        meaning = None if column.type == "text" else parse_value(column.type, value).value
        for line in self._lines if meaning is not None else ():
            for phrase in line.phrases:
                whole = [phrase] if 1 < len(phrase.words) <= _MOST_WORDS else []
                for part in [*whole, *(Phrase((word,)) for word in phrase.words)]:
                    has_digit = any(map(str.isdigit, part.text))
                    if has_digit and parse_value(column.type, part.text).value == meaning:
                        yield (part,)
                        break


def _cut(line: Line, start: int, end: int) -> Phrase | None:
    """Return the line's letters from `start` to `end`, unless that splits a word or a number."""
    words = []
    offset = 0
    for word in line.words:
        length = len(_plain(word.text))
        first, last = max(start - offset, 0), min(end - offset, length)
        offset += length
        if last - first == length:
            words.append(word)
        elif first < last:
            if length != len(word.text) or not all(
                is_boundary(word.text, n) for n in (first, last)
            ):
                return None
            span = (word.start + first, word.start + last)
            text = word.text[first:last]
            words.append(LineWord(word.number, word.line, text, *span, word.left, word.right))
    return Phrase(tuple(words))
