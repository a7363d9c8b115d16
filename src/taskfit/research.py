"""The pieces with which to write, train and benchmark a generator of your own.

In the examples, `backbone` is a loaded `Backbone`, `data` is a folder of labelled sets,
`recipe` draws its episodes from them, and `output` is a new folder.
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
from taskfit.training.amal.benchmark import CACHE_MEGABYTES, Scores, benchmark, episodes
from taskfit.training.amal.episodes import Episode
from taskfit.training.amal.inner_loop import descend
from taskfit.training.amal.learners import Learner, Prediction
from taskfit.training.amal.recipe import Recipe
from taskfit.training.amal.train import EpisodicRun
from taskfit.training.distributed import Processes
from taskfit.training.job import Job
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
    """Return a frozen encoder that takes adapters in its top layers, and caches what lies below.

    Args:
        name: A Hub id or a folder.
        layers: The number of layers, from the top, that take adapters.
        max_length: The most tokens that are read of a text; by default, the model's usual length.
        device: A torch device; by default, a CUDA GPU if there is one.

    Examples:
        >>> backbone = load_backbone("sentence-transformers/all-MiniLM-L6-v2", layers=2)
        >>> vectors = backbone.embed(["a pear", "a saw"], backbone.adapter(AdapterSpec()))
        >>> vectors.shape
        torch.Size([2, 384])
    """
    encoder = load_encoder(name, device)
    return Backbone(
        encoder, top=layers, max_length=encoder.max_length(max_length), megabytes=CACHE_MEGABYTES
    )


def train(
    build: Callable[[Backbone], Learner],
    recipe: str | os.PathLike[str],
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    overrides: Sequence[str] = (),
    device: str | None = None,
) -> Learner:
    """Train a learner on a recipe's episodes, and return it as it was at its best validation.

    The same call resumes a run that was stopped, or reopens one that has finished.

    Args:
        build: Makes the untrained learner, given the recipe's backbone.
        recipe: A TOML file of the method `amal`. Its episodes, optimisation and validation apply.
        data: The folder that holds the recipe's sets.
        output: The folder for the checkpoint and `metrics.jsonl`.
        overrides: Changes to the recipe, each as `KEY=VALUE`.
        device: A torch device; by default, a CUDA GPU if there is one.

    Examples:
        >>> class NearestMean(Learner):
        ...     def __init__(self, backbone):
        ...         super().__init__()
        ...         self.backbone = backbone
        ...         self.kernels = Kernels(backbone.adapter(AdapterSpec(rank=4)))
        ...
        ...     def forward(self, evidence, queries):
        ...         adapter = self.kernels.adapter()
        ...         examples = self.backbone.embed(evidence.texts, adapter)
        ...         means = torch.stack([examples[rows].mean(0) for rows in evidence.by_class()])
        ...         return Prediction(10 * self.backbone.embed(queries, adapter) @ means.T)
        >>> learner = train(NearestMean, recipe, data, output, overrides=["optimisation.steps=2"])
        >>> sorted(path.name for path in output.iterdir())
        ['checkpoint', 'metrics.jsonl']
    """
    checked = read_recipe(Path(recipe), overrides)
    if not isinstance(checked, Recipe):
        raise TaskfitError(
            f"{recipe} does not train on episodes. Give a recipe of the method amal."
        )
    run = EpisodicRun(checked, Job(Path(data), Path(output), Processes(device)), build)
    run.model.load_state_dict(run.train())
    return run.learner.eval()
