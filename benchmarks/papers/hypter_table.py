"""Train HYPTER and its controls, score them on the same unseen sub-tasks, and write the table.

python benchmarks/papers/hypter_table.py [RECIPE...] --data DIR -o OUTPUT [--precision bf16]

The same command goes on from where it was stopped. It writes OUTPUT/table.md and curves.png.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from results import (
    RECIPES,
    Rows,
    format_lead,
    format_score,
    format_table,
    keep_scores,
    log,
    make_parser,
    run_script,
    write_text,
)

from taskfit import TaskfitError
from taskfit.generators.loading import open_hypernetwork
from taskfit.generators.schema import MAIN
from taskfit.text.fields import ABSENT
from taskfit.training.distributed import Processes
from taskfit.training.hypter.benchmark import answer_set, summarise
from taskfit.training.hypter.datasets import read_split
from taskfit.training.hypter.recipe import HypterRecipe
from taskfit.training.hypter.train import list_stage_1_keys
from taskfit.training.job import Job
from taskfit.training.methods import read_recipe, run_recipe
from taskfit.training.recipe_file import change_recipe

PUBLISHED = ("hypter-zsre-context", "hypter-zsre-context-blind", "hypter-squad-sentence")
METHODS = {
    "hypter": "HYPTER",
    "shuffled": "Another sub-task's adapter",
    "shared": "One adapter, trained for all",
    "stage-1": "Stage 1 alone",
    "absent": "Always n/a",
}
_CONTROLS = {"shuffled": "shuffled", "stage-1": "frozen"}
"""The methods that are a control of HYPTER's own run."""
_COMPETENT = (0.75, 0.9)
"""Competence@T is the share of the sub-tasks that score T or more (Weller et al. 2020)."""
_CURVES = {"stage 1": "hypter/stage-1", "HYPTER": "hypter", "one adapter": "shared"}


class Comparison:
    """The methods on one recipe's first set. They all start from the same stage 1.

    Args:
        tuned: Where stage 1's network is, by the keys that decide it. Recipes share through it.
    """

    def __init__(self, path: Path, options: argparse.Namespace, tuned: dict[str, Path]) -> None:
        self.name = path.stem
        self.recipe = read_recipe(path, options.overrides)
        if not isinstance(self.recipe, HypterRecipe):
            raise TaskfitError(f"{path} trains no hypernetwork. Give a recipe hypter-*.toml.")
        self._options = options
        self._folder = options.output / self.name
        self._processes = Processes(options.device, options.precision)
        self._trained: set[str] = set()
        stage_1_keys = json.dumps(list_stage_1_keys(self.recipe))
        self._main = tuned.setdefault(stage_1_keys, self._folder / "hypter" / MAIN)
        self._source = self.recipe.sources[0]
        whole_set = read_split(self._source, options.data / self._source.set, options.split)
        if whole_set.find_unanswered() is not None:
            raise TaskfitError(f"{whole_set.path} has no answers to score. Add --split dev.")
        self._data = whole_set.truncate(options.examples)
        self.metric = "f1" if whole_set.format == "zest" else self.recipe.validation.metric

    def make_cells(self, method: str) -> list[str]:
        """Return a method's score, HYPTER's paired lead over it, and its competence."""
        ours, rows = self.score("hypter"), self.score(method)
        lead = "" if method == "hypter" else format_lead(ours, rows, self.metric)
        shares = (fmean(row[self.metric] >= bar for row in rows) for bar in _COMPETENT)
        return [format_score(rows, self.metric), lead, " / ".join(f"{100 * s:.0f}" for s in shares)]

    def plot(self, axes: Axes) -> None:
        """Draw the score on the dev file against the updates of each stage that this recipe ran."""
        for number, (name, run) in enumerate(_CURVES.items()):
            path = self._folder / run / "metrics.jsonl"
            entries = map(json.loads, path.read_bytes().splitlines() if path.is_file() else ())
            points = [(e["step"], 100 * e["accuracy"]) for e in entries if "accuracy" in e]
            if points:
                axes.plot(*zip(*points, strict=True), marker="o", color=f"C{number}", label=name)
        axes.set(title=self.name, xlabel="updates", ylabel=f"{self.metric} on dev, %")

    def score(self, method: str) -> Rows:
        """Return a method's scores on each sub-task, training it first if need be."""
        settings = {
            "recipe": self.recipe.model_dump(mode="json"),
            "data": str(self._data.path.resolve()),
            "bf16": self._processes.mixed,
            "examples": self._options.examples,
        }
        path = self._folder / f"{method}.jsonl"
        return keep_scores(path, settings, partial(self._benchmark, method))

    def _benchmark(self, method: str) -> Rows:
        if method == "absent":
            answers = [[ABSENT] * len(task.examples) for task in self._data.subtasks]
            return summarise(self._data, answers)[1]
        run = self._train("shared" if method == "shared" else "hypter")
        log.info("%s: scoring %s.", self.name, method)
        answers = answer_set(
            open_hypernetwork(str(run), backbone=None, device=self._processes.device),
            self._source,
            self._data,
            control=_CONTROLS.get(method),
            seed=0,
            on_progress=lambda done: None,
        )
        return summarise(self._data, answers)[1]

    def _train(self, method: str) -> Path:
        """Return the folder of a finished run."""
        output = self._folder / method
        if method in self._trained:
            return output
        changes = {}
        if method == "shared":
            changes["hypernetwork.described"] = False
        if self.recipe.fine_tuning is not None and self._main != output / MAIN:
            changes |= {"backbone": str(self._main.resolve()), "fine_tuning": None}
        log.info("%s: training %s.", self.name, method)
        job = Job(self._options.data, output, self._processes)
        run_recipe(change_recipe(self.recipe, changes), job)
        self._trained.add(method)
        return output


def main(arguments: list[str] | None = None) -> None:
    parser = make_parser(__doc__, [RECIPES / f"{name}.toml" for name in PUBLISHED])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--split", default="test")
    parser.add_argument("--examples", type=int, default=30, help="scored of each sub-task")
    options = parser.parse_args(arguments)
    tuned: dict[str, Path] = {}
    comparisons = [Comparison(path, options, tuned) for path in options.recipes]
    header = [""]
    lines = {method: [METHODS[method]] for method in options.methods}
    for comparison in comparisons:
        header += [f"`{comparison.name}`, {comparison.metric}", "HYPTER's lead", "C@75 / C@90"]
        for method, cells in lines.items():
            cells += comparison.make_cells(method)
        table = format_table(header, list(lines.values()))
        write_text(options.output / "table.md", table)
    figure = Figure((1.5 + 3.3 * len(comparisons), 2.8), layout="constrained")
    for comparison, axes in zip(
        comparisons, figure.subplots(1, len(comparisons), squeeze=False)[0], strict=True
    ):
        comparison.plot(axes)
    figure.legend(handles=figure.axes[0].lines, loc="outside right center")
    figure.savefig(options.output / "curves.png", dpi=80)
    print(table, end="")


if __name__ == "__main__":
    run_script(main)
