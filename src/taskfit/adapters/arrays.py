"""An adapter as a task holds it: in NumPy arrays, which every runtime can read."""

from collections.abc import Mapping
from dataclasses import dataclass

from taskfit.adapters.kinds import Sites, plan_maps
from taskfit.adapters.spec import AdapterSpec
from taskfit.arrays import Array, Shape


@dataclass(frozen=True, eq=False)
class AdapterArrays:
    """The `spec` and the `tensors` of an `Adapter`, which makes these and is made from them."""

    spec: AdapterSpec
    tensors: Mapping[str, Array]


def adapter_shapes(spec: AdapterSpec, sites: Sites) -> dict[str, Shape]:
    """Return the shape of each of an adapter's tensors, by name.

    >>> adapter_shapes(AdapterSpec(rank=2), {"5.ffn_in": (4, 8)})
    {'5.ffn_in.delta.u': (8, 2), '5.ffn_in.delta.e': (2,), '5.ffn_in.delta.v': (4, 2)}
    """
    shapes: dict[str, Shape] = {}
    for site, parts in plan_maps(spec, sites).items():
        for part, (inputs, outputs) in parts.items():
            if spec.kind == "dense":
                shapes[f"{site}.{part}.w"] = (inputs, outputs)
                shapes[f"{site}.{part}.b"] = (outputs,)
            else:
                shapes[f"{site}.{part}.u"] = (outputs, spec.rank)
                shapes[f"{site}.{part}.e"] = (spec.rank,)
                shapes[f"{site}.{part}.v"] = (inputs, spec.rank)
    return shapes
