"""The keys of a recipe that trains a generator on episodes."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from taskfit.generators.settings import GeneratorSettings
from taskfit.schema import Record, Share, added_key

Ways = Annotated[int, Field(ge=2)]
Shots = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]


class EpisodeSource(Record):
    """A labelled set to draw episodes from.

    Attributes:
        classes: A key of the file `splits`, whose classes alone are used.
        weight: How often the set is drawn.
        groups: New classes, each with the set's classes that it joins. A key may hold other
            wordings after ` | `. Classes in no group are left out.
    """

    set: str
    classes: str | None = None
    splits: str = "splits.json"
    weight: PositiveFloat = 1.0
    groups: dict[str, tuple[str, ...]] | None = None


class Episodes(Record):
    """How training episodes are drawn.

    Attributes:
        ways: The fewest and the most classes.
        shots: The numbers of examples a class to draw from.
        queries: The number of queries in a whole episode.
        unbalanced: The share of episodes in which each class draws its own number of shots.
        nameless: The share of episodes in which the classes' names are hidden.
        texts_per_class: The most texts that are used of each of a set's classes.
        exact: If true, a set or a class that is too small is an error, not a smaller episode.
        precompute: Pass all the run's texts through the trunk first, which is about three times
            quicker than one at a time. They must fit in the cache.
    """

    ways: tuple[Ways, Ways] = (2, 16)
    shots: Shots = (0, 0, 1, 1, 2, 3, 5)
    queries: PositiveInt = 24
    unbalanced: Share = 0.25
    nameless: Share = 0.15
    texts_per_class: PositiveInt = 1000
    max_length: PositiveInt = 64
    exact: bool = False
    precompute: bool = added_key(False)


class Optimisation(Record):
    """AdamW, with a linear warm-up and a linear decay.

    Attributes:
        rate: The peak rate of the kernels, and of AMAL's classifier.
        gate_rate: The peak rate of the gate network.
        classifier_rate: The peak rate of the start of AMAL's classifier, if it is not `rate`.
        anchor: The weight of the drift between adapted and frozen vectors.
        divergence: AMAL's lambda, the weight of the KL term.
        orthogonality: AMAL's gamma, the weight of eq. 5.
        decay: A factor on the rates every `decay_every` steps, in place of the linear decay.
        adapter_strength: A factor on every U when the generator is saved. Below one, it takes the
            adapter back toward the frozen backbone, for unseen tasks (Wortsman et al. 2022).
    """

    steps: PositiveInt = 2000
    episodes_per_step: PositiveInt = 2
    rate: PositiveFloat = 0.002
    gate_rate: NonNegativeFloat = 0.001
    classifier_rate: NonNegativeFloat | None = added_key(None)
    warm_up: NonNegativeInt = 50
    weight_decay: NonNegativeFloat = 0.01
    clip: PositiveFloat = 1.0
    anchor: NonNegativeFloat = 0.0
    divergence: NonNegativeFloat = 0.0
    orthogonality: NonNegativeFloat = 0.0
    decay: Annotated[float, Field(gt=0, le=1)] | None = None
    decay_every: PositiveInt = 5
    adapter_strength: PositiveFloat = 1.0
    checkpoint_every: PositiveInt = 50
    cache_megabytes: NonNegativeFloat = 4000


class Validation(Record):
    """Every `every` steps, `episodes` fixed episodes for each source and each number of shots."""

    sources: Annotated[tuple[EpisodeSource, ...], Field(min_length=1)]
    every: PositiveInt = 250
    patience: PositiveInt = 4
    by: Literal["accuracy", "loss"] = "accuracy"
    episodes: PositiveInt = 2
    ways: Ways = 10
    shots: Shots = (0, 1, 5)
    queries: PositiveInt = 60


class Recipe(Record):
    """A whole recipe.

    Attributes:
        follow_index: Use sets only as the data folder's index.json permits.
        penalties: By a pattern of sets' names, a factor on the penalties in their episodes.
    """

    backbone: str
    seed: NonNegativeInt = 0
    follow_index: bool = False
    generator: GeneratorSettings = GeneratorSettings()
    episodes: Episodes = Episodes()
    optimisation: Optimisation = Optimisation()
    validation: Validation
    sources: Annotated[tuple[EpisodeSource, ...], Field(min_length=1)]
    penalties: dict[str, NonNegativeFloat] = added_key({})

    def find_penalty_factor(self, set_name: str) -> float:
        """Return the factor of the first pattern that matches a set's name, or else one."""
        for pattern, factor in self.penalties.items():
            if fnmatchcase(set_name, pattern):
                return factor
        return 1.0

    @model_validator(mode="after")
    def _check_penalties_match_sources(self) -> Self:
        for pattern in self.penalties:
            if not any(fnmatchcase(source.set, pattern) for source in self.sources):
                raise ValueError(f"penalties has {pattern!r}, which matches no set in sources")
        return self

    @model_validator(mode="after")
    def _check_episodes_suit_inner_loop(self) -> Self:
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
