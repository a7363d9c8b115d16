"""AMAL's protocol: N-way K-shot episodes on classes that were not trained on."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch

from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.classify.fit import Control, Fitter
from taskfit.errors import TaskfitError
from taskfit.generators.evidence import Evidence
from taskfit.generators.loading import open_generator
from taskfit.generators.schema import GeneratorRecord
from taskfit.metrics.intervals import bootstrap
from taskfit.text.labels import wordings
from taskfit.training.amal.bao import set_name
from taskfit.training.amal.datasets import SPLITS, read_set
from taskfit.training.amal.episodes import Episode, draw
from taskfit.training.amal.learners import GeneratorLearner, Learner, Prediction
from taskfit.training.amal.pool import check_size, make_pool
from taskfit.training.amal.recipe import EpisodeSource, Optimisation
from taskfit.training.overlap import warn_of_overlap

_CACHE_MEGABYTES = 1000


@dataclass(frozen=True)
class Scores:
    """From 0 to 1. `interval` is the 95% bootstrap interval of the mean over `episodes`."""

    accuracy: float
    interval: tuple[float, float]
    episodes: list[float]

    def gap(self, other: "Scores") -> tuple[float, tuple[float, float]]:
        """By how much this leads `other` on the same episodes, with the paired 95% interval."""
        gaps = [own - theirs for own, theirs in zip(self.episodes, other.episodes, strict=True)]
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
    """Seeded episodes from one set. `queries` is per class. A larger `count` only adds to them."""
    if not shots and not label_names:
        raise TaskfitError("With no shots, only names tell the classes apart. Add --label-names.")
    path = Path(data)
    classes = read_set(path, split, splits, needed=shots + queries)
    pool = make_pool(EpisodeSource(set=set_name(path)), classes, None, exact=True)
    check_size(pool, ways, shots, queries)
    drawn = [
        draw(pool, [shots] * ways, ways * queries, label_names, random.Random(f"{seed} {number}"))
        for number in range(count)
    ]
    return [_in_words(episode) for episode in drawn] if label_names else drawn


def benchmark(
    learner: Learner,
    tasks: Sequence[Episode],
    on_progress: Callable[[int], object] = lambda n: None,
) -> Scores:
    """The accuracy on each episode's queries. A learner that needs gradients enables them."""
    accuracies = []
    for number, episode in enumerate(tasks):
        with torch.no_grad(), torch.random.fork_rng():
            torch.manual_seed(number)
            logits = learner.eval()(episode.evidence, episode.queries).logits
        accuracies.append(episode.accuracy(logits.argmax(1).tolist()))
        on_progress(number + 1)
    return Scores(fmean(accuracies), bootstrap(accuracies), accuracies)


def open_learner(
    generator: str,
    record: GeneratorRecord,
    *,
    control: Control = None,
    steps: int | None = None,
    max_length: int | None = None,
    device: str | None = None,
    seed: int = 0,
) -> Learner:
    """A generator with an inner loop runs as in the paper, any other as `Classifier` runs it."""
    model, encoder = open_generator(generator, None, device, seed)
    settings, inner = model.settings, model.settings.inner
    length = encoder.max_length(max_length or (record.max_length if inner else None))
    cache = TrunkCache(encoder, settings.adapter.layers, length, _CACHE_MEGABYTES)
    if inner is None:
        return _AsClassifier(Fitter(model, cache, steps, control, seed))
    if control == "frozen":
        raise TaskfitError(
            "The inner loop has no frozen control. Use shared, which fixes the gates."
        )
    inner = inner if steps is None else inner.model_copy(update={"steps": steps})
    gated = settings.gated and control is None
    model.settings = settings.model_copy(update={"inner": inner, "gated": gated})
    return GeneratorLearner(model, cache, Optimisation())


def check_suits(record: GeneratorRecord, tasks: Sequence[Episode]) -> None:
    """Refuses what the generator cannot do, and warns of classes that it has seen."""
    inner, names = record.settings.inner, tasks[0].evidence.names
    if inner is not None and (len(names) != inner.ways or any(names)):
        raise TaskfitError(
            f"This generator's inner loop takes {inner.ways} classes and reads no names. Use "
            f"--ways {inner.ways}, without --label-names."
        )
    classes = {name for episode in tasks for name in episode.classes}
    warn_of_overlap(record, classes, within=tasks[0].set)


class _AsClassifier(Learner):
    def __init__(self, fitter: Fitter) -> None:
        super().__init__()
        self._fitter = fitter

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        fit = self._fitter(evidence)
        return Prediction(self._fitter.cache.embed(queries, fit.adapter) @ fit.weight.T)


def _in_words(episode: Episode) -> Episode:
    names = wordings(dict.fromkeys(episode.classes, ""))
    return replace(episode, evidence=replace(episode.evidence, names=names))
