"""The keys of every recipe that set the pace of its updates. They need no torch."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from taskfit.schema import Record


class Pace(Record):
    """AdamW, with a linear warm-up. A method may give these keys other defaults.

    Attributes:
        rate: The peak learning rate.
        warm_up: The steps over which the rates rise.
        clip: The largest norm of an update's gradient.
    """

    steps: PositiveInt = 2000
    rate: PositiveFloat = 0.002
    warm_up: NonNegativeInt = 50
    weight_decay: NonNegativeFloat = 0.01
    clip: PositiveFloat = 1.0
    checkpoint_every: PositiveInt = 50
