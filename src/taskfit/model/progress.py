"""Telling a caller how far some work has come."""

from collections.abc import Callable

OnProgress = Callable[[float], object]
"""Takes the share of the work that is done, from 0 to 1."""


def ignore_progress(share: float) -> None:
    """Do nothing: the default of every `on_progress`."""


def part_of(on_progress: OnProgress, start: float, size: float) -> OnProgress:
    """Return the callback for a step that begins at `start` and is `size` of the whole work."""
    return lambda share: on_progress(start + share * size)
