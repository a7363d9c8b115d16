"""An adapter: projections at named sites of a backbone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Self

import torch
from torch import Tensor

from taskfit.adapters.arrays import AdapterArrays
from taskfit.adapters.kinds import KINDS, Affine, Map, Projection, plan_maps
from taskfit.adapters.kinds import Sites as Sites
from taskfit.adapters.spec import AdapterSpec
from taskfit.arrays import to_array


def layer_of(name: str) -> int:
    """Return the layer number in the name of a site or of a tensor.

    >>> layer_of("5.query.delta.u")
    5
    """
    return int(name.split(".")[0])


@dataclass(frozen=True, eq=False)
class Adapter:
    """A few small tensors that change what a backbone computes.

    An adapter is immutable, and is passed with each call of the backbone.

    Attributes:
        spec: Its kind and sizes.
        tensors: Keyed `LAYER.ROLE.PART.u`, `.e` and `.v`, or `.w` and `.b` in the dense kind.

    >>> adapter = Adapter.neutral(AdapterSpec(rank=2), {"5.query": (4, 4)}, torch.Generator())
    >>> sorted(adapter.tensors)
    ['5.query.delta.e', '5.query.delta.u', '5.query.delta.v']
    >>> adapter.with_gates(torch.tensor([0.5, 2.0])).gates.tolist()
    [0.5, 2.0]
    """

    spec: AdapterSpec
    tensors: Mapping[str, Tensor]

    def __post_init__(self) -> None:
        object.__setattr__(self, "tensors", MappingProxyType(dict(self.tensors)))

    @classmethod
    def neutral(cls, spec: AdapterSpec, sites: Sites, random: torch.Generator) -> Self:
        """Return an adapter that changes nothing yet.

        Only the last U or W at each site is zero: with two factors at zero no gradient would flow.

        Args:
            spec: Its kind and sizes.
            sites: The linear maps that it may follow.
            random: The source of its other factors.
        """
        zeroed_factor = "w" if spec.kind == "dense" else "u"
        tensors = {}
        for site, parts in plan_maps(spec, sites).items():
            for part, sizes in parts.items():
                for factor, value in _draw_factors(spec, sizes, random).items():
                    tensors[f"{site}.{part}.{factor}"] = value
            last_part = list(parts)[-1]
            tensors[f"{site}.{last_part}.{zeroed_factor}"].zero_()
        return cls(spec, tensors)

    @classmethod
    def by_row(cls, adapters: Sequence[Self]) -> Self:
        """Return one adapter that applies `adapters[i]` to row i of a batch.

        Args:
            adapters: Adapters of one factored kind and one shape.
        """
        first = adapters[0]
        if all(adapter is first for adapter in adapters):
            return first
        stacked = {}
        for name in first.tensors:
            stacked[name] = torch.stack([adapter.tensors[name] for adapter in adapters])
        return cls(first.spec, stacked)

    @classmethod
    def from_arrays(cls, arrays: AdapterArrays, device: torch.device) -> Self:
        """Return the adapter that a task holds, in torch.

        Args:
            arrays: What `to_arrays` gave.
            device: Where the tensors go.
        """
        tensors = {}
        for name, array in arrays.tensors.items():
            tensors[name] = torch.tensor(array, device=device)
        return cls(arrays.spec, tensors)

    def to_arrays(self) -> AdapterArrays:
        """Return a copy in NumPy arrays, for a task to hold."""
        return AdapterArrays(self.spec, {name: to_array(t) for name, t in self.tensors.items()})

    def apply(self, site: str, x: Tensor, y: Tensor) -> Tensor:
        """Return the adapted output [..., outputs] of a frozen linear map.

        Args:
            site: The map's name, `LAYER.ROLE`.
            x: Its input, [..., inputs].
            y: Its frozen output, [..., outputs].
        """
        parts = self._maps_by_site.get(site)
        if parts is None:
            return y
        return y + KINDS[self.spec.kind].change(parts, x, y)

    def folded(self, site: str, weight: Tensor) -> Tensor | None:
        """Return the new weight W + P, or None if the adapter makes no linear change at the site.

        Args:
            site: The name of a frozen linear map, `LAYER.ROLE`.
            weight: Its weight W, [outputs, inputs], which is left unchanged.
        """
        delta = self._maps_by_site.get(site, {}).get("delta")
        if not isinstance(delta, Projection):
            return None
        return weight.addmm(delta.u * delta.e, delta.v.T)

    @property
    def kernels(self) -> dict[str, Tensor]:
        """Every U and V, by name: the part that all tasks share."""
        return {name: value for name, value in self.tensors.items() if name.endswith((".u", ".v"))}

    @property
    def gates(self) -> Tensor:
        """Every e, joined: [projections x rank]."""
        return torch.cat([self.tensors[name] for name in self._gate_names()])

    def with_gates(self, gates: Tensor) -> Self:
        """Return a copy with other gates.

        Args:
            gates: [projections x rank], in the order of `self.gates`.
        """
        pieces = gates.split(self.spec.rank)
        return self.replace(dict(zip(self._gate_names(), pieces, strict=True)))

    def replace(self, tensors: Mapping[str, Tensor]) -> Self:
        """Return a copy in which some tensors are replaced.

        Args:
            tensors: The new values, by name.
        """
        return type(self)(self.spec, {**self.tensors, **tensors})

    def to(self, target: torch.device | torch.dtype) -> Self:
        """Return a copy on another device or of another type.

        Args:
            target: The device or the type.
        """
        return self.replace({name: value.to(target) for name, value in self.tensors.items()})

    @cached_property
    def _maps_by_site(self) -> dict[str, dict[str, Map]]:
        factors_by_map: dict[str, dict[str, Tensor]] = {}
        for key, value in self.tensors.items():
            name, factor = key.rsplit(".", 1)
            factors_by_map.setdefault(name, {})[factor] = value
        maps: dict[str, dict[str, Map]] = {}
        for name, factors in factors_by_map.items():
            site, part = name.rsplit(".", 1)
            map_type = Affine if "w" in factors else Projection
            maps.setdefault(site, {})[part] = map_type(**factors)
        return maps

    def _gate_names(self) -> list[str]:
        # Sorted, so that the gates keep their places whatever order a file lists tensors in.
        return sorted(name for name in self.tensors if name.endswith(".e"))

    def __reduce__(self) -> tuple[type[Self], tuple[AdapterSpec, dict[str, Tensor]]]:
        # A MappingProxyType cannot be pickled.
        return type(self), (self.spec, dict(self.tensors))


def _draw_factors(
    spec: AdapterSpec, sizes: tuple[int, int], random: torch.Generator
) -> dict[str, Tensor]:
    """Return the tensors of one map, drawn so that its outputs vary as much as its inputs."""
    inputs, outputs = sizes
    if spec.kind == "dense":
        return {
            "w": torch.randn(inputs, outputs, generator=random) / inputs**0.5,
            "b": torch.zeros(outputs),
        }
    return {
        "u": torch.randn(outputs, spec.rank, generator=random) / spec.rank**0.5,
        "e": torch.ones(spec.rank),
        "v": torch.randn(inputs, spec.rank, generator=random) / inputs**0.5,
    }
