"""Reading a long text in overlapping parts."""

from collections.abc import Sequence


def windows(text: str, offsets: Sequence[tuple[int, int]], size: int) -> list[tuple[int, int]]:
    """(start, end) in characters, of at most `size` tokens each; `offsets` are the tokens'.

    Neighbours share about a third of their tokens, and where possible no word is cut.
    """
    if len(offsets) <= size:
        return [(0, len(text))]

    def word_start(token: int) -> int:
        """The nearest token, at or a little before `token`, that starts a word."""
        near = range(token, token - size // 6 - 1, -1)
        spaced = (n for n in near if text[offsets[n - 1][1] : offsets[n - 1][1] + 1].isspace())
        return next(spaced, token)

    found, first = [], 0
    while first + size < len(offsets):
        last = word_start(first + size)
        found.append((offsets[first][0], offsets[last - 1][1]))
        first = max(word_start(last - size // 3), first + 1)
    return [*found, (offsets[first][0], len(text))]
