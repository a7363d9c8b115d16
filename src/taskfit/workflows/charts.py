"""The report's two charts, as inline SVG. Both axes run from 0 to 1."""

from collections.abc import Iterable, Sequence

from taskfit.metrics.confidence import Bin, Coverage

_LEFT, _TOP, _WIDTH, _HEIGHT = 60, 15, 320, 260
Point = tuple[float, float]


def calibration(bins: Sequence[Bin]) -> str:
    """A dot's area follows its rows."""
    most = max(entry.rows for entry in bins)
    marks = [_line("guide", [(0, 0), (1, 1)])]
    marks.append(_line("curve", [(entry.confidence, entry.accuracy) for entry in bins]))
    marks += [_dot((b.confidence, b.accuracy), 2 + 6 * (b.rows / most) ** 0.5) for b in bins]
    return _chart("confidence", marks)


def coverage(curve: Sequence[Coverage], wanted: float) -> str:
    lows, highs = ([(c.coverage, c.interval[side]) for c in curve] for side in (0, 1))
    points = [(c.coverage, c.accuracy) for c in curve]
    marks = [_line("band", [*lows, *reversed(highs)]), _line("guide", [(0, wanted), (1, wanted)])]
    return _chart("rows answered", [*marks, _line("curve", points), _dot(points[0], 3)])


def _chart(across: str, marks: Iterable[str]) -> str:
    parts = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = _place((share, share))
        parts += [_line("grid", [(0, share), (1, share)]), _line("grid", [(share, 0), (share, 1)])]
        parts.append(f'<text x="{x}" y="{_TOP + _HEIGHT + 18}">{share:.0%}</text>')
        parts.append(f'<text x="{_LEFT - 20}" y="{y + 4}">{share:.0%}</text>')
    x, y = _place((0.5, 0.5))
    parts.append(f'<text x="{x}" y="{_TOP + _HEIGHT + 38}">{across}</text>')
    parts.append(f'<text transform="translate(12 {y}) rotate(-90)">accuracy</text>')
    opening = f'<svg viewBox="0 0 400 320" role="img" aria-label="Accuracy against {across}">'
    return "".join([opening, *parts, *marks, "</svg>"])


def _line(kind: str, points: Iterable[Point]) -> str:
    places = " ".join(f"{x},{y}" for x, y in map(_place, points))
    return f'<polyline class="{kind}" points="{places}"/>'


def _dot(point: Point, radius: float) -> str:
    x, y = _place(point)
    return f'<circle cx="{x}" cy="{y}" r="{radius:.1f}"/>'


def _place(point: Point) -> Point:
    return round(_LEFT + point[0] * _WIDTH, 1), round(_TOP + (1 - point[1]) * _HEIGHT, 1)
