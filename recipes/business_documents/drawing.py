"""Words put on pages, as a printer would: in lines, in grids of keys and values, and in tables."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

NARROW = frozenset("iljtfI.,:;'|!()/-1 ")
WIDE = frozenset("mwMW@%")
MARGIN = 36
HEIGHT = 800

Pair = tuple[str, str]


@dataclass
class Sheet:
    """A column of pages. `y` runs on from each page to the next."""

    rng: random.Random
    width: float
    size: float
    leading: float
    is_monospaced: bool
    y: float = MARGIN
    words: list[tuple[str, float, float, float, float]] = field(default_factory=list)

    @property
    def step(self) -> float:
        """The distance between two lines."""
        return self.size * self.leading

    def measure(self, text: str) -> float:
        """Return the width of a line of text."""
        if self.is_monospaced:
            return 0.58 * self.size * len(text)
        widths = (
            0.28 if c in NARROW else 0.8 if c in WIDE else 0.65 if c.isupper() else 0.52
            for c in text
        )
        return self.size * sum(widths)

    def wrap(self, text: str, width: float) -> list[str]:
        """Return the lines that a text takes."""
        lines = []
        for paragraph in text.split("\n"):
            lines.append("")
            for word in paragraph.split():
                if lines[-1] and self.measure(f"{lines[-1]} {word}") > width:
                    lines.append("")
                lines[-1] = f"{lines[-1]} {word}".lstrip()
        return [line for line in lines if line]

    def put(self, text: str, x: float, y: float, width: float, align: float = 0) -> float:
        """Write a text, and return the y below it. `align` is 0 for left, and 1 for right."""
        for line in self.wrap(text, width):
            left = x + align * (width - self.measure(line))
            for word in line.split():
                self.words.append((word, left, y, left + self.measure(word), y + self.size))
                left += self.measure(word + " ")
            y += self.step
        return y

    def put_large(self, text: str, x: float, y: float, width: float, align: float) -> float:
        """Write a title."""
        usual = self.size
        self.size *= self.rng.choice([1, 1.2, 1.5, 2])
        y = self.put(text, x, y, width, align)
        self.size = usual
        return y

    def put_pairs(self, pairs: Sequence[Pair], x: float, y: float, width: float) -> float:
        """Write keys and values in one of several styles, and return the y below them."""
        style = self.rng.choice(["inline", "aligned", "aligned", "right", "above", "above", "two"])
        if not pairs:
            return y
        if style == "above" and width > 170:
            return self._put_grid(pairs, x, y, width)
        if style == "two" and width > 380:
            half, middle = (len(pairs) + 1) // 2, width / 2
            left = self.put_list(pairs[:half], x, y, middle - 15, 0)
            return max(left, self.put_list(pairs[half:], x + middle, y, middle, 0))
        if style != "inline":
            return self.put_list(pairs, x, y, min(width, 300), style == "right")
        for key, value in pairs:
            y = self.put(f"{key}{self.rng.choice([':', ':', ':', ' :', ''])} {value}", x, y, width)
        return y

    def put_list(
        self, pairs: Sequence[Pair], x: float, y: float, width: float, align: float
    ) -> float:
        """Write a column of keys beside a column of values."""
        colon, key_align = self.rng.choice([":", ""]), self.rng.random() < 0.25
        longest = max((self.measure(key + colon) for key, _ in pairs), default=0)
        keys, gap = min(longest + 1, 0.6 * width), self.rng.uniform(4, 20)
        for key, value in pairs:
            below = self.put(key and key + colon, x, y, keys, key_align)
            y = max(below, self.put(value, x + keys + gap, y, width - keys - gap, align))
        return y

    def _put_grid(self, pairs: Sequence[Pair], x: float, y: float, width: float) -> float:
        across = max(min(int(width / self.rng.uniform(80, 150)), len(pairs)), 1)
        align, colon = self.rng.choice([0, 0, 0, 0.5]), self.rng.choice(["", "", ":"])
        cell, space = width / across, self.rng.uniform(0, 0.7) * self.step
        for first in range(0, len(pairs), across):
            row = list(enumerate(pairs[first : first + across]))
            y = max(self.put(key + colon, x + n * cell, y, cell - 9, align) for n, (key, _) in row)
            y = max(self.put(value, x + n * cell, y, cell - 9, align) for n, (_, value) in row)
            y += space
        return y

    def pages(self) -> list[dict[str, object]]:
        """Return the pages. Some are a little askew and uneven, as scans are."""
        noise = self.rng.choice([0, 0, 0.04, 0.1]) * self.size
        skew = self.rng.gauss(0, 0.006) * noise
        pages: dict[int, list[list[object]]] = {}
        for text, left, top, right, bottom in self.words:
            number = int(top // HEIGHT)
            shift = skew * left - number * HEIGHT
            edges = (left, top + shift, right, bottom + shift)
            box = [round(edge + self.rng.gauss(0, noise), 1) for edge in edges]
            pages.setdefault(number, []).append([text, *box])
        return [{"width": self.width, "height": HEIGHT, "words": each} for each in pages.values()]


class Table:
    """Columns across a sheet. Some of them may go on a second line, under the first ones."""

    def __init__(self, sheet: Sheet, headings: Sequence[str], rows: Sequence[Sequence[str]]):
        self.sheet, self.headings = sheet, headings
        rng, count = sheet.rng, len(headings)
        cells = [[row[column] for row in rows] for column in range(count)]
        longest = [max(map(sheet.measure, column)) for column in cells]
        self.gap = rng.uniform(0.6, 2) * sheet.size
        wraps = rng.random() < 0.4
        widths = [
            1 + max(min(wide, 170), *map(sheet.measure, head.split() if wraps else [head]), 0)
            for wide, head in zip(longest, headings, strict=True)
        ]
        room = sheet.width - 2 * MARGIN
        self.tiers = [list(range(count))]
        while len(self.tiers[0]) > 2 and (
            sum(widths[column] + self.gap for column in self.tiers[0]) > room * 1.1
            or (count > 4 and len(self.tiers) == 1 and rng.random() < 0.08)
        ):
            self.tiers = [self.tiers[0], self.tiers[1] if self.tiers[1:] else []]
            self.tiers[1].append(self.tiers[0].pop(rng.randrange(1, len(self.tiers[0]) - 1)))
        self.places: dict[int, tuple[float, float]] = {}
        for tier in self.tiers:
            spare = (room - sum(widths[column] + self.gap for column in tier)) / len(tier)
            x, extra = MARGIN, max(spare, 0) * rng.choice([1, 1, 0.4])
            for column in tier:
                self.places[column] = (x, widths[column] + extra)
                x += widths[column] + extra + self.gap
        figures = [sum(map(str.isdigit, "".join(c))) > len("".join(c)) / 2.5 for c in cells]
        self.aligns = [rng.choice([1, 1, 0.5, 0] if f else [0, 0, 0, 0, 0.5]) for f in figures]
        self.vertical = rng.choice([0, 0, 0, 0, 0, 0.5, 1])

    def put_heading(self) -> None:
        """Write the headings, which need not be aligned as their cells are."""
        own = self.sheet.rng.choice([None, None, 0, 0.5])
        self.put_row(self.headings, self.aligns if own is None else [own] * len(self.aligns))

    def put_row(self, cells: Sequence[str], aligns: Sequence[float] | None = None) -> None:
        """Write one row at the sheet's y."""
        sheet = self.sheet
        for tier in self.tiers:
            heights = {n: len(sheet.wrap(cells[n], self.places[n][1])) for n in tier}
            for column in tier:
                x, width = self.places[column]
                lower = self.vertical * (max(heights.values()) - heights[column]) * sheet.step
                sheet.put(cells[column], x, sheet.y + lower, width, (aligns or self.aligns)[column])
            sheet.y += max(heights.values()) * sheet.step
