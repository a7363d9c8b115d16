"""A question's tokens, as a task stores them. See `trees` for how they are read."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Branch:
    """The token ids of a stem, and of each of its leaves."""

    stem: Sequence[int]
    leaves: Sequence[Sequence[int]]

    def __len__(self) -> int:
        return len(self.stem) + sum(map(len, self.leaves))

    @property
    def blanks(self) -> int:
        """Each leaf has one. A stem without leaves has its own."""
        return len(self.leaves) or 1

    def split(self, tokens: int) -> list["Branch"]:
        """Return branches with this stem that share the leaves, each of about `tokens` at most."""
        groups: list[list[Sequence[int]]] = [[]]
        for leaf in self.leaves:
            if groups[-1] and len(Branch(self.stem, [*groups[-1], leaf])) > tokens:
                groups.append([])
            groups[-1].append(leaf)
        return [Branch(self.stem, leaves) for leaves in groups]


def count_blanks(branches: Sequence[Branch]) -> int:
    """Return how many blanks the branches have in all."""
    return sum(branch.blanks for branch in branches)
