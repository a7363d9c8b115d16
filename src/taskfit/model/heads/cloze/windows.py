"""Windows that end where sentences do, so that no remark is cut in two."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from taskfit.backbones.tokenizing import Windows, WindowTokenizer
from taskfit.text.passages import sentences

_CHARACTERS_PER_TOKEN = 50
"""A generous bound: it only saves tokenizing more of a book than is read."""
_SHARE_OF_ROOM = 0.5
"""A text that must be cut anyway is cut smaller, so that one remark is not drowned."""


class SentenceTokenizer(WindowTokenizer):
    """Its windows are of about equal size. Nothing in a text is read as a special token."""

    def __call__(self, texts: Sequence[str]) -> Windows:
        room = self.length - len(self.encoder.frame)
        most = self.windows * room
        texts = [text.strip()[: most * _CHARACTERS_PER_TOKEN] for text in texts]
        tokens, counts, cut = [], [], []
        for text, read in zip(texts, self.encoder.tokenize_with_offsets(texts), strict=True):
            ids = read.ids[:most]
            cuts = [0]
            if len(ids) > room:
                starts = [start for start, _ in read.offsets[:most]]
                stops = [bisect_left(starts, start) for start, _ in sentences(text)]
                part = max(int(room * _SHARE_OF_ROOM), 1)
                while len(ids) - cuts[-1] > part:
                    cuts.append(_next_cut(stops, cuts[-1], len(ids), part))
            parts = zip(cuts, [*cuts[1:], len(ids)], strict=True)
            tokens += [self.encoder.add_special_tokens(ids[start:end]) for start, end in parts]
            counts.append(len(cuts))
            cut.append(len(read.ids) > most)
        return Windows(tokens, np.repeat(np.arange(len(counts)), counts), cut)


def _next_cut(stops: Sequence[int], start: int, total: int, room: int) -> int:
    """Return the sentence's start within reach that is nearest to an even share of what is left."""
    even = start + (total - start) / -(-(total - start) // room)
    within = stops[bisect_right(stops, start) : bisect_right(stops, start + room)]
    return min(within, key=lambda stop: abs(stop - even), default=round(even))
