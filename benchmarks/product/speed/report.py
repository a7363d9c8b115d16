"""The rows of the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

HEADER = (
    "| what | taskfit | its peer | ratio | floor; target | share of the ceiling |\n"
    "| --- | --- | --- | --- | --- | --- |"
)


@dataclass(frozen=True, kw_only=True)
class Row:
    """One comparison. `share` is of the machine's ceiling, where matrix products are the work."""

    what: str
    ours: str
    peer: str
    ratio: str
    aim: str = ""
    share: float | None = None

    def __str__(self) -> str:
        share = "" if self.share is None else f"{self.share:.0%}"
        return f"| {self.what} | {self.ours} | {self.peer} | {self.ratio} | {self.aim} | {share} |"


def format_ratios(above: Sequence[float], below: Sequence[float], form: str = ".2f") -> str:
    """Return the median of the rounds' ratios, with their range if there are several."""
    ratios = [first / second for first, second in zip(above, below, strict=True)]
    if len(ratios) == 1:
        return format(ratios[0], form)
    return f"{median(ratios):{form}} ({min(ratios):{form}} to {max(ratios):{form}})"


def format_seconds(rounds: Sequence[float]) -> str:
    return f"{median(rounds):.2f} s"


def format_rate(texts: int, rounds: Sequence[float]) -> str:
    return f"{texts / median(rounds):,.0f} texts/s"
