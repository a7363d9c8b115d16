"""Reading a long text in parts.

It imports nothing of taskfit, because an ONNX export carries a copy.
"""

import math
from collections.abc import Sequence
from itertools import pairwise


def windows(text: str, offsets: Sequence[tuple[int, int]], size: int) -> list[tuple[int, int]]:
    """Return the start and end, in characters, of windows of at most `size` tokens.

    Neighbours share about a third of their tokens, and where possible no word is cut.

    Args:
        text: The whole text.
        offsets: The start and end of each of its tokens.
        size: The most tokens in a window.
    """
    if len(offsets) <= size:
        return [(0, len(text))]

    def find_word_start(token: int) -> int:
        """Return the nearest token, at or a little before `token`, that starts a word."""
        for candidate in range(token, token - size // 6 - 1, -1):
            previous_end = offsets[candidate - 1][1]
            if text[previous_end : previous_end + 1].isspace():
                return candidate
        return token

    spans = []
    first = 0
    while first + size < len(offsets):
        after_last = find_word_start(first + size)
        spans.append((offsets[first][0], offsets[after_last - 1][1]))
        first = max(find_word_start(after_last - size // 3), first + 1)
    spans.append((offsets[first][0], len(text)))
    return spans


def token_windows(ids: list[int], frame: list[int], length: int) -> list[list[int]]:
    """Split a text's ids into rows of about equal size, each with the special tokens.

    Args:
        ids: The whole text's ids, with the special tokens.
        frame: The ids of an empty text, the last of which closes it.
        length: The most ids in a row.

    >>> token_windows([101, 1, 2, 3, 4, 102], frame=[101, 102], length=5)
    [[101, 1, 2, 102], [101, 3, 4, 102]]
    """
    if len(ids) <= length:
        return [ids]
    opening, closing = frame[:-1], frame[-1:]
    body = ids[len(opening) : -1]
    count = math.ceil(len(body) / (length - len(frame)))
    cuts = [len(body) * number // count for number in range(count + 1)]
    return [opening + body[start:end] + closing for start, end in pairwise(cuts)]
