"""The recipe of a question generator, readable without torch."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from taskfit.generators.question_schema import QuestionSettings
from taskfit.schema import Record


class Batches(Record):
    """A batch is several questions over the same texts of one set.

    Texts are added up to `characters`, so that each answer has `texts_per_answer`. Up to
    `questions` are asked of them. `within_group` is the share of the batches whose texts are of
    one group, where a set has groups. A step takes `per_step` batches.
    """

    per_step: PositiveInt = 4
    questions: PositiveInt = 8
    texts_per_answer: PositiveInt = 2
    characters: PositiveInt = 900
    within_group: Annotated[float, Field(ge=0, le=1)] = 0.8
    max_length: PositiveInt = 128


class QuestionOptimisation(Record):
    """AdamW, with a linear warm-up and a linear decay.

    `rate` is the generator's and `adapter_rate` the shared adapter's. `shared_weight` weighs the
    loss without the generated adapter, which keeps `control="shared"` a trained rival.
    """

    steps: PositiveInt = 2000
    rate: PositiveFloat = 0.002
    adapter_rate: NonNegativeFloat = 0.0015
    warm_up: NonNegativeInt = 30
    weight_decay: NonNegativeFloat = 0.01
    clip: PositiveFloat = 1.0
    shared_weight: NonNegativeFloat = 0.1
    checkpoint_every: PositiveInt = 50


class QuestionValidation(Record):
    """Every `every` steps, fixed `questions` of each set, with `texts_per_answer` or more.

    Of a set of ready batches, the first `groups` are taken.
    """

    sets: Annotated[tuple[str, ...], Field(min_length=1)]
    every: PositiveInt = 250
    questions: PositiveInt = 12
    texts_per_answer: PositiveInt = 15
    groups: PositiveInt = 100


class SetsRecipe(Record):
    """`sets`: how often each set is drawn, relative to the others.

    `start_from`: a generator, whose weights are the starting point as far as they fit.
    """

    backbone: str
    seed: NonNegativeInt = 0
    start_from: str | None = None
    batches: Batches = Batches()
    validation: QuestionValidation
    sets: Annotated[dict[str, PositiveFloat], Field(min_length=1)]


class QuestionRecipe(SetsRecipe):
    """The recipe of a generator that never reads question and text together."""

    questions: QuestionSettings
    optimisation: QuestionOptimisation = QuestionOptimisation()
