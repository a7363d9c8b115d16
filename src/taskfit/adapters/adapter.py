"""An adapter: projections at named sites of a backbone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Self

import torch
from torch import Tensor

from taskfit.adapters.kinds import KINDS
from taskfit.adapters.projection import Affine, Map, Projection
from taskfit.adapters.spec import AdapterSpec

Sites = Mapping[str, tuple[int, int]]
"""The (inputs, outputs) of linear maps, keyed by `LAYER.ROLE`, such as `5.query`."""
_KERNELS = (".u", ".v")


def layer_of(name: str) -> int:
    """Of a site, or of a tensor."""
    return int(name.split(".")[0])


@dataclass(frozen=True, eq=False)
class Adapter:
    """Tensors keyed `LAYER.ROLE.PART.u`, `.e` and `.v`, or `.w` and `.b` in the dense kind.

    It is passed with each call.
    """

    spec: AdapterSpec
    tensors: Mapping[str, Tensor]

    def __post_init__(self) -> None:
        object.__setattr__(self, "tensors", MappingProxyType(dict(self.tensors)))

    @classmethod
    def neutral(cls, spec: AdapterSpec, sites: Sites, random: torch.Generator) -> Self:
        """An adapter that changes nothing yet.

        Only the last U or W at each site is zero: with two factors at zero no gradient would flow.
        """
        kind = KINDS[spec.kind]
        tensors: dict[str, Tensor] = {}
        for site, (inputs, outputs) in sites.items():
            if kind.roles is not None and site.split(".")[1] not in kind.roles:
                continue
            parts = kind.parts(inputs, outputs, spec.bottleneck)
            for position, (part, (columns, rows)) in enumerate(parts.items(), start=1):
                if spec.kind == "dense":
                    first = "w"
                    factors = {"w": _normal(columns, rows, random, columns), "b": torch.zeros(rows)}
                else:
                    first = "u"
                    factors = {
                        "u": _normal(rows, spec.rank, random, spec.rank),
                        "e": torch.ones(spec.rank),
                        "v": _normal(columns, spec.rank, random, columns),
                    }
                if position == len(parts):
                    factors[first].zero_()
                tensors |= {f"{site}.{part}.{name}": value for name, value in factors.items()}
        return cls(spec, tensors)

    @classmethod
    def by_row(cls, adapters: Sequence[Self]) -> Self:
        """Gives each row of a batch its own of `adapters`, which have one factored shape."""
        first = adapters[0]
        if all(adapter is first for adapter in adapters):
            return first
        return cls(
            first.spec, {n: torch.stack([a.tensors[n] for a in adapters]) for n in first.tensors}
        )

    def apply(self, site: str, x: Tensor, y: Tensor) -> Tensor:
        """The adapted output of the linear map at `site`. x: [..., inputs]. y: [..., outputs]."""
        parts = self._sites.get(site)
        return y if parts is None else y + KINDS[self.spec.kind].change(parts, x, y)

    def folded(self, site: str, weight: Tensor) -> Tensor | None:
        """W + P for the frozen `weight` [outputs, inputs], or None if the change is not linear."""
        delta = self._sites.get(site, {}).get("delta")
        if not isinstance(delta, Projection):
            return None
        return weight.addmm(delta.u * delta.e, delta.v.T)

    @property
    def kernels(self) -> dict[str, Tensor]:
        """Every U and V: the part that all tasks share."""
        return {name: value for name, value in self.tensors.items() if name.endswith(_KERNELS)}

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
    def _sites(self) -> dict[str, dict[str, Map]]:
        factors: dict[str, dict[str, Tensor]] = {}
        for key, value in self.tensors.items():
            name, factor = key.rsplit(".", 1)
            factors.setdefault(name, {})[factor] = value
        sites: dict[str, dict[str, Map]] = {}
        for name, found in factors.items():
            site, part = name.rsplit(".", 1)
            sites.setdefault(site, {})[part] = (Affine if "w" in found else Projection)(**found)
        return sites

    def _projection_names(self) -> list[str]:
        # Sorted, so that the gates keep their places whatever order a file lists tensors in.
        return sorted(name.removesuffix(".e") for name in self.tensors if name.endswith(".e"))

    def __reduce__(self) -> tuple[type[Self], tuple[AdapterSpec, dict[str, Tensor]]]:
        return type(self), (self.spec, dict(self.tensors))


def _normal(rows: int, columns: int, random: torch.Generator, fan_in: int) -> Tensor:
    values: Tensor = torch.randn(rows, columns, generator=random) / fan_in**0.5
    return values
