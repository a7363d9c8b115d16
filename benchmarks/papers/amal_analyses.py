"""The analyses of AMAL's paper, on any of its recipes.

python benchmarks/papers/amal_analyses.py ANALYSIS RECIPE --data DIR -o OUTPUT
"""

import argparse
import time
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import torch
from amal_rivals import draw_episodes
from matplotlib.figure import Figure
from meta_rivals import Prototypical
from sklearn.manifold import TSNE
from support_rivals import TUNED
from torch.nn.functional import cross_entropy
from transformers import AutoModel

from taskfit import research
from taskfit.backbones.precision import gains_from_bfloat16, mixed_precision
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.training.amal.inner_loop import adapt
from taskfit.training.amal.learners import make_learner
from taskfit.training.amal.recipe import Recipe
from taskfit.training.amal.train import EpisodicRun, open_cache
from taskfit.training.distributed import Processes
from taskfit.training.job import Job
from taskfit.training.methods import read_recipe


def load_recipe(options: argparse.Namespace, *changes: str) -> Recipe:
    return read_recipe(options.recipe, [*options.overrides, *changes])


def load_backbone(recipe: Recipe) -> research.Backbone:
    layers, length = recipe.generator.adapter.layers, recipe.episodes.max_length
    return research.load_backbone(recipe.backbone, layers=layers, max_length=length)


def train_shape(options: argparse.Namespace, **shape: int) -> EpisodicRun:
    """Return the run for one shape of adapter. A finished one is only reopened."""
    recipe = load_recipe(options, *(f"generator.adapter.{key}={n}" for key, n in shape.items()))
    spec = recipe.generator.adapter
    folder = options.output / f"layers-{spec.layers}-bottleneck-{spec.bottleneck}-rank-{spec.rank}"
    run = EpisodicRun(recipe, Job(options.data, folder, Processes()))
    run.model.load_state_dict(run.train())
    return run


def compare(options: argparse.Namespace, shapes: list[dict[str, int]]) -> None:
    tasks = draw_episodes(load_recipe(options), options.data, "test", options.episodes)
    print(f"| {', '.join(shapes[0])} | accuracy | 95% interval |\n| --- | --- | --- |")
    for shape in shapes:
        scores = research.benchmark(train_shape(options, **shape).learner, tasks)
        label = ", ".join(map(str, shape.values()))
        low, high = scores.interval
        print(f"| {label} | {scores.accuracy:.1%} | {low:.1%} to {high:.1%} |", flush=True)


def sizes(options: argparse.Namespace) -> None:
    """Table 6."""
    shapes = []
    for bottleneck, rank in product(options.bottlenecks, options.ranks):
        if rank <= bottleneck:
            shapes.append({"bottleneck": bottleneck, "rank": rank})
    compare(options, shapes)


