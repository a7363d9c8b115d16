"""Drawing episodes."""

import hashlib
import json
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from taskfit.generators.evidence import Evidence
from taskfit.training.amal.pool import Pool
from taskfit.training.amal.recipe import Episodes, Validation


@dataclass(frozen=True)
class Episode:
    """A small task: what the generator is shown, and the queries that it is scored on."""

    set: str
    evidence: Evidence
    queries: list[str]
    answers: list[int]
    classes: list[str]

    def row(self, accuracy: float) -> dict[str, object]:
        """A line of a file of scores. The name is the same wherever the texts are."""
        texts = json.dumps([self.evidence.texts, self.queries]).encode()
        name = hashlib.sha256(texts).hexdigest()[:12]
        return {"name": name, "examples": len(self.queries), "accuracy": accuracy}

    def accuracy(self, predicted: Sequence[int]) -> float:
        return fmean(first == second for first, second in zip(predicted, self.answers, strict=True))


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
    own = [group.wordings[0] for group in classes]
    return Episode(pool.set, Evidence(names, texts, targets), asked, answers, own)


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
