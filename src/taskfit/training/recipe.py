"""A recipe: the TOML file that says how to train a generator. docs/training.md lists its keys."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from taskfit.errors import TaskfitError, first_line, problems
from taskfit.generators.settings import GeneratorSettings
from taskfit.record import Record, added_key
from taskfit.training.hypter_recipe import HypterRecipe, Share

R = TypeVar("R", bound=Record)
Ways = Annotated[int, Field(ge=2)]
Shots = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]


class Source(Record):
    """A set to draw episodes from.

    `groups` relabels it. Each key is a new class, with other wordings after ` | `, and its value
    lists the set's classes that it joins. Classes in no group are left out.
    `penalty` multiplies the penalties, such as the anchor, in its episodes.
    """

    set: str
    classes: str | None = None
    splits: str = "splits.json"
    weight: PositiveFloat = 1.0
    penalty: NonNegativeFloat = added_key(1.0)
    groups: dict[str, tuple[str, ...]] | None = None


class Episodes(Record):
    """`queries` is per episode. `unbalanced` and `nameless` are shares of the episodes.

    `exact`: a set or a class that is too small is an error; else it gives a smaller episode.
    """

    ways: tuple[Ways, Ways] = (2, 16)
    shots: Shots = (0, 0, 1, 1, 2, 3, 5)
    queries: PositiveInt = 24
    unbalanced: Share = 0.25
    nameless: Share = 0.15
    texts_per_class: PositiveInt = 1000
    max_length: PositiveInt = 64
    exact: bool = False


class Optimisation(Record):
    """AdamW, with a linear warm-up and a linear decay, or one by `decay` every `decay_every` steps.

    `anchor` weighs drift from the backbone. `divergence` and `orthogonality` are AMAL's lambda and
    gamma.
    """

    steps: PositiveInt = 2000
    episodes_per_step: PositiveInt = 2
    rate: PositiveFloat = 0.002
    gate_rate: NonNegativeFloat = 0.001
    warm_up: NonNegativeInt = 50
    weight_decay: NonNegativeFloat = 0.01
    clip: PositiveFloat = 1.0
    anchor: NonNegativeFloat = 0.0
    divergence: NonNegativeFloat = 0.0
    orthogonality: NonNegativeFloat = 0.0
    decay: Annotated[float, Field(gt=0, le=1)] | None = None
    decay_every: PositiveInt = 5
    checkpoint_every: PositiveInt = 50
    cache_megabytes: NonNegativeFloat = 4000


class Validation(Record):
    """`episodes` fixed episodes for each source and each number of shots, every `every` steps."""

    sources: Annotated[tuple[Source, ...], Field(min_length=1)]
    every: PositiveInt = 250
    patience: PositiveInt = 4
    by: Literal["accuracy", "loss"] = "accuracy"
    episodes: PositiveInt = 2
    ways: Ways = 10
    shots: Shots = (0, 1, 5)
    queries: PositiveInt = 60


class Recipe(Record):
    """`follow_index`: use sets only as the data folder's index.json permits."""

    backbone: str
    seed: NonNegativeInt = 0
    follow_index: bool = False
    generator: GeneratorSettings = GeneratorSettings()
    episodes: Episodes = Episodes()
    optimisation: Optimisation = Optimisation()
    validation: Validation
    sources: Annotated[tuple[Source, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _suits_the_inner_loop(self) -> Self:
        inner, episodes = self.generator.inner, self.episodes
        if inner is None:
            return self
        if {*episodes.ways, self.validation.ways} != {inner.ways} or not episodes.exact:
            raise ValueError(
                f"the inner loop's classifier has {inner.ways} outputs, so episodes.ways and "
                "validation.ways must be that number, and episodes.exact must be true"
            )
        if episodes.nameless < 1 or 0 in (*episodes.shots, *self.validation.shots):
            raise ValueError(
                "the inner loop learns from examples alone, so episodes.nameless must be 1, and "
                "no number of shots may be 0"
            )
        return self


def read_recipe(path: Path, overrides: Sequence[str] = ()) -> Recipe | HypterRecipe:
    """One with an `adaptation` table trains a hypernetwork. `overrides` are `KEY=VALUE`."""
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise TaskfitError(
            f"Cannot read the recipe {path} ({first_line(error)}). Give a TOML file in UTF-8."
        ) from None
    changes, name = dict(map(_override, overrides)), f"The recipe {path}"
    if tables.keys() & {"adaptation", "hypernetwork", "fine_tuning"}:
        return _checked(HypterRecipe, tables, changes, name)
    return _checked(Recipe, tables, changes, name)


def changed(recipe: R, changes: Mapping[str, Any]) -> R:
    """A copy with other values for some keys, such as `adaptation.rate`."""
    return _checked(type(recipe), recipe.model_dump(), changes, "The recipe's grid")


def _override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise TaskfitError(f"--set {text} has no value. Write it as KEY=VALUE, such as seed=1.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"] if value else None
    except tomllib.TOMLDecodeError:
        return key.strip(), value  # A name or a path needs no quotes.


def _checked(kind: type[R], tables: dict[str, Any], changes: Mapping[str, Any], name: str) -> R:
    for key, value in changes.items():
        *path, last = key.split(".")
        table = tables
        for part in path:
            if not isinstance(table := table.setdefault(part, {}), dict):
                raise TaskfitError(f"{name} has no table {part!r}, so {key} cannot be set.")
        table[last] = value
    try:
        return kind.model_validate(tables)
    except ValidationError as error:
        page = "hypter" if kind is HypterRecipe else "training"
        raise TaskfitError(
            f"{name} has mistakes: {problems(error)}. docs/{page}.md lists the keys."
        ) from None
