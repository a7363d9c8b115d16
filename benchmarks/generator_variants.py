"""Trains a variant of a generator's recipe, and scores it on a suite of one's own.

python benchmarks/generator_variants.py RECIPE --data DATA --suite SUITE -o RUN [--variant NAME]
"""

import argparse
import json
import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import torch
from suite_tasks import SuiteTask, find_tasks
from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.hooks import mixed_precision
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.classify.refine import leave_one_out_loss, refine
from taskfit.generators.evidence import Evidence
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.training.amal.learners import GeneratorLearner, Learner, Prediction
from taskfit.training.amal.recipe import Optimisation, Recipe
from taskfit.training.amal.train import Run
from taskfit.training.distributed import Processes
from taskfit.training.methods import read_recipe

STEPS_IN_LOOP = 2


class Variant(Learner):
    """`gradient`: the examples' loss on the gates moves them, at a learned rate for each.

    `in-loop`: training sees the adapter after a short refinement, in first order.
    """

    def __init__(self, cache: TrunkCache, recipe: Recipe, variant: str) -> None:
        super().__init__()
        self.generator = ExampleGenerator(recipe.generator, cache.encoder, recipe.seed)
        self.cache, self._recipe, self._variant = cache, recipe, variant
        self.gate_steps = nn.Parameter(torch.full_like(self.generator.shared().gates, 0.2))

    def groups(self, settings: Optimisation) -> list[dict]:
        own = {"params": [self.gate_steps], "peak": 0.01, "weight_decay": 0.0}
        return [*GeneratorLearner(self.generator, self.cache, settings).groups(settings), own]

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        frozen = self.generator.read(self.cache, evidence)
        adapter = self.generate(evidence, frozen)
        if self._variant == "in-loop" and self.training:
            settings = self._recipe.generator.refinement
            rate = settings.rate * settings.steps / STEPS_IN_LOOP
            adapter = self._straight_through(adapter, evidence, rate)
        shown, asked = self.cache.embed([*evidence.all_texts, *queries], adapter).split(
            [len(frozen), len(queries)]
        )
        drift = 1 - (shown * frozen).sum(1).mean()
        logits = asked @ self.generator.head(evidence.embedded(shown)).T
        return Prediction(logits, self._recipe.optimisation.anchor * drift)

    def generate(self, evidence: Evidence, frozen: Tensor) -> Adapter:
        adapter = self.generator(evidence, frozen)
        if self._variant != "gradient" or not evidence.texts:
            return adapter
        with torch.enable_grad():
            gates = adapter.gates.detach().requires_grad_()
            probe = _detached(adapter).with_gates(gates)
            task = evidence.embedded(self.cache.embed(evidence.all_texts, probe))
            if not self.generator.head.scored(task).any():
                return adapter
            (slope,) = torch.autograd.grad(leave_one_out_loss(self.generator.head, task), gates)
        slope = slope / (slope.square().mean().sqrt() + 1e-8)
        trust = len(evidence.texts) / (len(evidence.texts) + 10)
        return adapter.with_gates(adapter.gates - trust * self.gate_steps * slope)

    def refined(self, adapter: Adapter, evidence: Evidence, **changes: float) -> Adapter:
        settings = self._recipe.generator.refinement.model_copy(update=changes)
        head, rng = self.generator.head, random.Random(0)
        kept = [value.grad for value in head.parameters()]  # Refinement must not train the head.
        head.zero_grad()
        with torch.enable_grad():
            found = refine(_detached(adapter), head, self.cache, evidence, settings, None, rng)
        for value, grad in zip(head.parameters(), kept, strict=True):
            value.grad = grad
        return found

    def _straight_through(self, adapter: Adapter, evidence: Evidence, rate: float) -> Adapter:
        moved = self.refined(adapter, evidence, steps=STEPS_IN_LOOP, rate=rate).kernels
        return adapter.replace({n: v + (moved[n] - v).detach() for n, v in adapter.kernels.items()})


def _detached(adapter: Adapter) -> Adapter:
    return adapter.replace({name: value.detach() for name, value in adapter.tensors.items()})


@torch.no_grad()
def accuracy(learner: Variant, task: SuiteTask, shots: int, draw: int, refined: bool) -> float:
    (texts, labels), (test, truth), cache = task.examples(shots, draw), task.test(), learner.cache
    evidence = Evidence(task.labels, texts, list(map(task.labels.index, labels)))
    adapter = learner.generate(evidence, learner.generator.read(cache, evidence))
    if refined:
        adapter = learner.refined(adapter, evidence)
    shown = evidence.embedded(cache.embed(evidence.all_texts, adapter))
    said = (cache.embed(test, adapter) @ learner.generator.head.discriminant(shown).T).argmax(1)
    return 100 * fmean(task.labels[n] == label for n, label in zip(said, truth, strict=True))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipe", type=Path)
    for name in ("--data", "--suite"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--variant", choices=["gradient", "in-loop"])
    parser.add_argument("--set", dest="overrides", action="append", default=[])
    parser.add_argument("--precision", default="fp32")
    options = parser.parse_args(arguments)
    recipe, team = (
        read_recipe(options.recipe, options.overrides),
        Processes(None, options.precision),
    )
    build = partial(Variant, recipe=recipe, variant=options.variant)
    run = Run(recipe, options.data, options.output, team, False, build)
    run.train()  # The last weights are scored, so that every variant has trained as long.
    columns = {
        "names": (0, 0, False),
        "1": (1, 0, False),
        "5": (5, 0, False),
        "refined": (5, 0, True),
    }
    with mixed_precision(team.mixed):
        rows = {
            task.name: {c: accuracy(run.learner.eval(), task, *how) for c, how in columns.items()}
            for task in find_tasks(options.suite)
        }
    rows["mean"] = {column: fmean(row[column] for row in rows.values()) for column in columns}
    (options.output / "scores.json").write_text(json.dumps(rows), encoding="utf-8")
    print("| task | " + " | ".join(columns) + " |\n" + "| --- " * 5 + "|")
    for name, row in rows.items():
        print(f"| {name} | " + " | ".join(f"{value:.1f}" for value in row.values()) + " |")


if __name__ == "__main__":
    main()
