"""The part of an adapter that a generator learns directly, and that all its tasks share."""

from collections.abc import Mapping
from typing import final

import torch
from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter


@final
class Kernels(nn.Module):
    """Every U and V of an adapter's projections U diag(e) V^T, as trainable parameters.

    Args:
        neutral: The adapter to start from, such as the one that `Backbone.adapter` returns.

    Examples:
        >>> kernels = Kernels(backbone.adapter(AdapterSpec(rank=4)))
        >>> shared = kernels.adapter()
        >>> generated = shared.with_gates(2 * shared.gates)
        >>> generated.gates.unique().tolist()
        [2.0]
    """

    def __init__(self, neutral: Adapter) -> None:
        super().__init__()
        self._neutral = neutral
        # In the order of their names: a checkpoint numbers the optimiser's moments by it.
        for name in sorted(neutral.kernels, key=_parameter_name):
            parameter = nn.Parameter(neutral.tensors[name].clone())
            self.register_parameter(_parameter_name(name), parameter)

    def adapter(self) -> Adapter:
        """Return the adapter that has these kernels, and every gate at one."""
        kernels = {name: getattr(self, _parameter_name(name)) for name in self._neutral.kernels}
        return self._neutral.replace(kernels)

    def orthogonalise(self, random: torch.Generator) -> None:
        """Give every kernel a random orthogonal value, at which `penalty` is zero."""
        for kernel in self.parameters():
            kernel.data.copy_(nn.init.orthogonal_(torch.empty(kernel.shape), generator=random))

    def penalty(self) -> Tensor:
        """Return R, the sum of |U^T U - I|_F and |V^T V - I|_F (AMAL, eq. 5).

        Each product is taken over the kernel's longer side, so that it can reach the identity.
        """
        distances = []
        for kernel in self.parameters():
            rows, columns = kernel.shape
            gram = kernel.T @ kernel if rows >= columns else kernel @ kernel.T
            distances.append((gram - torch.eye(len(gram), device=gram.device)).norm())
        return torch.stack(distances).sum()


def scale_kernels(weights: Mapping[str, Tensor], factor: float) -> dict[str, Tensor]:
    """Return a generator's weights with every U, and so every projection, times `factor`."""
    scaled = {}
    for name, value in weights.items():
        scaled[name] = factor * value if name.endswith(_parameter_name(".u")) else value
    return scaled


def _parameter_name(tensor_name: str) -> str:
    return tensor_name.replace(".", "/")  # A parameter's name may not hold a dot.
