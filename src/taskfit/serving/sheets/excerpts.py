"""A long text cut down to the places of its values."""

from collections.abc import Callable, Sequence

Span = tuple[int, int]

_AROUND = 40
_GAP = " … "


def excerpt(
    text: str, spans: Sequence[Span], most: int
) -> tuple[str, Callable[[Span], list[Span]]]:
    """Return about `most` characters, and what gives a span's place in them, if it has one.

    >>> shown, move = excerpt("a " * 300 + "Total 5", [(606, 607)], 200)
    >>> [shown[start:end] for start, end in move((606, 607))], len(shown) < 250
    (['5'], True)
    """
    windows = [(0, min(len(text), most))]
    if any(end > most for _, end in spans):
        windows = [(0, most // 4)]
        for start, end in sorted(spans):
            start, end = max(start - _AROUND, 0), min(end + _AROUND, start + most, len(text))
            if sum(b - a for a, b in windows) > 2 * most:
                break
            if start <= windows[-1][1]:
                start, end = windows[-1][0], max(windows.pop()[1], end)
            windows.append((start, end))

    def move(span: Span) -> list[Span]:
        offset = 0
        for start, end in windows:
            if start <= span[0] < end:
                return [(offset + span[0] - start, offset + min(span[1], end) - start)]
            offset += end - start + len(_GAP)
        return []

    ending = "…" if windows[-1][1] < len(text) else ""
    return _GAP.join(text[start:end] for start, end in windows) + ending, move
