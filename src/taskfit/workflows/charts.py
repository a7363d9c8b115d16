"""What the report's charts show. Both axes run from 0 to 1, and the template draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from taskfit.metrics.confidence import Bin, Coverage

Point = tuple[float, float]


@dataclass(frozen=True)
class Dot:
    """A marked point. Its radius is in pixels."""

    centre: Point
    radius: float


@dataclass(frozen=True)
class Chart:
    """Accuracy against `x_title`: a curve, a dashed guide, and a band around the curve."""

    x_title: str
    curve: Sequence[Point]
    guide: Sequence[Point]
    dots: Sequence[Dot]
    band: Sequence[Point] = ()


def chart_calibration(bins: Sequence[Bin]) -> Chart:
    """Return accuracy against confidence. A dot's area grows with its rows."""
    most_rows = max(entry.rows for entry in bins)
    points = []
    dots = []
    for entry in bins:
        point = (entry.confidence, entry.accuracy)
        points.append(point)
        dots.append(Dot(point, radius=2 + 6 * math.sqrt(entry.rows / most_rows)))
    return Chart(x_title="confidence", curve=points, guide=[(0, 0), (1, 1)], dots=dots)


def chart_coverage(curve: Sequence[Coverage], wanted_accuracy: float) -> Chart:
    """Return accuracy against the share of rows answered, with its interval as a band."""
    points = []
    lower_edge = []
    upper_edge = []
    for entry in curve:
        low, high = entry.interval
        points.append((entry.coverage, entry.accuracy))
        lower_edge.append((entry.coverage, low))
        upper_edge.append((entry.coverage, high))
    return Chart(
        x_title="rows answered",
        curve=points,
        guide=[(0, wanted_accuracy), (1, wanted_accuracy)],
        dots=[Dot(points[0], radius=3)],
        band=[*lower_edge, *reversed(upper_edge)],
    )
