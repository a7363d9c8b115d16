"""The texts and classes that a recipe's episodes are drawn from."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from taskfit.data.labelled_sets import read_index, read_set
from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.training.recipe import Recipe, Source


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
    def read(name: str, split: str | None) -> dict[str, list[str]]:
        # Shuffled once, so that every view of a set takes the same texts and shares the cache.
        order = random.Random(f"{recipe.seed} {name}")
        return {c: order.sample(t, len(t)) for c, t in read_set(data, name, split).items()}

    def pools(sources: Sequence[Source]) -> list[Pool]:
        return [_pool(s, read(s.set, s.classes), recipe.episodes.texts_per_class) for s in sources]

    training, validation = pools(recipe.sources), pools(recipe.validation.sources)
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


def _pool(source: Source, texts: dict[str, list[str]], most: int) -> Pool:
    groups = source.groups or {label: (label,) for label in texts}
    classes = []
    for name, members in groups.items():
        if unknown := [member for member in members if member not in texts]:
            raise TaskfitError(
                f"The group {name!r} lists {unknown[0]!r}, which is no class of {source.set}."
                f"{suggestion(unknown[0], texts)} Correct the recipe."
            )
        joined = [text for member in members for text in texts[member][:most]]
        if len(joined) >= 2:  # One to show, one to ask about.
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
        if not use.startswith("training") or ("splits.json" in use and source.classes != "train"):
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
