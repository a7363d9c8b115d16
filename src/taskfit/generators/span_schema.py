"""The settings that are kept with a span generator's weights. Nothing here needs torch."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from taskfit.adapters.spec import AdapterSpec
from taskfit.generators.schema import TrainedRecord
from taskfit.schema import Record, Share, added_key

SMALLEST_WINDOW = 8


class SpanCalibration(Record):
    """How a span's probability p becomes a confidence, and the confidence that a value needs.

        confidence = sigmoid(slope logit(p) + share_weight log(share) + bias)

    A value with few rivals has a large share of its field's probability. That term is left out
    for a field with `many`, which has `many_bias` in place of `bias`.

    Attributes:
        threshold: The confidence from which a span is a value.
        shares_from: The probability above which a field keeps a span that another has taken.
        among_items: How far the items of "A, B and C" vouch for each other. With 0, such a span
            is not even cut into items.
        drops_number_sign: Whether `#` is left out before a number that is a candidate without it.
    """

    slope: PositiveFloat = 1.0
    share_weight: NonNegativeFloat = 0.0
    bias: float = 0.0
    many_bias: float = 0.0
    threshold: Share = 0.25
    shares_from: Share = 1.0
    among_items: Share = added_key(0.0)
    drops_number_sign: bool = added_key(False)


class SpanRefinement(Record):
    """Adam steps on the user's rows, of about `tokens` tokens each.

    There are enough steps to read the rows `passes` times, but from `fewest_steps` to `most_steps`.
    The rates are for the encoder's adapter, the tagger, and the fields' adapters. A few rows
    overfit, so only a share of their change to the weights is kept, which is `least_kept` or more.
    """

    tokens: PositiveInt = 256
    passes: PositiveFloat = 12
    fewest_steps: NonNegativeInt = 24
    most_steps: NonNegativeInt = 300
    kernel_rate: NonNegativeFloat = 0.001
    tagger_rate: NonNegativeFloat = 0.001
    field_rate: NonNegativeFloat = 0.003
    least_kept: Share = 1.0


class TaggerShape(Record):
    """The tagger's sizes.

    Attributes:
        width: The size of a token's state for one field.
        probes: See `FieldAdapters`.
        sees_page: Whether it knows where each word stands, and what is above it and to its left.
    """

    width: Annotated[int, Field(gt=0, multiple_of=2)] = 96
    probes: PositiveInt = 6
    sees_page: bool = added_key(False)


class SpanSettings(Record):
    """A recipe's `spans` table.

    Attributes:
        adapter: The encoder's adapter, which all fields share. It leaves the lowest layer frozen.
        adapts_descriptions: Whether descriptions are read under that adapter too, as a backbone
            needs that was not trained to compare sentences.
        window: The tokens of a text that are read at a time.
        described: The calibration of a field that has only its description.
        refined: The calibration of a field that was refined on labelled rows.
    """

    adapter: AdapterSpec = AdapterSpec(layers=5, rank=24)
    adapts_descriptions: bool = added_key(False)
    tagger: TaggerShape = TaggerShape()
    window: Annotated[int, Field(ge=SMALLEST_WINDOW)] = 192
    refinement: SpanRefinement = SpanRefinement()
    described: SpanCalibration = SpanCalibration()
    refined: SpanCalibration = SpanCalibration(shares_from=0.8)


class SpanGeneratorRecord(TrainedRecord):
    """A generator that reads fields' descriptions, and makes a span extractor."""

    kind: Literal["spans"] = "spans"
    settings: SpanSettings
