"""The recipe of a cloze generator, readable without torch."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from taskfit.generators.cloze_schema import ClozeSettings
from taskfit.schema import Record
from taskfit.training.questions.recipe import Batches, Validation


class Rows(Record):
    """A step has `per_step` rows of `length` tokens, of which a pass takes `per_pass`.

    Each draw from a set gives up to `texts` texts, cut to `max_length`, and asks each up to
    `questions` questions.
    """

    per_step: PositiveInt = 8
    per_pass: PositiveInt = 2
    length: PositiveInt = 256
    texts: PositiveInt = 2
    questions: PositiveInt = 6
    max_length: PositiveInt = 192


class ClozeOptimisation(Record):
    """AdamW, with a linear warm-up. The rate falls linearly over the last `cool_down` steps."""

    steps: PositiveInt = 2000
    rate: PositiveFloat = 0.001
    warm_up: NonNegativeInt = 20
    cool_down: NonNegativeInt = 600
    weight_decay: NonNegativeFloat = 0.01
    clip: PositiveFloat = 1.0
    checkpoint_every: PositiveInt = 50


class ClozeRecipe(Record):
    """`sets`: how often each set is drawn, relative to the others.

    `start_from`: a cloze generator, whose training this run carries on.
    """

    backbone: str
    seed: NonNegativeInt = 0
    start_from: str | None = None
    cloze: ClozeSettings = ClozeSettings()
    batches: Batches = Batches()
    rows: Rows = Rows()
    optimisation: ClozeOptimisation = ClozeOptimisation()
    validation: Validation
    sets: Annotated[dict[str, PositiveFloat], Field(min_length=1)]
