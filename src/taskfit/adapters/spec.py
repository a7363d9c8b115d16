"""An adapter's settings, readable without torch."""

from typing import Literal

from pydantic import PositiveInt

from taskfit.record import Record

KindName = Literal["low_rank", "bottleneck", "bias"]


class AdapterSpec(Record):
    """The shape of an adapter. `layers` counts from the top; `bottleneck` is for that kind only."""

    kind: KindName = "low_rank"
    layers: PositiveInt = 3
    rank: PositiveInt = 16
    bottleneck: PositiveInt = 64
