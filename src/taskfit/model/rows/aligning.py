"""The tagger judges each word alone. Here the cells that stand under each other decide together."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from taskfit.arrays import Array
from taskfit.model.rows.lines import Line, Phrase
from taskfit.model.rows.patterns import Pattern, find_patterns
from taskfit.text.fields import ColumnDefinition
from taskfit.text.labels import as_words

_LEAST_SCORE = 0.05
_HEADING_WEIGHT = 0.7
_DESCRIPTION_WEIGHT = 0.5
_STRONG = 0.7
"""A pattern is a table's if it explains this share of what the best one does."""
_LEAST_STRENGTH = 0.8
_LEAST_ROW = 0.3
"""Of its pattern's score, that a line needs of its own to be a row."""
_LEAST_WORD = 0.25
"""Of the best score in its cell, that a figure or a sign needs to belong there."""
_ROOT = 4
_FILLERS = frozenset(("a", "an", "the", "of", "for", "in", "on", "is", "or", "and", "each", "was"))
_WORD = re.compile(r"[^\W\d_]+")


class _Match(NamedTuple):
    """A declared column's number, the cells that it is given, and how well they suit it."""

    column: int
    cells: list[Phrase]
    score: float


def align_columns(
    lines: Sequence[Line], shares: Array, columns: Mapping[str, ColumnDefinition], *, taught: bool
) -> Array:
    """Return the shares [columns, words], with each column's own cells raised and others at zero.

    Where no rows have `taught` the tagger, a heading that repeats a column's name counts too.
    """
    names = [] if taught else [(_roots(n), _roots(c.description)) for n, c in columns.items()]
    matched = [_match_columns(pattern, shares, names) for pattern in find_patterns(lines)]
    strengths = [sum(match.score for match in matches) for matches in matched]
    least = max(_STRONG * max(strengths, default=0), _LEAST_STRENGTH)
    aligned = shares.copy()
    for matches, strength in zip(matched, strengths, strict=True):
        if strength >= least:
            _settle(matches, lines, shares, aligned, taught)
    return aligned


def _match_columns(
    pattern: Pattern, shares: Array, names: Sequence[tuple[set[str], set[str]]]
) -> list[_Match]:
    """Give the likeliest pairs first. A cell whose words are of two columns may serve both."""
    stacks = pattern.columns()
    scores = np.array([np.mean([_peaks(shares, c) for c in stack], 0) for stack in stacks]).T
    scores *= np.sqrt([len(stack) / len(pattern.lines) for stack in stacks])
    if names:
        headings = _read_headings(stacks, pattern.headings)
        scores += _HEADING_WEIGHT * np.array([[_agree(h, *n) for h in headings] for n in names])
    matches: list[_Match] = []
    for flat in np.argsort(-scores, axis=None, kind="stable").tolist():
        column, stack = divmod(flat, len(stacks))
        score = float(scores[column, stack])
        if score < _LEAST_SCORE:
            break
        rivals = [match.column for match in matches if match.cells is stacks[stack]]
        is_free = all(_own_words(shares, stacks[stack], column, rival) for rival in rivals)
        if is_free and all(match.column != column for match in matches):
            matches.append(_Match(column, stacks[stack], min(score, 1)))
    return matches


def _own_words(shares: Array, cells: Sequence[Phrase], column: int, rival: int) -> bool:
    """Return whether most cells have words that are clearly the one's, and others the other's."""
    leads = [shares[column, cell.numbers] - shares[rival, cell.numbers] for cell in cells]
    return sum(lead.max() > 0.2 and lead.min() < -0.2 for lead in leads) > len(cells) / 2


def _settle(
    matches: Sequence[_Match], lines: Sequence[Line], shares: Array, out: Array, taught: bool
) -> None:
    by_line: dict[int, list[tuple[_Match, Phrase]]] = {}
    for match in matches:
        for cell in match.cells:
            by_line.setdefault(cell.line, []).append((match, cell))
    own = {n: np.mean([_peaks(shares, c)[m.column] for m, c in row]) for n, row in by_line.items()}
    usual = np.median(list(own.values()))
    for number, row in by_line.items():
        words = lines[number].words
        out[:, words[0].number : words[-1].number + 1] = 0
        for match, cell in row if own[number] >= _LEAST_ROW * usual else ():
            mine = shares[match.column, cell.numbers]
            if not mine.any():
                continue
            is_prose = not taught and cell.words[mine.argmax()].text.isalpha()
            is_plain = [is_prose and word.text.isalpha() for word in cell.words]
            (kept,) = np.nonzero(is_plain | (mine >= _LEAST_WORD * mine.max()))
            rivals = [other.column for other, same in row if same is cell]
            chosen = cell.numbers[kept[0] : kept[-1] + 1]
            chosen = [n for n in chosen if shares[match.column, n] >= shares[rivals, n].max()]
            out[match.column, chosen] = 0.5 + (match.score + mine.max()) / 4


def _peaks(shares: Array, cell: Phrase) -> Array:
    """Return each column's best share among the cell's words: [columns]."""
    return np.asarray(shares[:, cell.numbers].max(1))


def _read_headings(stacks: Sequence[Sequence[Phrase]], headings: Sequence[Line]) -> list[set[str]]:
    """Return the words above each column. Beside it counts too, where none stand right above."""
    extents = [(min(c.left for c in stack), max(c.right for c in stack)) for stack in stacks]
    above: list[list[str]] = [[] for _ in stacks]
    beside: list[list[str]] = [[] for _ in stacks]
    for line in (line for line in headings if len(line.phrases) > 1):
        if len(line.phrases) == len(stacks):
            for number, phrase in zip(np.argsort(extents, 0)[:, 0], line.phrases, strict=True):
                above[number].append(phrase.text)
            continue
        for word in line.words:
            shared = [min(word.right, right) - max(word.left, left) for left, right in extents]
            (above if max(shared) > 0 else beside)[np.argmax(shared)].append(word.text)
    return [_roots(" ".join(one or other)) for one, other in zip(above, beside, strict=True)]


def _agree(heading: set[str], name: set[str], description: set[str]) -> float:
    named = 2 * len(heading & name) / max(len(heading) + len(name), 1)
    return named + _DESCRIPTION_WEIGHT * len(heading & description - name) / max(len(heading), 1)


def _roots(text: str) -> set[str]:
    """Return the first letters of each word, which its abbreviation mostly keeps."""
    plain = unicodedata.normalize("NFKD", as_words(text).casefold())
    words = _WORD.findall("".join(c for c in plain if not unicodedata.combining(c)))
    return {word[:_ROOT] for word in words if word not in _FILLERS}
