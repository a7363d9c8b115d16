"""The maps that adapters are made of: factored as in AMAL, or dense as in HYPTER."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Projection:
    """P = U diag(e) V^T (AMAL, eq. 1).

    u: [outputs, rank]. e: [rank], the gates that a generator sets. v: [inputs, rank].
    With a leading [batch] on each, every row of x [batch, tokens, inputs] has its own P.
    """

    u: Tensor
    e: Tensor
    v: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        """[..., inputs] -> [..., outputs], without building P."""
        return (x @ self.v) @ (self.u * self.e.unsqueeze(-2)).mT


@dataclass(frozen=True, eq=False)
class Affine:
    """x W + b (HYPTER, appendix A). w: [inputs, outputs]. b: [outputs]."""

    w: Tensor
    b: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        """[..., inputs] -> [..., outputs]."""
        return x @ self.w + self.b


Map = Projection | Affine
