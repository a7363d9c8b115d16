"""Drawing episodes: small tasks, each with examples to learn from and queries to score."""

import hashlib
import json
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from taskfit.generators.evidence import Evidence
from taskfit.training.amal.pools import Pool
from taskfit.training.amal.recipe import Episodes, Validation


@dataclass(frozen=True)
class Episode:
    """A small task: what a method is shown, and the queries that it is scored on.

    Attributes:
        set: The name of the set that it was drawn from.
        evidence: The examples, and the classes' names if they are shown.
        queries: The texts to classify.
        answers: The class number of each query.
        classes: The name of each class, whether it is shown or not.

    Examples:
        >>> evidence = Evidence([None, None], ["a pear", "a saw"], [0, 1])
        >>> episode = Episode("toy", evidence, ["a drill", "a plum"], [1, 0], ["fruit", "tool"])
        >>> episode.accuracy([1, 1])
        0.5
    """

    set: str
    evidence: Evidence
    queries: list[str]
    answers: list[int]
    classes: list[str]

    def accuracy(self, predicted: Sequence[int]) -> float:
        """Return the share of the queries for which the `predicted` class number is right."""
        return fmean(guess == answer for guess, answer in zip(predicted, self.answers, strict=True))

    def row(self, accuracy: float) -> dict[str, object]:
        """Return a line for a file of scores. Its name is a digest of the texts, to pair runs."""
        texts = json.dumps([self.evidence.texts, self.queries]).encode()
        name = hashlib.sha256(texts).hexdigest()[:12]
        return {"name": name, "examples": len(self.queries), "accuracy": accuracy}


def draw_episode(
    pool: Pool, shots: Sequence[int], rng: random.Random, *, queries: int, named: bool
) -> Episode:
    """Return an episode with a class for each entry of `shots`, and `queries` in all.

    A class that is too small still keeps one text back as a query.
    """
    classes = rng.sample(pool.classes, len(shots))
    queries_per_class = math.ceil(queries / len(classes))
    # The same position in every class, so that wordings written as a set stay together.
    wording = rng.randrange(max(len(pool_class.wordings) for pool_class in classes))
    names: list[str | None] = []
    examples, targets, query_texts, answers = [], [], [], []
    for target, pool_class in enumerate(classes):
        available = len(pool_class.texts)
        shown = min(shots[target], available - 1)
        picked = rng.sample(pool_class.texts, min(shown + queries_per_class, available))
        examples += picked[:shown]
        targets += [target] * shown
        query_texts += picked[shown:]
        answers += [target] * (len(picked) - shown)
        names.append(pool_class.wordings[wording % len(pool_class.wordings)] if named else None)
    return Episode(
        set=pool.set,
        evidence=Evidence(names, examples, targets),
        queries=query_texts,
        answers=answers,
        classes=[pool_class.wordings[0] for pool_class in classes],
    )


def draw_training_episode(pools: Sequence[Pool], settings: Episodes, rng: random.Random) -> Episode:
    """Return an episode of a random pool, with random ways and shots."""
    (pool,) = rng.choices(pools, [pool.weight for pool in pools])
    fewest, most = settings.ways
    ways = min(rng.randint(min(fewest, most), most), len(pool.classes))
    # An episode without names needs examples.
    positive_shots = [count for count in settings.shots if count]
    named = not positive_shots or rng.random() >= settings.nameless
    choices = settings.shots if named else positive_shots
    balanced = rng.random() >= settings.unbalanced
    shots = [rng.choice(choices)] * ways if balanced else rng.choices(choices, k=ways)
    return draw_episode(pool, shots, rng, queries=settings.queries, named=named)


def draw_validation_episodes(
    pools: Sequence[Pool], settings: Validation, *, named: bool
) -> list[Episode]:
    """Return the same episodes on every call, so that validations can be compared."""
    episodes = []
    for pool in pools:
        ways = min(settings.ways, len(pool.classes))
        for shots in settings.shots:
            for repeat in range(settings.episodes):
                rng = random.Random(f"{pool.set} {shots} {repeat}")
                episode = draw_episode(
                    pool, [shots] * ways, rng, queries=settings.queries, named=named or shots == 0
                )
                episodes.append(episode)
    return episodes
