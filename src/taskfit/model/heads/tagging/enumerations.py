"""Values that stand side by side, as in "Leeds, Oslo and Boston", for a field that is a list."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from itertools import pairwise

from taskfit.model.heads.tagging.tokens import Span

_ITEM = r"(?:(?!(?:and|or) )[^\s,.;:()]{1,40} ){0,3}[^\s,.;:()]{1,40}"
_ENUMERATION = re.compile(rf"(?:, (?!(?:and|or) ){_ITEM}){{1,30}}?,? (?:and|or) ")
_SEPARATOR = re.compile(r",? (?:and|or) |, ")
_ONE_NAME = 0.85
"""From this probability on, a span with commas is one value, such as a ministry's name."""


def share_among_items(text: str, spans: dict[Span, float], share: float) -> dict[Span, float]:
    """Return the spans' probabilities, once items are apart and vouch for each other.

    An item gains `share` of the chance that another item of its enumeration is a value.
    """
    groups = [
        [separator.span() for separator in _SEPARATOR.finditer(text, *found.span())]
        for found in _ENUMERATION.finditer(text)
    ]
    separators = [separator for group in groups for separator in group]
    apart: dict[Span, float] = defaultdict(float)
    for (start, end), probability in spans.items():
        inside = separators[bisect_right(separators, (start,)) : bisect_right(separators, (end,))]
        is_cut = probability < _ONE_NAME
        edges = [start, *(edge for each in inside if is_cut for edge in each), end]
        for piece in zip(edges[::2], edges[1::2], strict=True):
            if piece[0] < piece[1]:
                apart[piece] = min(apart[piece] + probability, 1.0)
    by_chance = sorted(apart, key=apart.__getitem__)
    ending, starting = {span[1]: span for span in by_chance}, {span[0]: span for span in by_chance}
    for group in groups:
        between = [(before[1], after[0]) for before, after in pairwise(group)]
        items = [ending.get(group[0][0]), *between, starting.get(group[-1][1])]
        chances = {item: apart[item] for item in items if item in apart}
        for item, chance in chances.items():
            none = math.prod(1 - each for other, each in chances.items() if other != item)
            apart[item] = chance + (1 - chance) * share * (1 - none)
    return apart
