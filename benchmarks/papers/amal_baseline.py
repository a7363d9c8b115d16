"""Score the paper's Prototypical Networks on a frozen backbone, on the episodes of AMAL's table.

python benchmarks/papers/amal_baseline.py [RECIPE...] --data DIR -o OUTPUT [--precision bf16]

Beside the paper's own figure, it tells a difference of set-up from one of method.
"""

from amal_table import Comparison
from results import RECIPES, format_score, format_table, make_parser, run_script

SETTINGS = [
    "generator.adapter.layers=1",  # None is adapted, so all others are read only once.
    "optimisation.steps=1000",
    "optimisation.decay_every=100",
    "validation.every=100",
]


def main(arguments: list[str] | None = None) -> None:
    parser = make_parser(__doc__, [RECIPES / "amal-huffpost-bert.toml"])
    parser.add_argument("--episodes", type=int, help="by default, as many as in the manual")
    options = parser.parse_args(arguments)
    options.overrides = [*SETTINGS, *options.overrides]
    lines = []
    for path in options.recipes:
        comparison = Comparison(path, options)
        for shots in comparison.recipe.episodes.shots:
            score = format_score(comparison.score("frozen-prototypical", shots))
            lines.append([f"`{comparison.name}`", str(shots), score])
    print(format_table(("recipe", "shots", "Prototypical Networks, frozen"), lines), end="")


if __name__ == "__main__":
    run_script(main)
