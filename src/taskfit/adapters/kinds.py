"""The kinds of adapter, and the maps that they are made of.

Each kind changes the output y of a frozen linear map whose input is x. Importing this needs no
torch, so that the shapes of a saved adapter can be checked without it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, final

from taskfit.adapters.spec import AdapterSpec, KindName

if TYPE_CHECKING:
    from torch import Tensor

Sites = Mapping[str, tuple[int, int]]
"""The (inputs, outputs) of linear maps, keyed by `LAYER.ROLE`, such as `5.query`."""


@dataclass(frozen=True, eq=False)
class Projection:
    """The factored map P = U diag(e) V^T (AMAL, eq. 1).

    With a leading [batch] on each factor, every row of x [batch, tokens, inputs] has its own P.

    Attributes:
        u: [outputs, rank].
        e: [rank], the gates that a generator sets.
        v: [inputs, rank].
    """

    u: Tensor
    e: Tensor
    v: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        """Map [..., inputs] to [..., outputs], without building P."""
        return (x @ self.v) @ (self.u * self.e.unsqueeze(-2)).mT


@dataclass(frozen=True, eq=False)
class Affine:
    """The dense map x W + b (HYPTER, appendix A).

    Attributes:
        w: [inputs, outputs].
        b: [outputs].
    """

    w: Tensor
    b: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        """Map [..., inputs] to [..., outputs]."""
        return x @ self.w + self.b


Map = Projection | Affine


class Kind(Protocol):
    """Where a kind of adapter sits, which maps it has, and what it computes with them."""

    roles: tuple[str, ...] | None
    """The linear maps of a layer that it follows; None for all of them."""

    def parts(self, inputs: int, outputs: int, bottleneck: int) -> dict[str, tuple[int, int]]:
        """Return the (inputs, outputs) of each of its maps, in the order in which they apply."""

    def change(self, parts: Mapping[str, Map], x: Tensor, y: Tensor) -> Tensor:
        """Return what is added to y. x: [..., inputs]. y and the result: [..., outputs]."""


@final
class LowRank:
    """y + P x (LoRA, Hu et al. 2021)."""

    roles: tuple[str, ...] | None = None

    def parts(self, inputs: int, outputs: int, bottleneck: int) -> dict[str, tuple[int, int]]:
        return {"delta": (inputs, outputs)}

    def change(self, parts: Mapping[str, Map], x: Tensor, y: Tensor) -> Tensor:
        return parts["delta"](x)


@final
@dataclass
class Bottleneck:
    """y + P_up GELU(P_down y) (Houlsby et al. 2019)."""

    roles: tuple[str, ...] | None

    def parts(self, inputs: int, outputs: int, bottleneck: int) -> dict[str, tuple[int, int]]:
        return {"down": (outputs, bottleneck), "up": (bottleneck, outputs)}

    def change(self, parts: Mapping[str, Map], x: Tensor, y: Tensor) -> Tensor:
        from torch.nn.functional import gelu

        return parts["up"](gelu(parts["down"](y)))


@final
class Bias:
    """y + P 1, where P has one column: a gated sum of bias vectors (BitFit, Ben Zaken 2022)."""

    roles: tuple[str, ...] | None = None

    def parts(self, inputs: int, outputs: int, bottleneck: int) -> dict[str, tuple[int, int]]:
        return {"bias": (1, outputs)}

    def change(self, parts: Mapping[str, Map], x: Tensor, y: Tensor) -> Tensor:
        return parts["bias"](y.new_ones(1, 1))


KINDS: dict[KindName, Kind] = {
    "low_rank": LowRank(),
    "bottleneck": Bottleneck(roles=("attention_out", "ffn_out")),
    "bias": Bias(),
    "dense": Bottleneck(roles=("attention_out",)),
}


def plan_maps(spec: AdapterSpec, sites: Sites) -> dict[str, dict[str, tuple[int, int]]]:
    """Return, for each site that an adapter follows, the (inputs, outputs) of its maps by part."""
    kind = KINDS[spec.kind]
    maps = {}
    for site, (inputs, outputs) in sites.items():
        role = site.split(".")[1]
        if kind.roles is None or role in kind.roles:
            maps[site] = kind.parts(inputs, outputs, spec.bottleneck)
    return maps
