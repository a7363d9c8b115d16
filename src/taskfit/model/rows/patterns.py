"""Lines that are set alike, as the rows of one table are, and the columns that they form."""

from collections.abc import Sequence
from dataclasses import dataclass

from taskfit.model.rows.lines import Line, Phrase, overlap

_ALIKE = 0.6
"""The share of two lines' phrases that stand under each other, from which they are one pattern."""
_OPEN_PATTERNS = 8
_COMPARED_LINES = 3
_HEADING_REACH = 4
"""In lines."""


@dataclass(frozen=True)
class Pattern:
    """Lines with several phrases each, and the lines without figures just above the first."""

    lines: list[Line]
    headings: list[Line]

    def columns(self) -> list[list[Phrase]]:
        """Return the phrases in groups that stand under each other, each with one of a line."""
        columns: list[list[Phrase]] = []
        for line in sorted(self.lines, key=lambda line: -len(line.phrases)):
            free = list(columns)
            for phrase in line.phrases:
                under = max(free, key=lambda column: _fit(phrase, column), default=None)
                if under is None or _fit(phrase, under) <= 0:
                    columns.append([phrase])
                else:
                    free.remove(under)
                    under.append(phrase)
        return columns


def find_patterns(lines: Sequence[Line]) -> list[Pattern]:
    """Return the patterns, from the top. A new heading starts a new one."""
    patterns: list[Pattern] = []
    recent: list[Pattern] = []
    for line in lines:
        if len(line.phrases) < 2:
            continue
        best = max(recent, key=lambda pattern: _likeness(line, pattern), default=None)
        if best is None or _likeness(line, best) < _ALIKE:
            best = Pattern([], _find_headings(lines, line))
            patterns.append(best)
        best.lines.append(line)
        recent = [each for each in recent if each is not best and not _is_ended(each, line)]
        recent = [*recent[1 - _OPEN_PATTERNS :], best]
    return patterns


def _is_ended(pattern: Pattern, line: Line) -> bool:
    last = pattern.lines[-1]
    is_heading = not line.figures and last.figures and len(line.phrases) >= 0.75 * len(last.phrases)
    return bool(is_heading) and all(line.text != heading.text for heading in pattern.headings)


def _find_headings(lines: Sequence[Line], first: Line) -> list[Line]:
    above = lines[max(first.number - _HEADING_REACH, 0) : first.number]
    return [line for line in above if line.figures <= len(line.phrases) / 3]


def _likeness(line: Line, pattern: Pattern) -> float:
    def share(other: Line) -> float:
        matches = sum(any(_match(p, q, line.height) for q in other.phrases) for p in line.phrases)
        return 2 * matches / (len(line.phrases) + len(other.phrases))

    return max(map(share, pattern.lines[-_COMPARED_LINES:]))


def _match(one: Phrase, other: Phrase, slack: float) -> bool:
    left, right = one.left - other.left, one.right - other.right
    is_aligned = min(abs(left), abs(right), abs(left + right) / 2) <= slack
    return is_aligned and one.is_figure == other.is_figure


def _fit(phrase: Phrase, column: Sequence[Phrase]) -> float:
    return overlap(phrase, column[0]) + overlap(phrase, column[-1])
