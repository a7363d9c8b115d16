"""Grouping texts of similar length, so that little is spent on padding."""

from collections.abc import Sequence

MAX_TOKENS = 2048
MAX_PADDING = 64
"""About what one more forward call costs on a CPU, in tokens."""


def batches(lengths: Sequence[int]) -> list[list[int]]:
    """The positions of `lengths` in batches, longest first."""
    groups: list[list[int]] = []
    longest = padding = 0
    for position in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        padding += longest - lengths[position]
        if not groups or padding > MAX_PADDING or longest * (len(groups[-1]) + 1) > MAX_TOKENS:
            groups.append([])
            longest, padding = lengths[position], 0
        groups[-1].append(position)
    return groups