@torch.no_grad()
def tsne(options: argparse.Namespace) -> None:
    """Figure 3: the episodes' examples before and after the inner loop, coloured by class."""
    with torch.enable_grad():
        run = train_shape(options)
    backbone, inner = load_backbone(run.recipe), run.recipe.generator.inner
    before, after, classes = [], [], []
    for episode in draw_episodes(run.recipe, options.data, "test", options.episodes):
        evidence = episode.evidence
        adapter = adapt(run.model.eval(), backbone, evidence, inner).adapter
        before.append(backbone.embed(evidence.texts))
        after.append(backbone.embed(evidence.texts, adapter))
        classes += [episode.classes[target] for target in evidence.targets]
    figure = Figure((12, 5), layout="constrained")
    for axes, title, vectors in zip(
        figure.subplots(1, 2), ("frozen", "adapted"), (before, after), strict=True
    ):
        projection = TSNE(perplexity=min(30, len(classes) / 4), random_state=0)
        points = projection.fit_transform(torch.cat(vectors).cpu().numpy())
        for number, name in enumerate(sorted(set(classes))):
            of_class = points[[label == name for label in classes]]
            axes.scatter(*of_class.T, s=10, label=name, marker="o^sx"[number // 10 % 4])
        axes.set(title=title, xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(options.output / "tsne.png")


def swap(options: argparse.Namespace) -> None:
    """AMAL's and Prototypical Networks' adapters, each under both heads, with the gates at one."""
    run = train_shape(options)
    recipe, generator = run.recipe, run.model
    build = partial(Prototypical, spec=recipe.generator.adapter, ways=recipe.validation.ways)
    folder = options.output / "prototypical"
    rival = research.train(build, options.recipe, options.data, folder, overrides=options.overrides)
    generator.settings = generator.settings.model_copy(update={"gated": False})
    tasks = draw_episodes(recipe, options.data, "test", options.episodes)
    inner_loop = make_learner(generator, rival.backbone, recipe.optimisation)
    print("| adapter | AMAL's classifier | nearest mean |\n| --- | --- | --- |")
    for name, kernels in (("AMAL", generator.kernels), ("Prototypical", rival.kernels)):
        generator.kernels = rival.kernels = kernels
        by_inner_loop = research.benchmark(inner_loop, tasks).accuracy
        by_mean = research.benchmark(rival, tasks).accuracy
        print(f"| {name} | {by_inner_loop:.1%} | {by_mean:.1%} |", flush=True)


def parameters(options: argparse.Namespace) -> None:
    """Table 5. The rivals' counts leave out their heads."""
    recipe = load_recipe(options)
    generator = ExampleGenerator(recipe.generator, load_backbone(recipe).encoder, 0)
    counted = {
        name: prepare(AutoModel.from_pretrained(recipe.backbone))
        for name, (prepare, _) in TUNED.items()
    }
    counted["AMAL, kernels"] = generator.kernels.parameters()
    counted["AMAL, encoder, relation network and decoder"] = [
        value for name, value in generator.gates.named_parameters() if "name_encoder" not in name
    ]
    counted["AMAL, classifier"] = generator.classifier.parameters()
    print("| | parameters |\n| --- | --- |")
    for name, values in counted.items():
        print(f"| {name} | {sum(value.numel() for value in values):,} |")


@torch.no_grad()
def trunk(options: argparse.Namespace) -> None:
    """An inner step with the trunk cached, and with a cache that holds nothing."""
    recipe = load_recipe(options)
    cached = load_backbone(recipe)
    uncached = TrunkCache(cached.encoder, cached.top, cached.max_length, megabytes=0)
    generator = ExampleGenerator(recipe.generator, cached.encoder, 0).eval()
    evidence = draw_episodes(recipe, options.data, "train", 1)[0].evidence

    def seconds(cache: TrunkCache, steps: int) -> float:
        start = time.perf_counter()
        adapt(
            generator, cache, evidence, recipe.generator.inner.model_copy(update={"steps": steps})
        )
        return time.perf_counter() - start

    seconds(cached, 1)
    with_cache, without_cache, ratios = [], [], []
    for _ in range(3):
        with_cache.append((seconds(cached, 2) - seconds(cached, 0)) / 2)
        without_cache.append((seconds(uncached, 2) - seconds(uncached, 0)) / 2)
        ratios.append(without_cache[-1] / with_cache[-1])
    fast, slow = median(with_cache), median(without_cache)
    print(
        f"A step: {fast:.2f} s cached, {slow:.2f} s not; {min(ratios):.1f} to {max(ratios):.1f} x."
    )


def cost(options: argparse.Namespace) -> None:
    """The CPU time of a training episode, in bf16 where that gains: the trunk, and the rest."""
    recipe = load_recipe(options)
    cache = open_cache(recipe, "cpu")
    generator = ExampleGenerator(recipe.generator, cache.encoder, 0)
    learner = make_learner(generator, cache, recipe.optimisation).train()
    trunk_seconds, other_seconds = [], []
    for episode in draw_episodes(recipe, options.data, "train", options.episodes):
        with mixed_precision(gains_from_bfloat16(cache.encoder.device, cache.encoder.width)):
            start = time.process_time()
            cache.fill([*episode.evidence.texts, *episode.queries])
            filled = time.process_time()
            prediction = learner(episode.evidence, episode.queries)
        loss = cross_entropy(prediction.logits, torch.tensor(episode.answers))
        (loss + prediction.penalty).backward()
        trunk_seconds.append(filled - start)
        other_seconds.append(time.process_time() - filled)
    for name, seconds in (("The trunk", trunk_seconds), ("The rest", other_seconds)):
        print(f"{name}: {median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f}).")


def main(arguments: list[str] | None = None) -> None:
    functions = (sizes, tsne, swap, parameters, trunk, cost)
    analyses = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("analysis", choices=analyses)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, default=Path("amal-runs"))
    parser.add_argument("--set", dest="overrides", action="append", default=[])
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--bottlenecks", nargs="+", type=int, default=[32, 64, 128])
    parser.add_argument("--ranks", nargs="+", type=int, default=[8, 32])
    options = parser.parse_args(arguments)
    analyses[options.analysis](options)


if __name__ == "__main__":
    main()
