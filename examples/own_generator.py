"""Write, train and benchmark a generator of your own.

python examples/own_generator.py recipes/amal-huffpost.toml DATA huffpost OUTPUT [KEY=VALUE...]
"""

import sys
from pathlib import Path

import torch
from torch import nn

from taskfit import research


class SpreadGenerator(research.Learner):
    """Sets the gates from how the classes' centres differ, then picks the nearest centre."""

    def __init__(self, backbone: research.Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        neutral = backbone.adapter(research.AdapterSpec(kind="low_rank", rank=8))
        self.kernels = research.Kernels(neutral)
        self.decoder = nn.Linear(backbone.features, len(neutral.gates))
        self.log_scale = nn.Parameter(torch.tensor(2.5))

    def forward(self, evidence, queries) -> research.Prediction:
        spread = self.centres(evidence, None).std(0)
        adapter = self.kernels.adapter().with_gates(1 + self.decoder(spread))
        similarity = self.backbone.embed(queries, adapter) @ self.centres(evidence, adapter).T
        return research.Prediction(self.log_scale.exp() * similarity)

    def centres(self, evidence, adapter) -> torch.Tensor:
        """[classes, features]."""
        vectors = self.backbone.embed(evidence.texts, adapter)
        means = torch.stack([vectors[members].mean(0) for members in evidence.by_class()])
        return nn.functional.normalize(means, dim=1)


def main(recipe: str, data: str, name: str, output: str, *overrides: str, **episodes) -> float:
    learner = research.train(SpreadGenerator, recipe, data, output, overrides=overrides)
    tasks = research.episodes(Path(data, name), **episodes)
    trained = research.benchmark(learner, tasks)
    untrained = research.benchmark(SpreadGenerator(learner.backbone), tasks)
    gap, (low, high) = trained.gap(untrained)
    print(f"Accuracy {trained.accuracy:.1%}; {gap:+.1%} ({low:+.1%} to {high:+.1%}) by training.")
    return gap


if __name__ == "__main__":
    main(*sys.argv[1:], splits="splits_flex.json")
