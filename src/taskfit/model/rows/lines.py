"""A text as lines of words, each with its place across the page."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from taskfit.text.document import printed_layout
from taskfit.text.grid import layout_of

WIDTH = 1000.0
"""Every page is scaled to this width."""

_WIDE_GAP = 0.7
"""In heights of a line: the gap that parts two cells."""
_RULE = re.compile(r"[|¦│]+|[-_=.·*~+:─]{3,}")
_DAY = r"\d{1,2}/\d{1,2}(?:/\d{2,4})?"
_TWO_VALUES = re.compile(
    rf"({_DAY})[-\u2013]({_DAY})|(\d+)([x\xd7])|([x\xd7@])(\d[\d.,]*)", re.IGNORECASE
)
"""A period, or a figure with the sign for "times" or "at"."""


@dataclass(frozen=True, slots=True)
class LineWord:
    """`text[start:end]`. Words and lines are numbered through the text, from the top left."""

    number: int
    line: int
    text: str
    start: int
    end: int
    left: float
    right: float


@dataclass(frozen=True)
class Phrase:
    """Words that follow each other in one line."""

    words: tuple[LineWord, ...]

    @cached_property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @cached_property
    def numbers(self) -> list[int]:
        return [word.number for word in self.words]

    @cached_property
    def is_figure(self) -> bool:
        """Whether it is mostly digits, as an amount, a date or a code is."""
        return sum(map(str.isdigit, self.text)) > 0.4 * sum(map(str.isalnum, self.text))

    @property
    def line(self) -> int:
        return self.words[0].line

    @property
    def left(self) -> float:
        return self.words[0].left

    @property
    def right(self) -> float:
        return self.words[-1].right


@dataclass(frozen=True)
class Line:
    """The words at one height of a page, from left to right."""

    number: int
    page: int
    middle: float
    height: float
    words: tuple[LineWord, ...]

    @cached_property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @cached_property
    def phrases(self) -> list[Phrase]:
        """Its words, parted at each wide gap."""
        return split_at_gaps(self.words, _WIDE_GAP * self.height)

    @cached_property
    def figures(self) -> int:
        """How many of its phrases are mostly digits."""
        return sum(phrase.is_figure for phrase in self.phrases)


def split_at_gaps(words: Iterable[LineWord], gap: float) -> list[Phrase]:
    """Return the words of a line as phrases, with more than `gap` between two of them."""
    groups: list[list[LineWord]] = []
    for word in words:
        if not groups or word.left - groups[-1][-1].right > gap:
            groups.append([])
        groups[-1].append(word)
    return [Phrase(tuple(group)) for group in groups]


def overlap(one: LineWord | Phrase, other: LineWord | Phrase) -> float:
    """Return the width that both cover. It is negative for a gap between them."""
    return min(one.right, other.right) - max(one.left, other.left)


def spans_of(text: str, phrases: Iterable[Phrase]) -> tuple[tuple[int, int], ...]:
    """Return the fewest spans that have the phrases' words, and none across a line or a tab."""
    spans: list[tuple[int, int]] = []
    for phrase in phrases:
        for word in phrase.words:
            between = text[spans[-1][1] : word.start] if spans else "\n"
            follows = not between.strip(" -\u2013") and word.start >= spans[-1][1]
            spans.append((spans.pop()[0] if follows else word.start, word.end))
    return tuple(spans)


def read_lines(text: str) -> list[Line]:
    r"""Return a text's lines as they stand on its pages, without rules and leading dots.

    >>> [[phrase.text for phrase in line.phrases] for line in read_lines("| Green tea | 2x |")]
    [['Green tea', '2 x']]
    """
    lines: list[Line] = []
    count = 0
    for page, middle, height, boxes in _merge_runs(_read_runs(text)):
        words = tuple(
            LineWord(number, len(lines), text[start:end], start, end, left, right)
            for number, (left, right, start, end) in enumerate(sorted(boxes), count)
        )
        lines.append(Line(len(lines), page, middle, height, words))
        count += len(words)
    return lines


_Box = tuple[float, float, int, int]
"""Left, right, start and end."""
_Run = tuple[int, float, float, list[_Box]]
"""A page, a middle, a height, and the words there."""


def _read_runs(text: str) -> Iterator[_Run]:
    """Yield the text's own lines. Those of two blocks that stand side by side come apart."""
    is_drawn = printed_layout(text) is None and "|" in text
    layout = layout_of(text.replace("|", "\t") if is_drawn else text)
    scales = WIDTH / layout.page_sizes[layout.pages - 1, 0].clip(min=1)
    boxes = (layout.boxes * scales[:, None]).tolist()
    spans, pages = layout.spans.tolist(), layout.pages.tolist()
    firsts = [
        number
        for number, (start, _) in enumerate(spans)
        if number == 0
        or "\n" in text[spans[number - 1][1] : start]
        or boxes[number][2] < boxes[number - 1][0]
    ]
    for first, end in zip(firsts, [*firsts[1:], len(spans)], strict=False):
        kept = [n for n in range(first, end) if not _RULE.fullmatch(text, *spans[n])]
        if kept:
            middle = median(boxes[n][1] + boxes[n][3] for n in kept) / 2
            height = max(median(boxes[n][3] - boxes[n][1] for n in kept), 1.0)
            words = [box for n in kept for box in _split_word(text, spans[n], boxes[n])]
            yield pages[first], middle, height, words


def _split_word(text: str, span: Sequence[int], box: Sequence[float]) -> Iterator[_Box]:
    start, end = span
    step = (box[2] - box[0]) / (end - start)
    match = _TWO_VALUES.fullmatch(text, start, end)
    parts = [part for part in match.regs[1:] if part[0] >= 0] if match else [(start, end)]
    for first, last in parts:
        yield box[0] + step * (first - start), box[0] + step * (last - start), first, last


def _merge_runs(runs: Iterable[_Run]) -> list[_Run]:
    merged: list[_Run] = []
    for page, middle, height, words in sorted(runs):
        if merged and merged[-1][0] == page:
            _, last_middle, last_height, last_words = merged[-1]
            is_beside = min(words)[0] >= max(last_words)[1] or max(words)[1] <= min(last_words)[0]
            if is_beside and middle - last_middle < min(height, last_height) / 2:
                last_words += words
                continue
        merged.append((page, middle, height, words))
    return merged
