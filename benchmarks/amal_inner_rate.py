"""How AMAL's classifier fares at each inner rate, on frozen vectors of the validation classes.

python benchmarks/amal_inner_rate.py RECIPE --data DIR [--set KEY=VALUE]...

It shares no model code with taskfit, so that it also checks ours: the vectors come straight from
transformers, and the steps from torch's own Adam.
"""

import argparse
from pathlib import Path
from statistics import fmean

import torch
from amal_rivals import recipe_episodes
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModel, AutoTokenizer

from taskfit.research import Episode, InnerLoop
from taskfit.training.amal.recipe import Recipe
from taskfit.training.methods import read_recipe

RATES = (0.1, 0.03, 0.01, 0.003, 0.001)


@torch.no_grad()
def mean_vectors(recipe: Recipe, tasks: list[Episode]) -> list[Tensor]:
    """For each episode, [examples + queries, width]."""
    model = AutoModel.from_pretrained(recipe.backbone)
    tokenizer, vectors = AutoTokenizer.from_pretrained(recipe.backbone), []
    for task in tasks:
        batch = tokenizer(
            [*task.evidence.texts, *task.queries],
            padding=True,
            truncation=True,
            max_length=recipe.episodes.max_length,
            return_tensors="pt",
        )
        mask = batch["attention_mask"][..., None]
        vectors.append((model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
    return vectors


def accuracy(task: Episode, vectors: Tensor, inner: InnerLoop, rate: float) -> float:
    torch.manual_seed(0)
    classifier = nn.Sequential(
        nn.Linear(vectors.shape[1], inner.hidden), nn.ReLU(), nn.Linear(inner.hidden, inner.ways)
    )
    optimiser, targets = torch.optim.Adam(classifier.parameters(), rate), task.evidence.targets
    for _ in range(inner.steps):
        optimiser.zero_grad()
        cross_entropy(classifier(vectors[: len(targets)]), torch.tensor(targets)).backward()
        optimiser.step()
    return task.accuracy(classifier(vectors[len(targets) :]).argmax(1).tolist())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--set", dest="overrides", action="append", default=[])
    parser.add_argument("--episodes", type=int, default=10)
    options = parser.parse_args(arguments)
    recipe = read_recipe(options.recipe, options.overrides)
    tasks = recipe_episodes(recipe, options.data, "val", options.episodes)
    raw = mean_vectors(recipe, tasks)
    print(f"| vectors | {' | '.join(map(str, RATES))} |\n" + "| --- " * (len(RATES) + 1) + "|")
    for name, vectors in (("raw", raw), ("unit", [normalize(rows) for rows in raw])):
        pairs = list(zip(tasks, vectors, strict=True))
        means = [fmean(accuracy(*p, recipe.generator.inner, rate) for p in pairs) for rate in RATES]
        print(f"| {name} | {' | '.join(f'{100 * mean:.1f}' for mean in means)} |")


if __name__ == "__main__":
    main()
