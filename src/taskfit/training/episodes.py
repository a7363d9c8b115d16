"""Drawing episodes, and scoring a generator on one."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.generator import Generator
from taskfit.training.pool import Pool
from taskfit.training.recipe import Episodes, Validation


@dataclass(frozen=True)
class Episode:
    """A small task: what the generator is shown, and the queries that it is scored on."""

    set: str
    evidence: Evidence
    queries: list[str]
    answers: list[int]


@dataclass(frozen=True)
class Outcome:
    """Scalars. `drift`: the mean of 1 - cosine between adapted and frozen evidence vectors."""

    loss: Tensor
    drift: Tensor
    accuracy: float


def draw(
    pool: Pool, shots: Sequence[int], queries: int, named: bool, rng: random.Random
) -> Episode:
    """A class for each entry of `shots`. A small class keeps one text back as a query."""
    classes = rng.sample(pool.classes, len(shots))
    per_class = math.ceil(queries / len(classes))
    # The same position in every class, so that wordings written as a set stay together.
    wording = rng.randrange(max(len(group.wordings) for group in classes))
    texts, targets, asked, answers = [], [], [], []
    for target, (group, wanted) in enumerate(zip(classes, shots, strict=True)):
        shown = min(wanted, len(group.texts) - 1)
        picked = rng.sample(group.texts, min(shown + per_class, len(group.texts)))
        texts += picked[:shown]
        targets += [target] * shown
        asked += picked[shown:]
        answers += [target] * (len(picked) - shown)
    names = [group.wordings[wording % len(group.wordings)] if named else None for group in classes]
    return Episode(pool.set, Evidence(names, texts, targets), asked, answers)


def training_episode(pools: Sequence[Pool], settings: Episodes, rng: random.Random) -> Episode:
    pool = rng.choices(pools, [pool.weight for pool in pools])[0]
    fewest, most = settings.ways
    ways = min(rng.randint(min(fewest, most), most), len(pool.classes))
    with_examples = [count for count in settings.shots if count]
    named = not with_examples or rng.random() >= settings.nameless
    choices = settings.shots if named else with_examples
    balanced = rng.random() >= settings.unbalanced
    shots = [rng.choice(choices)] * ways if balanced else rng.choices(choices, k=ways)
    return draw(pool, shots, settings.queries, named, rng)


def validation_episodes(pools: Sequence[Pool], settings: Validation, named: bool) -> list[Episode]:
    """The same on every call, whatever the recipe's seed, so that runs can be compared."""
    return [
        draw(
            pool,
            [shots] * min(settings.ways, len(pool.classes)),
            settings.queries,
            named or not shots,
            random.Random(f"{pool.set} {shots} {repeat}"),
        )
        for pool in pools
        for shots in settings.shots
        for repeat in range(settings.episodes)
    ]


def play(generator: Generator, cache: TrunkCache, episode: Episode) -> Outcome:
    """Generates the adapter and the head, without refinement, and classifies the queries."""
    evidence = episode.evidence
    frozen = generator.read(cache, evidence)
    vectors = cache.embed([*evidence.all_texts, *episode.queries], generator(evidence, frozen))
    shown, asked = vectors[: len(frozen)], vectors[len(frozen) :]
    logits = asked @ generator.head(evidence.embedded(shown)).T
    answers = torch.tensor(episode.answers, device=logits.device)
    if generator.settings.reads != "pooled":
        frozen = cache.embed(evidence.all_texts)
    return Outcome(
        loss=cross_entropy(logits, answers),
        drift=1 - (shown * frozen).sum(1).mean(),
        accuracy=(logits.argmax(1) == answers).float().mean().item(),
    )
