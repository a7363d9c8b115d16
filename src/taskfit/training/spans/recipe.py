"""The recipe of a span generator. Nothing here needs torch."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from taskfit.generators.span_schema import SpanSettings
from taskfit.schema import Record, added_key


class SpanOptimisation(Record):
    """AdamW, with a linear warm-up and a linear decay.

    Attributes:
        batches: The batches in a step. Each is drawn from one set.
        tokens: About how many tokens a batch has.
        fields: The most fields that one text is asked for.
        rate: For the tagger and the hypernetwork.
        kernel_rate: For the encoder's adapter.
        cool_down: The last steps, to which the decay is confined.
        compile: Train a ModernBERT in bfloat16 through compiled layers. That needs a C++ compiler.
    """

    steps: PositiveInt = 6000
    batches: PositiveInt = 2
    tokens: PositiveInt = 220
    fields: PositiveInt = 10
    rate: PositiveFloat = 0.002
    kernel_rate: NonNegativeFloat = 0.0015
    weight_decay: NonNegativeFloat = 0.02
    warm_up: NonNegativeInt = 60
    cool_down: NonNegativeInt | None = None
    clip: PositiveFloat = 1.0
    checkpoint_every: PositiveInt = 100
    compile: bool = added_key(False)


class SpanValidation(Record):
    """Every `every` steps, F1 from descriptions alone on the first `tokens` tokens of each set.

    Of a set of pages, the first `documents` are scored.
    """

    sets: Annotated[tuple[str, ...], Field(min_length=1)]
    every: PositiveInt = 600
    tokens: PositiveInt = 2000
    documents: PositiveInt = 40


class SpanRecipe(Record):
    """`sources`: each training set's path in the data folder, with its share of the batches.

    `start_from` names a generator whose weights are trained further.
    """

    backbone: str
    start_from: str | None = None
    seed: NonNegativeInt = 0
    spans: SpanSettings = SpanSettings()
    optimisation: SpanOptimisation = SpanOptimisation()
    validation: SpanValidation
    sources: Annotated[dict[str, PositiveFloat], Field(min_length=1)]
