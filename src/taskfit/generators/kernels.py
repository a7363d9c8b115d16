"""The part of an adapter that a generator learns directly, and that all its tasks share."""

from typing import final

from torch import nn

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


def _key(name: str) -> str:
    return name.replace(".", "/")  # A parameter's name may not hold a dot.
