"""AMAL on validation classes, against its layers, its updates and its inner steps on z.

python benchmarks/papers/amal_depth.py [RECIPE] --data DIR -o OUTPUT [--only VARIANT...]

Each variant changes one thing, and has its control with fixed gates. The same command goes on from
where it was stopped. It writes OUTPUT/table.md and OUTPUT/depth.png.
"""

from pathlib import Path
from statistics import fmean

from amal_table import Comparison
from matplotlib.figure import Figure
from results import (
    RECIPES,
    Rows,
    format_lead,
    format_score,
    format_table,
    make_parser,
    run_script,
    write_text,
)

from taskfit.metrics.intervals import bootstrap

METHODS = {"amal": "AMAL", "fixed-gates": "fixed gates"}
SHOTS = (1, 5)


def vary(layers: int = 7, updates: int = 400, z: int | None = None) -> dict:
    """Return a recipe's changes. Steps on z do nothing unless the gates' generator learns apace."""
    changes = {
        "generator.adapter.layers": layers,
        "optimisation.steps": updates,
        "optimisation.decay_every": max(updates // 10, 1),
        "validation.every": max(updates // 4, 1),
    }
    if z is not None:
        changes["generator.inner.gate_steps"] = changes["generator.inner.training_gate_steps"] = z
        changes["optimisation.gate_rate"] = 0.0005
    return changes


AXES = {
    "adapted layers": {n: (f"layers-{n}", vary(layers=n)) for n in (2, 4, 7, 12)},
    "updates": {n: (f"updates-{n}", vary(updates=n)) for n in (100, 400)},
    "inner steps on z": {n: (f"z-{n}", vary(z=n)) for n in (0, 1, 3)},
}
CENTRE = AXES["updates"][400] = AXES["adapted layers"][7]
"""The variant from which the others depart."""

Scores = dict[str, dict[int, list[Rows]]]
"""By axis and point: each method's episodes, at all the shots."""


def plot(scores: Scores, path: Path) -> None:
    """Draw each axis, with the 95% intervals."""
    figure = Figure((9, 2.8), layout="constrained")
    panels = figure.subplots(1, len(scores), sharey=True, squeeze=False)[0]
    for axes, (axis, points) in zip(panels, scores.items(), strict=True):
        for name, runs in zip(METHODS.values(), zip(*points.values(), strict=True), strict=True):
            accuracies = [[100 * row["accuracy"] for row in rows] for rows in runs]
            labels = list(map(str, points))
            axes.plot(labels, list(map(fmean, accuracies)), marker="o", label=name)
            axes.fill_between(labels, *zip(*map(bootstrap, accuracies), strict=True), alpha=0.15)
        axes.set_xlabel(axis)
    panels[0].set_ylabel("accuracy at 1 and 5 shots, %")
    panels[0].legend()
    figure.savefig(path, dpi=80)


def main(arguments: list[str] | None = None) -> None:
    parser = make_parser(__doc__, [RECIPES / "amal-huffpost-bert.toml"])
    parser.add_argument("--episodes", type=int, default=100, help="for each number of shots")
    parser.add_argument("--only", nargs="+", help="such as layers-7, updates-100 or z-1")
    options = parser.parse_args(arguments)
    scores: Scores = {}
    lines = []
    for axis, points in AXES.items():
        for point, variant in points.items():
            if options.only and variant[0] not in options.only:
                continue
            own = Comparison(options.recipes[0], options, variant)
            is_about_gates = variant[0].startswith("z-")
            control = Comparison(options.recipes[0], options, CENTRE) if is_about_gates else own
            amal, fixed = (
                [row for shots in SHOTS for row in comparison.score(method, shots)]
                for comparison, method in zip((own, control), METHODS, strict=True)
            )
            scores.setdefault(axis, {})[point] = [amal, fixed]
            lines.append([axis, str(point), format_score(amal), format_lead(amal, fixed)])
    table = format_table(["", "", "AMAL", "lead over fixed gates"], lines)
    write_text(options.output / "table.md", table)
    plot(scores, options.output / "depth.png")
    print(table, end="")


if __name__ == "__main__":
    run_script(main)
