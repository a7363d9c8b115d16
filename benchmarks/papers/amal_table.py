"""Train AMAL and its controls, score them on the same test episodes, and write the table.

python benchmarks/papers/amal_table.py [RECIPE...] --data DIR -o OUTPUT [--precision bf16]

The same command goes on from where it was stopped. The table is OUTPUT/table.md.
"""

import argparse
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import torch
from amal_rivals import draw_episodes
from meta_rivals import FrozenPrototypical, Prototypical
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
from torch import Tensor

from taskfit import TaskfitError, research
from taskfit.backbones.precision import mixed_precision
from taskfit.training.amal.learners import make_learner
from taskfit.training.amal.recipe import Recipe
from taskfit.training.amal.train import EpisodicRun, open_cache
from taskfit.training.distributed import Processes
from taskfit.training.job import Job
from taskfit.training.methods import read_recipe
from taskfit.training.recipe_file import change_recipe

PUBLISHED = {
    "amal-huffpost": 600,
    "amal-reuters": 600,
    "amal-20news": 600,
    "amal-huffpost-bert": 200,
    "amal-huffpost-roberta": 200,
    "amal-reuters-bert": 200,
    "amal-20news-bert": 100,
}
"""The recipes of the manual's table, each with its number of test episodes."""
METHODS = ("amal", "fixed-gates", "prototypical")
HEADER = (
    "recipe",
    "shots",
    "episodes",
    "AMAL",
    "lead over fixed gates",
    "lead over Prototypical",
)


class RememberedVectors:
    """A backbone for a learner whose adapter never changes, which embeds each text only once."""

    def __init__(self, backbone: research.Backbone, adapter: research.Adapter) -> None:
        self._backbone = backbone
        self._adapter = adapter
        self._vectors: dict[str, Tensor] = {}

    @torch.no_grad()
    def embed(self, texts: Sequence[str], adapter: research.Adapter | None = None) -> Tensor:
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        new_texts.sort(key=len)
        vectors = self._backbone.embed(new_texts, self._adapter)
        self._vectors.update(zip(new_texts, vectors, strict=True))
        return torch.stack([self._vectors[text] for text in texts])


class Comparison:
    """The methods on one recipe. They share its episodes, its settings and the trunk's outputs.

    Args:
        variant: A name, and changes to the recipe. A variant is scored on the validation classes.
    """

    def __init__(
        self, path: Path, options: argparse.Namespace, variant: tuple[str, dict] | None = None
    ) -> None:
        self.name, changes = variant or (path.stem, {})
        self.recipe = change_recipe(read_recipe(path, options.overrides), changes)
        self._split = "test" if variant is None else "val"
        if not isinstance(self.recipe, Recipe) or self.recipe.generator.inner is None:
            raise TaskfitError(f"{path} has no inner loop. Give one of the recipes amal-*.toml.")
        self.episodes = options.episodes or PUBLISHED.get(self.name, 600)
        self._options = options
        self._folder = options.output / self.name
        self._processes = Processes(options.device, options.precision)
        self._learners: dict[str, research.Learner] = {}

    def make_line(self, shots: int) -> list[str]:
        """Return the cells of the table's line for this number of shots."""
        amal, fixed_gates, prototypical = (self.score(method, shots) for method in METHODS)
        return [
            f"`{self.name}`",
            str(shots),
            str(self.episodes),
            format_score(amal),
            format_lead(amal, fixed_gates),
            format_lead(amal, prototypical),
        ]

    def score(self, method: str, shots: int) -> Rows:
        """Return a method's accuracy on each episode, training it first if need be."""
        settings = {
            "recipe": self.recipe.model_dump(mode="json"),
            "data": str(self._options.data.resolve()),
            "bf16": self._processes.mixed,
            "episodes": self.episodes,
        }
        path = self._folder / f"{method}-{shots}-shot.jsonl"
        return keep_scores(path, settings, partial(self._benchmark, method, shots))

    @cached_property
    def _backbone(self) -> research.Backbone:
        return open_cache(self.recipe, self._processes.device)

    def _benchmark(self, method: str, shots: int) -> Rows:
        sized = change_recipe(self.recipe, {"validation.shots": [shots]})
        tasks = draw_episodes(sized, self._options.data, self._split, self.episodes)
        if method not in self._learners:
            self._learners[method] = self._train(method)
        texts = []
        for task in tasks:
            texts += [*task.evidence.texts, *task.queries]
        log.info("%s: scoring %s at %d shots.", self.name, method, shots)
        with mixed_precision(self._processes.mixed):
            self._backbone.fill(texts)
            scores = research.benchmark(self._learners[method], tasks)
        return [task.row(score) for task, score in zip(tasks, scores.episodes, strict=True)]

    def _train(self, method: str) -> research.Learner:
        recipe, build = self.recipe, None
        if method == "fixed-gates":
            recipe = change_recipe(recipe, {"generator.gated": False})
        elif method == "prototypical":
            build = partial(
                Prototypical, spec=recipe.generator.adapter, ways=recipe.validation.ways
            )
        elif method == "frozen-prototypical":
            build = FrozenPrototypical
        log.info("%s: training %s.", self.name, method)
        job = Job(self._options.data, self._folder / method, self._processes)
        run = EpisodicRun(recipe, job, build, cache=self._backbone)
        run.model.load_state_dict(run.train())
        if method in ("amal", "frozen-prototypical"):
            return run.learner
        remembered = RememberedVectors(self._backbone, run.model.kernels.adapter())
        if method == "fixed-gates":
            return make_learner(run.model, remembered, recipe.optimisation)
        run.learner.backbone = remembered
        return run.learner


def main(arguments: list[str] | None = None) -> None:
    parser = make_parser(__doc__, [RECIPES / f"{name}.toml" for name in PUBLISHED])
    parser.add_argument("--shots", type=int, nargs="+", help="by default, those it trains on")
    parser.add_argument("--episodes", type=int, help="by default, as many as in the manual")
    options = parser.parse_args(arguments)
    lines = []
    for path in options.recipes:
        comparison = Comparison(path, options)
        for shots in options.shots or comparison.recipe.episodes.shots:
            lines.append(comparison.make_line(shots))
            write_text(options.output / "table.md", format_table(HEADER, lines))
    print(format_table(HEADER, lines), end="")


if __name__ == "__main__":
    run_script(main)
