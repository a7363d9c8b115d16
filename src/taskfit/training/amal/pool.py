"""The texts and classes that a recipe's episodes are drawn from."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.training.amal.datasets import SPLITS, find_set, read_index, read_set
from taskfit.training.amal.recipe import EpisodeSource, Recipe


@dataclass(frozen=True)
class PoolClass:
    """`members`: the set's own classes that it is made of."""

    wordings: list[str]
    members: Sequence[str]
    texts: list[str]


@dataclass(frozen=True)
class Pool:
    set: str
    weight: float
    classes: list[PoolClass]


def load_pools(recipe: Recipe, data: Path) -> tuple[list[Pool], list[Pool]]:
    """The training pools and the validation pools, checked to be apart."""
    if not data.is_dir():
        raise TaskfitError(f"{data} is not a folder. Give --data the folder of labelled sets.")
    if recipe.follow_index:
        _check_index(recipe, data)

    @cache
    def read(name: str, split: str | None, splits: str, needed: int) -> dict[str, list[str]]:
        # Shuffled once, so that every view of a set takes the same texts and shares the cache.
        order = random.Random(f"{recipe.seed} {name}")
        classes = read_set(find_set(data, name), split, splits, needed=needed)
        return {label: order.sample(texts, len(texts)) for label, texts in classes.items()}

    def pools(sources: Sequence[EpisodeSource], ways: int, shots: int, queries: int) -> list[Pool]:
        each, most = math.ceil(queries / ways), episodes.texts_per_class
        needed = (shots + each) * episodes.exact
        found = [
            make_pool(s, read(s.set, s.classes, s.splits, needed), most, episodes.exact)
            for s in sources
        ]
        for pool in found if episodes.exact else ():
            check_size(pool, ways, shots, each)
        return found

    episodes, held = recipe.episodes, recipe.validation
    training = pools(recipe.sources, max(episodes.ways), max(episodes.shots), episodes.queries)
    validation = pools(held.sources, held.ways, max(held.shots), held.queries)
    seen = classes_used(training)
    for name, classes in classes_used(validation).items():
        if shared := sorted(set(classes) & set(seen.get(name, ()))):
            raise TaskfitError(
                f"The classes {listing(shared, 5)} of {name} are in training and in validation. "
                "Validate on other sets, or on other classes."
            )
    return training, validation


def classes_used(pools: Sequence[Pool]) -> dict[str, list[str]]:
    used: dict[str, set[str]] = {}
    for pool in pools:
        used.setdefault(pool.set, set()).update(m for group in pool.classes for m in group.members)
    return {name: sorted(classes) for name, classes in sorted(used.items())}


def check_size(pool: Pool, ways: int, shots: int, queries: int) -> None:
    """`queries` is per class."""
    if len(pool.classes) < ways:
        raise TaskfitError(
            f"This split of {pool.set} has {len(pool.classes)} classes, too few for episodes of "
            f"{ways}. Ask for fewer ways."
        )
    smallest = min(pool.classes, key=lambda group: len(group.texts))
    if len(smallest.texts) < shots + queries:
        raise TaskfitError(
            f"The class {smallest.wordings[0]!r} of {pool.set} has {len(smallest.texts)} texts, "
            f"too few for {shots} shots and {queries} queries. Ask for fewer."
        )


def make_pool(
    source: EpisodeSource, texts: dict[str, list[str]], most: int | None, exact: bool
) -> Pool:
    groups = source.groups or {label: (label,) for label in texts}
    classes = []
    for name, members in groups.items():
        if unknown := [member for member in members if member not in texts]:
            raise TaskfitError(
                f"The group {name!r} lists {unknown[0]!r}, which is no class of {source.set}."
                f"{suggestion(unknown[0], texts)} Correct the recipe."
            )
        joined = [text for member in members for text in texts[member][:most]]
        if exact or len(joined) >= 2:  # One to show, one to ask about.
            classes.append(PoolClass(name.split(" | "), members, joined))
    if len(classes) < 2:
        raise TaskfitError(
            f"{source.set} has fewer than two classes with two texts each, too few for an episode. "
            "Remove it from the recipe."
        )
    return Pool(source.set, source.weight, classes)


def _check_index(recipe: Recipe, data: Path) -> None:
    index = read_index(data)
    for source in (*recipe.sources, *recipe.validation.sources):
        use = index.get(source.set, {}).get("use", "not listed")
        whole = (source.classes, source.splits) != ("train", SPLITS)
        if not use.startswith("training") or (SPLITS in use and whole):
            raise TaskfitError(
                f"index.json does not allow this use of {source.set} ({use}). "
                "Remove it from the recipe, or give it the classes that are allowed."
            )
    groups = {index[source.set].get("overlap_group", source.set) for source in recipe.sources}
    for source in recipe.validation.sources:
        if index[source.set].get("overlap_group", source.set) in groups:
            raise TaskfitError(
                f"The validation set {source.set} shares its texts or origin with a training set. "
                "Keep sets of one overlap_group on one side."
            )
