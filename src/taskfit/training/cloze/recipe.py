"""The recipe of a cloze generator, readable without torch."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from taskfit.generators.cloze_schema import ClozeSettings
from taskfit.schema import Record
from taskfit.training.questions.recipe import SetsRecipe


class Rows(Record):
    """A step has `per_step` rows of `length` tokens, of which a pass takes `per_pass`.

    Each draw from a set gives up to `texts` texts of at most `max_length` tokens. They are read
    once for up to `questions` questions. `agreeing` weighs one to which all have the same answer.
    """

    per_step: PositiveInt = 8
    per_pass: PositiveInt = 2
    length: PositiveInt = 256
    texts: PositiveInt = 2
    questions: PositiveInt = 5
    agreeing: PositiveFloat = 0.1
    max_length: PositiveInt = 192


class ClozeOptimisation(Record):
    """AdamW, with a linear warm-up. The rate falls linearly over the last `cool_down` steps.

    With `compile`, training in bfloat16 runs compiled layers, in 8 bits on a CPU. That needs a C++
    compiler.
    """

    steps: PositiveInt = 2000
    rate: PositiveFloat = 0.001
    warm_up: NonNegativeInt = 20
    cool_down: NonNegativeInt = 600
    weight_decay: NonNegativeFloat = 0.01
    clip: PositiveFloat = 1.0
    checkpoint_every: PositiveInt = 50
    compile: bool = False


class ClozeRecipe(SetsRecipe):
    """The recipe of a generator whose backbone reads the question."""

    cloze: ClozeSettings = ClozeSettings()
    rows: Rows = Rows()
    optimisation: ClozeOptimisation = ClozeOptimisation()
