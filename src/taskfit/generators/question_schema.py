"""The settings of a question generator, readable without torch."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from taskfit.adapters.spec import AdapterSpec
from taskfit.generators.schema import TrainedRecord
from taskfit.schema import Record


class QuestionSettings(Record):
    """The shape of a question generator.

    `hidden`: the width of the generated adapter. `probes`: the vectors that a question looks for.
    `code`: the numbers that sum up a question or an answer, apart from those vectors.

    Two settings act only outside training, because a generator meets questions there that it has
    never seen. `adapter_strength` scales the shared adapter back toward the frozen backbone, and
    `temperature` divides the logits.
    """

    adapter: AdapterSpec = AdapterSpec(layers=4)
    hidden: PositiveInt = 64
    probes: Annotated[int, Field(gt=0, multiple_of=2)] = 4
    code: PositiveInt = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    adapter_strength: PositiveFloat = 1.0
    temperature: PositiveFloat = 1.0


class QuestionGeneratorRecord(TrainedRecord):
    """`max_length`: the tokens of a text that were read in training."""

    kind: Literal["questions"] = "questions"
    settings: QuestionSettings
    max_length: PositiveInt
