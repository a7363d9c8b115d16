"""All that is known of a classification task, as texts and as vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Embedded:
    """A task's evidence as vectors.

    Attributes:
        examples: [examples, features].
        targets: [examples], the class number of each.
        names: [classes, features], zero for a class without a name.
        named: [classes], whether each class has a name.
        members: In a multi-label task, [examples, classes] of ones and zeros.
    """

    examples: Tensor
    targets: Tensor
    names: Tensor
    named: Tensor
    members: Tensor | None = None

    @property
    def classes(self) -> int:
        """The number of classes."""
        return len(self.named)

    @property
    def counts(self) -> Tensor:
        """The number of examples in each class: [classes]."""
        if self.members is not None:
            return self.members.sum(0).long()
        return torch.bincount(self.targets, minlength=self.classes)


@dataclass(frozen=True)
class Evidence:
    """What a method is shown of a task: the classes' names, and labelled examples.

    Attributes:
        names: A name or a description for each class, or None where it has none.
        texts: The examples.
        targets: The class number of each example; in a multi-label task, its rarest class.
        label_sets: In a multi-label task, all the class numbers of each example.

    Examples:
        >>> evidence = Evidence(["fruit", None], ["a pear", "a saw", "a plum"], [0, 1, 0])
        >>> evidence.by_class()
        [[0, 2], [1]]
        >>> evidence.all_texts
        ['a pear', 'a saw', 'a plum', 'fruit']
    """

    names: Sequence[str | None]
    texts: Sequence[str]
    targets: Sequence[int]
    label_sets: Sequence[Sequence[int]] | None = None

    @property
    def all_texts(self) -> list[str]:
        """The examples, followed by the names of the classes that have one."""
        names = [name for name in self.names if name is not None]
        return [*self.texts, *names]

    def embedded(self, vectors: Tensor) -> Embedded:
        """Return the evidence as vectors, given those of `all_texts`: [texts, features]."""
        count = len(self.texts)
        named = torch.tensor([name is not None for name in self.names], device=vectors.device)
        names = vectors.new_zeros(len(named), vectors.shape[1]).index_put((named,), vectors[count:])
        targets = torch.tensor(self.targets, dtype=torch.long, device=vectors.device)
        members = None
        if self.label_sets is not None:
            rows: list[int] = []
            columns: list[int] = []
            for row, label_set in enumerate(self.label_sets):
                rows += [row] * len(label_set)
                columns += label_set
            members = vectors.new_zeros(count, len(named))
            members[rows, columns] = 1
        return Embedded(
            examples=vectors[:count], targets=targets, names=names, named=named, members=members
        )

    def by_class(self) -> list[list[int]]:
        """Return the positions of each class's examples."""
        positions: list[list[int]] = [[] for _ in self.names]
        for position, target in enumerate(self.targets):
            positions[target].append(position)
        return positions

    def subset(self, positions: Sequence[int], classes: Sequence[int] | None = None) -> Self:
        """Return the examples at `positions`, with every class or with `classes` numbered anew."""
        if classes is None:
            classes = range(len(self.names))
        renumbered = {old: new for new, old in enumerate(classes)}
        label_sets = None
        if self.label_sets is not None:
            label_sets = []
            for position in positions:
                labels = self.label_sets[position]
                label_sets.append([renumbered[label] for label in labels if label in renumbered])
        return type(self)(
            names=[self.names[target] for target in classes],
            texts=[self.texts[position] for position in positions],
            targets=[renumbered[self.targets[position]] for position in positions],
            label_sets=label_sets,
        )

    def flattened(self) -> Self:
        """Return single-label evidence, in which a text appears once for each of its classes."""
        if self.label_sets is None:
            return self
        texts: list[str] = []
        targets: list[int] = []
        for text, label_set in zip(self.texts, self.label_sets, strict=True):
            texts += [text] * len(label_set)
            targets += label_set
        return type(self)(self.names, texts, targets)
