"""An adapter: projections at named sites of a backbone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Self

import torch
from torch import Tensor

from taskfit.adapters.kinds import KINDS
from taskfit.adapters.projection import Projection
from taskfit.adapters.spec import AdapterSpec

Sites = Mapping[str, tuple[int, int]]
"""The (inputs, outputs) of linear maps, keyed by `LAYER.ROLE`, such as `5.query`."""


@dataclass(frozen=True, eq=False)
class Adapter:
    """Tensors keyed `LAYER.ROLE.PART.u`, `.e` and `.v`. It is passed with each call."""

    spec: AdapterSpec
    tensors: Mapping[str, Tensor]

    def __post_init__(self) -> None:
        object.__setattr__(self, "tensors", MappingProxyType(dict(self.tensors)))

    @classmethod
    def neutral(cls, spec: AdapterSpec, sites: Sites, random: torch.Generator) -> Self:
        """An adapter that changes nothing yet.

        Only the last U at each site is zero: with two factors at zero no gradient would flow.
        """
        kind, tensors = KINDS[spec.kind], {}
        for site, (inputs, outputs) in sites.items():
            if kind.roles is not None and site.split(".")[1] not in kind.roles:
                continue
            parts = kind.parts(inputs, outputs, spec.bottleneck)
            for position, (part, (columns, rows)) in enumerate(parts.items(), start=1):
                u = torch.randn(rows, spec.rank, generator=random) / spec.rank**0.5
                v = torch.randn(columns, spec.rank, generator=random) / columns**0.5
                tensors[f"{site}.{part}.u"] = torch.zeros_like(u) if position == len(parts) else u
                tensors[f"{site}.{part}.e"] = torch.ones(spec.rank)
                tensors[f"{site}.{part}.v"] = v
        return cls(spec, tensors)

    def apply(self, site: str, x: Tensor, y: Tensor) -> Tensor:
        """The adapted output of the linear map at `site`. x: [..., inputs]. y: [..., outputs]."""
        parts = self._sites.get(site)
        return y if parts is None else y + KINDS[self.spec.kind].change(parts, x, y)

    @property
    def kernels(self) -> dict[str, Tensor]:
        """Every U and V: the part that all tasks share."""
        return {name: value for name, value in self.tensors.items() if not name.endswith(".e")}

    @property
    def gates(self) -> Tensor:
        """Every e, joined: [projections x rank]."""
        return torch.cat([self.tensors[f"{name}.e"] for name in self._projection_names()])

    def with_gates(self, gates: Tensor) -> Self:
        """A copy whose `gates` are the given [projections x rank]."""
        pieces = zip(self._projection_names(), gates.split(self.spec.rank), strict=True)
        return self.replace({f"{name}.e": piece for name, piece in pieces})

    def replace(self, tensors: Mapping[str, Tensor]) -> Self:
        return type(self)(self.spec, {**self.tensors, **tensors})

    def to(self, target: torch.device | torch.dtype) -> Self:
        return self.replace({name: value.to(target) for name, value in self.tensors.items()})

    @cached_property
    def _sites(self) -> dict[str, dict[str, Projection]]:
        sites: dict[str, dict[str, Projection]] = {}
        for name in self._projection_names():
            site, part = name.rsplit(".", 1)
            factors = (self.tensors[f"{name}.{factor}"] for factor in "uev")
            sites.setdefault(site, {})[part] = Projection(*factors)
        return sites

    def _projection_names(self) -> list[str]:
        # Sorted, so that the gates keep their places whatever order a file lists tensors in.
        return sorted(name.removesuffix(".e") for name in self.tensors if name.endswith(".e"))

    def __reduce__(self) -> tuple[type[Self], tuple[AdapterSpec, dict[str, Tensor]]]:
        return type(self), (self.spec, dict(self.tensors))
