"""AMAL's protocol: N-way K-shot episodes of classes that were not trained on."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch

from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.errors import TaskfitError
from taskfit.generators.evidence import Evidence
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.schema import GeneratorRecord
from taskfit.metrics.intervals import bootstrap
from taskfit.model.heads.pooled.fitter import Fitter
from taskfit.model.options import Control
from taskfit.text.labels import wordings
from taskfit.training.amal.datasets import SPLITS, name_set, read_set
from taskfit.training.amal.episodes import Episode, draw_episode
from taskfit.training.amal.learners import InnerLoopLearner, Learner, Prediction
from taskfit.training.amal.pools import check_size, make_pool
from taskfit.training.amal.recipe import EpisodeSource, Optimisation
from taskfit.training.overlap import warn_of_overlap

CACHE_MEGABYTES = 1000


@dataclass(frozen=True)
class Scores:
    """A learner's accuracy on some episodes, from 0 to 1.

    Attributes:
        accuracy: The mean over the episodes.
        interval: The 95% bootstrap interval of that mean.
        episodes: The accuracy on each.

    Examples:
        >>> ours = Scores(0.875, (0.75, 1.0), [0.75, 1.0])
        >>> ours.gap(Scores(0.625, (0.5, 0.75), [0.5, 0.75]))
        (0.25, (0.25, 0.25))
    """

    accuracy: float
    interval: tuple[float, float]
    episodes: list[float]

    def gap(self, other: "Scores") -> tuple[float, tuple[float, float]]:
        """Return the lead over `other` on the same episodes, with its paired 95% interval."""
        gaps = [ours - theirs for ours, theirs in zip(self.episodes, other.episodes, strict=True)]
        return fmean(gaps), bootstrap(gaps)


def episodes(
    data: str | Path,
    *,
    ways: int = 5,
    shots: int = 5,
    count: int = 100,
    queries: int = 15,
    split: str = "test",
    splits: str = SPLITS,
    label_names: bool = False,
    seed: int = 0,
) -> list[Episode]:
    """Return seeded episodes of one set: those that `taskfit benchmark` draws.

    Args:
        data: The set's folder, or a file of Bao et al.
        ways: The classes in an episode.
        shots: The examples of each class.
        count: The number of episodes. A larger one adds episodes and changes none.
        queries: The queries of each class.
        split: The key, in the file `splits`, of the classes to draw from.
        splits: The file of class splits, in the set's folder or as published.
        label_names: Whether the evidence holds the classes' names.
        seed: For every random choice.

    Examples:
        >>> tasks = episodes(data / "reuters", ways=3, shots=2, queries=4, count=10)
        >>> len(tasks[0].evidence.texts), len(tasks[0].queries)
        (6, 12)
    """
    if not shots and not label_names:
        raise TaskfitError("With no shots, only names tell the classes apart. Add --label-names.")
    path = Path(data)
    classes = read_set(path, split, splits, needed=shots + queries)
    pool = make_pool(EpisodeSource(set=name_set(path)), classes, most=None, exact=True)
    check_size(pool, ways=ways, shots=shots, queries_per_class=queries)
    drawn = []
    for number in range(count):
        rng = random.Random(f"{seed} {number}")
        episode = draw_episode(pool, [shots] * ways, rng, queries=ways * queries, named=label_names)
        drawn.append(_spell_out_names(episode) if label_names else episode)
    return drawn


def benchmark(
    learner: Learner,
    tasks: Sequence[Episode],
    on_progress: Callable[[int], object] = lambda done: None,
) -> Scores:
    """Return a learner's accuracy on the episodes' queries.

    Args:
        learner: It runs without gradients, so one that needs them enables them.
        tasks: The episodes.
        on_progress: Is called with the number of episodes done.

    Examples:
        >>> class FirstClass(Learner):
        ...     def forward(self, evidence, queries):
        ...         return Prediction(torch.zeros(len(queries), len(evidence.names)))
        >>> tasks = episodes(data / "reuters", ways=2, shots=1, queries=4, count=3)
        >>> benchmark(FirstClass(), tasks).accuracy
        0.5
    """
    accuracies = []
    for number, episode in enumerate(tasks):
        with torch.no_grad(), torch.random.fork_rng():
            torch.manual_seed(number)
            logits = learner.eval()(episode.evidence, episode.queries).logits
        accuracies.append(episode.accuracy(logits.argmax(1).tolist()))
        on_progress(number + 1)
    return Scores(fmean(accuracies), bootstrap(accuracies), accuracies)


def open_learner(
    name: str,
    record: GeneratorRecord,
    *,
    control: Control = None,
    steps: int | None = None,
    max_length: int | None = None,
    device: str | None = None,
    seed: int = 0,
) -> Learner:
    """Return a saved generator as a learner.

    One with an inner loop runs as in the paper, and any other as `Classifier` runs it.
    """
    generator = ExampleGenerator.open(name, backbone=None, device=device, seed=seed)
    encoder = generator.encoder
    inner = generator.settings.inner
    if inner is not None and max_length is None:
        max_length = record.max_length
    cache = TrunkCache(
        encoder,
        top=generator.settings.adapter.layers,
        max_length=encoder.max_length(max_length),
        megabytes=CACHE_MEGABYTES,
    )
    if inner is None:
        return _FitterLearner(Fitter(generator, cache, steps=steps, control=control, seed=seed))
    if control == "frozen":
        raise TaskfitError(
            "The inner loop has no frozen control. Use shared, which fixes the gates."
        )
    if control == "shared":
        generator.settings = generator.settings.model_copy(update={"gated": False})
    if steps is not None:
        inner = inner.model_copy(update={"steps": steps})
    return InnerLoopLearner(generator, cache, Optimisation(), inner=inner)


def check_episodes(record: GeneratorRecord, tasks: Sequence[Episode]) -> None:
    """Refuse episodes that the generator cannot do, and warn of classes that it has seen."""
    inner = record.settings.inner
    names = tasks[0].evidence.names
    if inner is not None and (len(names) != inner.ways or any(names)):
        raise TaskfitError(
            f"This generator's inner loop takes {inner.ways} classes and reads no names. Use "
            f"--ways {inner.ways}, without --label-names."
        )
    classes: set[str] = set()
    for episode in tasks:
        classes.update(episode.classes)
    warn_of_overlap(record, classes, within=tasks[0].set)


class _FitterLearner(Learner):
    """Fits each episode as `Classifier` would."""

    def __init__(self, fitter: Fitter) -> None:
        super().__init__()
        self._fitter = fitter

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        fit = self._fitter(evidence)
        return Prediction(self._fitter.cache.embed(queries, fit.adapter) @ fit.weight.T)


def _spell_out_names(episode: Episode) -> Episode:
    """Return the episode with its classes' names read as `Classifier` reads labels."""
    names = wordings(dict.fromkeys(episode.classes, ""))
    return replace(episode, evidence=replace(episode.evidence, names=names))
