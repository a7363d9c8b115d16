"""The settings of a question generator, readable without torch."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from pydantic import Field, PositiveFloat, PositiveInt

from taskfit.adapters.spec import AdapterSpec
from taskfit.generators.schema import TrainedRecord
from taskfit.schema import Record, added_key

Size = TypeVar("Size", int, str)
"""A number, or a name for one."""
GENERATED = ("probes", "gates", "shifts")
"""The tensors of a `Pooling` that each question has for itself."""


@dataclass(frozen=True)
class Question:
    """A question and its possible answers, which run from low to high if `ordered`."""

    text: str
    answers: tuple[str, ...]
    ordered: bool = False


def pooling_shapes(width: Size, hidden: int, probes: int) -> dict[str, tuple[Size | int, ...]]:
    """Return the shape of each tensor of one question's `Pooling`, by name."""
    return {
        "probes": (1, probes, width),
        "gates": (1, hidden),
        "shifts": (1, hidden),
        "down": (width, hidden),
        "similarity": (2 * probes, hidden),
        "attention": (hidden, probes),
        "sharpness": (probes,),
        "summary": ((probes + 1) * hidden + 3 * probes, hidden),
        "summary_bias": (hidden,),
    }


class QuestionSettings(Record):
    """The shape of a question generator.

    `hidden`: the width of the generated adapter. `probes`: the vectors that a question looks for.
    `code`: the numbers that sum up a question or an answer, apart from those vectors.

    Three settings act only outside training, because a generator meets questions there that it has
    never seen. `adapter_strength` scales the shared adapter back toward the frozen backbone,
    `temperature` divides the logits, and `theme_shift` is then added to that of a theme.
    """

    adapter: AdapterSpec = AdapterSpec(layers=4)
    hidden: PositiveInt = 64
    probes: Annotated[int, Field(gt=0, multiple_of=2)] = 4
    code: PositiveInt = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    adapter_strength: PositiveFloat = 1.0
    temperature: PositiveFloat = 1.0
    theme_shift: float = added_key(0.0)


class QuestionGeneratorRecord(TrainedRecord):
    """`max_length`: the tokens of a text that were read in training."""

    kind: Literal["questions"] = "questions"
    settings: QuestionSettings
    max_length: PositiveInt
