"""The pieces with which to write, train and benchmark a generator of your own.

examples/own_generator.py shows them at work, and docs/amal.md describes them.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.loading import load_encoder
from taskfit.backbones.trunk_cache import TrunkCache as Backbone
from taskfit.errors import TaskfitError
from taskfit.generators.evidence import Evidence
from taskfit.generators.kernels import Kernels
from taskfit.generators.settings import InnerLoop
from taskfit.training.amal.benchmark import Scores, benchmark, episodes
from taskfit.training.amal.episodes import Episode
from taskfit.training.amal.inner_loop import descend
from taskfit.training.amal.learners import Learner, Prediction
from taskfit.training.amal.recipe import Recipe
from taskfit.training.amal.train import Run
from taskfit.training.distributed import Processes
from taskfit.training.methods import read_recipe

__all__ = [
    "Adapter",
    "AdapterSpec",
    "Backbone",
    "Episode",
    "Evidence",
    "InnerLoop",
    "Kernels",
    "Learner",
    "Prediction",
    "Scores",
    "benchmark",
    "descend",
    "episodes",
    "load_backbone",
    "train",
]


def load_backbone(
    name: str, *, layers: int = 2, max_length: int | None = None, device: str | None = None
) -> Backbone:
    """A frozen encoder that takes adapters in its top `layers`, and caches what lies below."""
    encoder = load_encoder(name, device)
    return Backbone(encoder, layers, encoder.max_length(max_length), megabytes=1000)


def train(
    build: Callable[[Backbone], Learner],
    recipe: str | os.PathLike[str],
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    overrides: Sequence[str] = (),
    device: str | None = None,
) -> Learner:
    """Trains what `build` makes on the recipe's episodes, and returns it at its best validation.

    `overrides` are `KEY=VALUE`. The same call resumes a run in `output`, or reopens a finished one.
    """
    settings = read_recipe(Path(recipe), overrides)
    if not isinstance(settings, Recipe):
        raise TaskfitError(f"{recipe} trains a hypernetwork. Give a recipe with episodes.")
    run = Run(settings, Path(data), Path(output), Processes(device), False, build)
    run.model.load_state_dict(run.train())
    return run.learner.eval()
