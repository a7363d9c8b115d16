"""The classes and texts that a recipe's episodes are drawn from."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.training.amal.datasets import SPLITS, find_set, read_index, read_set
from taskfit.training.amal.recipe import Episodes, EpisodeSource, Recipe, Validation

_VALIDATION_ONLY = "evaluation only: licence"
"""index.json's `use` of a set that nothing shipped may learn from."""


@dataclass(frozen=True)
class PoolClass:
    """A class of a pool. `members` are the set's own classes that it is made of."""

    wordings: list[str]
    members: Sequence[str]
    texts: list[str]


@dataclass(frozen=True)
class Pool:
    """One source of a recipe, read. A checkpoint's digest depends on these fields' names."""

    set: str
    weight: float
    classes: list[PoolClass]


def load_pools(recipe: Recipe, data: Path) -> tuple[list[Pool], list[Pool]]:
    """Return the training pools and the validation pools. Refuse a class that is in both."""
    if not data.is_dir():
        raise TaskfitError(f"{data} is not a folder. Give --data the folder of labelled sets.")
    if recipe.follow_index:
        _check_index(recipe, data)
    exact = recipe.episodes.exact

    @cache
    def read_shuffled(
        name: str, split: str | None, splits: str, needed: int
    ) -> dict[str, list[str]]:
        # Shuffled once, so that every view of a set takes the same texts and shares the cache.
        rng = random.Random(f"{recipe.seed} {name}")
        classes = read_set(find_set(data, name), split, splits, needed=needed)
        return {label: rng.sample(texts, len(texts)) for label, texts in classes.items()}

    def load(
        sources: Sequence[EpisodeSource], ways: int, sizes: Episodes | Validation
    ) -> list[Pool]:
        shots = max(sizes.shots)
        queries_per_class = math.ceil(sizes.queries / ways)
        needed = shots + queries_per_class if exact else 0
        pools = []
        for source in sources:
            texts = read_shuffled(source.set, source.classes, source.splits, needed)
            pool = make_pool(source, texts, most=recipe.episodes.texts_per_class, exact=exact)
            if exact:
                check_size(pool, ways=ways, shots=shots, queries_per_class=queries_per_class)
            pools.append(pool)
        return pools

    training = load(recipe.sources, max(recipe.episodes.ways), recipe.episodes)
    validation = load(recipe.validation.sources, recipe.validation.ways, recipe.validation)
    _check_apart(training, validation)
    return training, validation


def make_pool(
    source: EpisodeSource, texts: Mapping[str, list[str]], *, most: int | None, exact: bool
) -> Pool:
    """Return a source's pool, given the texts of each of its set's classes.

    Args:
        most: The most texts to take of each of the set's classes.
        exact: Keep a class that is too small for any episode, so that `check_size` names it.
    """
    groups = source.groups or {label: (label,) for label in texts}
    classes = []
    for name, members in groups.items():
        joined = []
        for member in members:
            if member not in texts:
                raise TaskfitError(
                    f"The group {name!r} lists {member!r}, which is no class of {source.set}."
                    f"{suggestion(member, texts)} Correct the recipe."
                )
            joined += texts[member][:most]
        if exact or len(joined) >= 2:  # One to show, one to ask about.
            classes.append(PoolClass(name.split(" | "), members, joined))
    if len(classes) < 2:
        raise TaskfitError(
            f"{source.set} has fewer than two classes with two texts each, too few for an episode. "
            "Remove it from the recipe."
        )
    return Pool(source.set, source.weight, classes)


def check_size(pool: Pool, *, ways: int, shots: int, queries_per_class: int) -> None:
    """Refuse a pool that cannot fill episodes of this size."""
    if len(pool.classes) < ways:
        raise TaskfitError(
            f"This split of {pool.set} has {len(pool.classes)} classes, too few for episodes of "
            f"{ways}. Ask for fewer ways."
        )
    smallest = min(pool.classes, key=lambda pool_class: len(pool_class.texts))
    if len(smallest.texts) < shots + queries_per_class:
        raise TaskfitError(
            f"The class {smallest.wordings[0]!r} of {pool.set} has {len(smallest.texts)} texts, "
            f"too few for {shots} shots and {queries_per_class} queries. Ask for fewer."
        )


def list_classes(pools: Sequence[Pool]) -> dict[str, list[str]]:
    """Return, for each set, those of its own classes that the pools use."""
    used: dict[str, set[str]] = {}
    for pool in pools:
        for pool_class in pool.classes:
            used.setdefault(pool.set, set()).update(pool_class.members)
    return {name: sorted(used[name]) for name in sorted(used)}


def _check_apart(training: Sequence[Pool], validation: Sequence[Pool]) -> None:
    trained = list_classes(training)
    for name, classes in list_classes(validation).items():
        in_both = set(classes) & set(trained.get(name, ()))
        if in_both:
            raise TaskfitError(
                f"The classes {listing(sorted(in_both), 5)} of {name} are in training and in "
                "validation. Validate on other sets, or on other classes."
            )


def _check_index(recipe: Recipe, data: Path) -> None:
    """Refuse a use of a set that index.json forbids, and related sets on both sides."""
    index = read_index(data)
    for source in (*recipe.sources, *recipe.validation.sources):
        use = index.get(source.set, {}).get("use", "not listed")
        if use == _VALIDATION_ONLY and source not in recipe.sources:
            continue
        allows_train_classes_only = SPLITS in use
        takes_train_classes = source.classes == "train" and source.splits == SPLITS
        if not use.startswith("training") or (
            allows_train_classes_only and not takes_train_classes
        ):
            raise TaskfitError(
                f"index.json does not allow this use of {source.set} ({use}). "
                "Remove it from the recipe, or give it the classes that are allowed."
            )

    def find_group(source: EpisodeSource) -> object:
        return index[source.set].get("overlap_group", source.set)

    training_groups = set(map(find_group, recipe.sources))
    for source in recipe.validation.sources:
        if find_group(source) in training_groups:
            raise TaskfitError(
                f"The validation set {source.set} shares its texts or origin with a training set. "
                "Keep sets of one overlap_group on one side."
            )
