"""Reading a long text in parts.

It imports nothing of taskfit, because an ONNX export carries a copy.
"""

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


def token_windows(ids: list[int], frame: list[int], length: int) -> list[list[int]]:
    """A text's `ids` in parts of about equal size, each of at most `length` with its frame.

    `frame`: the ids of an empty text, the last of which closes it.
    """
    if len(ids) <= length:
        return [ids]
    body = ids[len(frame) - 1 : -1]
    count = -(-len(body) // (length - len(frame)))
    cuts = [len(body) * number // count for number in range(count + 1)]
    return [frame[:-1] + body[cuts[n] : cuts[n + 1]] + frame[-1:] for n in range(count)]
