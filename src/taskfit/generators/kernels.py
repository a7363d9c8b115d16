"""The part of an adapter that a generator learns directly, and that all its tasks share."""

from typing import final

import torch
from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter


@final
class Kernels(nn.Module):
    """Every U and V of an adapter, as parameters."""

    def __init__(self, neutral: Adapter) -> None:
        super().__init__()
        self._neutral = neutral
        # In the order of their names: a checkpoint numbers the optimiser's moments by it.
        for name in sorted(neutral.kernels, key=_key):
            self.register_parameter(_key(name), nn.Parameter(neutral.tensors[name].clone()))

    def adapter(self) -> Adapter:
        """With every gate at one."""
        return self._neutral.replace({n: getattr(self, _key(n)) for n in self._neutral.kernels})

    def orthogonalise(self, random: torch.Generator) -> None:
        """A random start, at which `penalty` is zero."""
        for value in self.parameters():
            value.data.copy_(nn.init.orthogonal_(torch.empty(value.shape), generator=random))

    def penalty(self) -> Tensor:
        """R = the sum of |U^T U - I|_F and |V^T V - I|_F (AMAL, eq. 5), on the shorter side."""
        grams = [k.T @ k if len(k) >= k.shape[1] else k @ k.T for k in self.parameters()]
        return torch.stack([(g - torch.eye(len(g), device=g.device)).norm() for g in grams]).sum()


def _key(name: str) -> str:
    return name.replace(".", "/")  # A parameter's name may not hold a dot.
