"""A matrix in AMAL's factored form."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Projection:
    """P = U diag(e) V^T (AMAL, eq. 1).

    u: [outputs, rank]. e: [rank], the gates that a generator sets. v: [inputs, rank].
    """

    u: Tensor
    e: Tensor
    v: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        """[..., inputs] -> [..., outputs], without building P."""
        return (x @ self.v) @ (self.u * self.e).T
