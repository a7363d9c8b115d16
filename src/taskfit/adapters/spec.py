"""An adapter's settings, readable without torch."""

from typing import Literal

from pydantic import PositiveInt

from taskfit.schema import Record

KindName = Literal["low_rank", "bottleneck", "bias", "dense"]


class AdapterSpec(Record):
    """The shape of an adapter. `layers` counts from the top.

    `rank` is for the factored kinds; `bottleneck` is for that kind and for the dense one.
    """

    kind: KindName = "low_rank"
    layers: PositiveInt = 3
    rank: PositiveInt = 16
    bottleneck: PositiveInt = 64
