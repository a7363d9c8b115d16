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
    members: in a multi-label task, [examples, classes] of ones and zeros.
    """

    examples: Tensor
    targets: Tensor
    names: Tensor
    named: Tensor
    members: Tensor | None = None

    @property
    def classes(self) -> int:
        return len(self.named)

    @property
    def counts(self) -> Tensor:
        """Examples per class: [classes]."""
        if self.members is not None:
            return self.members.sum(0).long()
        return torch.bincount(self.targets, minlength=self.classes)


@dataclass(frozen=True)
class Evidence:
    """A name or description per class (None if it has none), and texts with class numbers.

    In a multi-label task, `label_sets` has all of each text's classes, and `targets` its rarest.
    """

    names: Sequence[str | None]
    texts: Sequence[str]
    targets: Sequence[int]
    label_sets: Sequence[Sequence[int]] | None = None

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
        members = None
        if self.label_sets is not None:
            members = vectors.new_zeros(count, len(named))
            rows = [row for row, own in enumerate(self.label_sets) for _ in own]
            members[rows, [target for own in self.label_sets for target in own]] = 1
        return Embedded(vectors[:count], targets, names, named, members)

    def by_class(self) -> list[list[int]]:
        """The positions of each class's examples."""
        members: list[list[int]] = [[] for _ in self.names]
        for position, target in enumerate(self.targets):
            members[target].append(position)
        return members

    def subset(self, positions: Sequence[int], classes: Sequence[int] | None = None) -> Self:
        """These examples only; and every class, or these, numbered anew."""
        classes = range(len(self.names)) if classes is None else classes
        new = {target: number for number, target in enumerate(classes)}
        sets = self.label_sets
        return type(self)(
            [self.names[target] for target in classes],
            [self.texts[i] for i in positions],
            [new[self.targets[i]] for i in positions],
            None if sets is None else [[new[t] for t in sets[i] if t in new] for i in positions],
        )

    def flattened(self) -> Self:
        """With a text once for each of its classes."""
        if self.label_sets is None:
            return self
        pairs = [(t, c) for t, own in zip(self.texts, self.label_sets, strict=True) for c in own]
        return type(self)(self.names, [text for text, _ in pairs], [c for _, c in pairs])
