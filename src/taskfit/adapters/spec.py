"""An adapter's settings, readable without torch."""

from typing import Literal

from pydantic import PositiveInt

from taskfit.schema import Record

KindName = Literal["low_rank", "bottleneck", "bias", "dense"]


class AdapterSpec(Record):
    """The shape of an adapter.

    Attributes:
        kind: `low_rank` (LoRA), `bottleneck` (Houlsby) and `bias` (BitFit) are made of factored
            projections, as in AMAL. `dense` is HYPTER's bottleneck of full matrices.
        layers: How many layers are adapted, counted from the top.
        rank: The rank of each projection, in the factored kinds.
        bottleneck: The inner width of the `bottleneck` and `dense` kinds.

    >>> AdapterSpec(layers=2, rank=8)
    AdapterSpec(kind='low_rank', layers=2, rank=8, bottleneck=64)
    """

    kind: KindName = "low_rank"
    layers: PositiveInt = 3
    rank: PositiveInt = 16
    bottleneck: PositiveInt = 64
