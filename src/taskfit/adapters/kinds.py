"""The kinds of adapter. Each changes the output y of a frozen linear map whose input is x."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, final

from torch import Tensor
from torch.nn.functional import gelu

from taskfit.adapters.projection import Map
from taskfit.adapters.spec import KindName


class Kind(Protocol):
    roles: tuple[str, ...] | None
    """The linear maps of a layer that it follows; None for all of them."""

    def parts(self, inputs: int, outputs: int, bottleneck: int) -> dict[str, tuple[int, int]]:
        """The (inputs, outputs) of each projection, in the order in which they are applied."""

    def change(self, parts: Mapping[str, Map], x: Tensor, y: Tensor) -> Tensor:
        """What is added to y. x: [..., inputs]. y and the result: [..., outputs]."""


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
    "bottleneck": Bottleneck(("attention_out", "ffn_out")),
    "bias": Bias(),
    "dense": Bottleneck(("attention_out",)),
}
