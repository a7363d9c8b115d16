"""AMAL's rivals on a recipe's set, each tuned on the validation classes, on the same episodes.

python benchmarks/papers/amal_rivals.py RECIPE --data DIR -o OUTPUT [--set KEY=VALUE]...
"""

import argparse
import json
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from meta_rivals import META
from support_rivals import TUNED, Logistic, Tuned

from taskfit import research
from taskfit.training.amal.datasets import find_set
from taskfit.training.amal.recipe import Recipe
from taskfit.training.methods import read_recipe

METHODS = ("logistic", *META, *TUNED)


def draw_episodes(recipe: Recipe, data: Path, split: str, count: int) -> list[research.Episode]:
    """Return the episodes that `taskfit benchmark` draws for the recipe's set and sizes."""
    source, settings = recipe.sources[0], recipe.validation
    return research.episodes(
        find_set(data, source.set),
        ways=settings.ways,
        shots=settings.shots[0],
        queries=settings.queries // settings.ways,
        count=count,
        split=split,
        splits=source.splits,
    )


def build_candidates(
    method: str, recipe: Recipe, options: argparse.Namespace
) -> Iterator[tuple[str, research.Learner]]:
    """Yield the method under each of the settings to try, with a description of those."""
    spec = recipe.generator.adapter
    backbone = research.load_backbone(
        recipe.backbone, layers=spec.layers, max_length=recipe.episodes.max_length
    )
    if method == "logistic":
        for strength in (1, 10, 100, 1000):
            yield f"C={strength}", Logistic(backbone, strength)
    elif method in TUNED:
        prepare, rates = TUNED[method]
        for rate, steps in product(rates, options.steps):
            yield f"rate={rate}, steps={steps}", Tuned(backbone, prepare, rate, steps)
    else:
        build = partial(META[method], spec=spec, ways=recipe.validation.ways)
        for rate in options.rates:
            folder = options.output / f"{method}-{rate}"
            overrides = [*options.overrides, f"optimisation.rate={rate}"]
            learner = research.train(
                build, options.recipe, options.data, folder, overrides=overrides
            )
            yield f"rate={rate}", learner


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, help="for runs and scores")
    parser.add_argument("--set", dest="overrides", action="append", default=[])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--tuning-episodes", type=int, default=15)
    parser.add_argument("--steps", nargs="+", type=int, default=[10, 30], help="to try")
    parser.add_argument(
        "--rates", nargs="+", type=float, default=[3e-4, 1e-3, 3e-3], help="outer rates to try"
    )
    options = parser.parse_args(arguments)
    recipe = read_recipe(options.recipe, options.overrides)
    tuning = draw_episodes(recipe, options.data, "val", options.tuning_episodes)
    test = draw_episodes(recipe, options.data, "test", options.episodes)
    options.output.mkdir(parents=True, exist_ok=True)
    print("| method | chosen | accuracy | 95% interval |\n| --- | --- | --- | --- |")
    for method in options.methods:
        tried = build_candidates(method, recipe, options)
        chosen, learner = max(tried, key=lambda pair: research.benchmark(pair[1], tuning).accuracy)
        scores = research.benchmark(learner, test)
        rows = [episode.row(score) for episode, score in zip(test, scores.episodes, strict=True)]
        (options.output / f"{method}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows))
        low, high = scores.interval
        print(
            f"| {method} | {chosen} | {scores.accuracy:.1%} | {low:.1%} to {high:.1%} |", flush=True
        )


if __name__ == "__main__":
    main()
