"""All that is known of a task, as texts and as vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Embedded:
    """examples: [examples, features]. targets: [examples], class numbers.

    names: [classes, features], zero where `named` [classes] is false.
    """

    examples: Tensor
    targets: Tensor
    names: Tensor
    named: Tensor

    @property
    def classes(self) -> int:
        return len(self.named)

    @property
    def counts(self) -> Tensor:
        """Examples per class: [classes]."""
        return torch.bincount(self.targets, minlength=self.classes)


@dataclass(frozen=True)
class Evidence:
    """A name or description per class (None if it has none), and texts with class numbers."""

    names: Sequence[str | None]
    texts: Sequence[str]
    targets: Sequence[int]

    @property
    def all_texts(self) -> list[str]:
        """The examples, then the names that there are."""
        return [*self.texts, *(name for name in self.names if name is not None)]

    def embedded(self, vectors: Tensor) -> Embedded:
        """vectors: [len(all_texts), features]."""
        count = len(self.texts)
        named = torch.tensor([name is not None for name in self.names], device=vectors.device)
        names = vectors.new_zeros(len(named), vectors.shape[1]).index_put((named,), vectors[count:])
        targets = torch.tensor(self.targets, dtype=torch.long, device=vectors.device)
        return Embedded(vectors[:count], targets, names, named)

    def by_class(self) -> list[list[int]]:
        """The positions of each class's examples."""
        members: list[list[int]] = [[] for _ in self.names]
        for position, target in enumerate(self.targets):
            members[target].append(position)
        return members

    def subset(self, positions: Sequence[int]) -> Self:
        """These examples only, and every class."""
        texts, targets = [self.texts[i] for i in positions], [self.targets[i] for i in positions]
        return type(self)(self.names, texts, targets)
