"""Rows in which a text is read once, and any number of questions branch off it.

A tree has three levels: the text, each question's stem, and the stem's leaves. A token attends to
its own part and to those that it grows from, and its position goes on from theirs. So a leaf's
states are the same whatever else the row holds. Packing needs no torch.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from taskfit.arrays import Array
from taskfit.backbones.branches import Branch

if TYPE_CHECKING:
    from torch import Tensor

Places = TypeVar("Places", Array, "Tensor")

POSITION, TREE, STEM, LEAF = range(4)
"""The columns of `places`. Trees, stems and leaves count from 1; 0 is none."""


@dataclass(frozen=True)
class Tree:
    """The token ids of a text in its frame, and the branches that read it."""

    text: Sequence[int]
    branches: Sequence[Branch]

    def __len__(self) -> int:
        return len(self.text) + sum(map(len, self.branches))


@dataclass(frozen=True)
class TreeRows:
    """Trees laid out in rows.

    Attributes:
        ids: [rows, tokens].
        places: [rows, tokens, 4].
        blanks: The place in the flattened rows of each blank, in the order of the trees.
    """

    ids: Array
    places: Array
    blanks: Array


def pack(trees: Sequence[Tree], length: int, blank_id: int) -> TreeRows:
    """Lay trees out in rows of `length` tokens, or of the longest tree's, with little padding."""
    sizes = [len(tree) for tree in trees]
    length = max(length, *sizes)
    filled: list[int] = []
    starts = {}
    for number in sorted(range(len(trees)), key=lambda number: -sizes[number]):
        row = next((r for r, used in enumerate(filled) if used + sizes[number] <= length), None)
        if row is None:
            row = len(filled)
            filled.append(0)
        starts[number] = row * length + filled[row]
        filled[row] += sizes[number]
    tokens = np.zeros((len(filled) * length, 5), dtype=np.int64)
    blanks: list[int] = []
    for number, tree in enumerate(trees):
        laid_out = lay_out(tree, number + 1)
        tokens[starts[number] : starts[number] + sizes[number]] = laid_out
        blanks += [at for at, token in enumerate(laid_out, starts[number]) if token[0] == blank_id]
    rows = tokens.reshape(len(filled), length, 5)
    return TreeRows(rows[..., 0].copy(), rows[..., 1:].copy(), np.array(blanks, dtype=np.int64))


def batch_alike(
    trees: Sequence[Tree], *, rounded_to: int, tokens: int
) -> Iterator[tuple[list[int], int]]:
    """Yield the positions of a batch of trees, and the length of its rows.

    A tree has a row of its own, whose length depends on that tree alone. So even with rounded
    numbers its answer is the same in any batch.
    """
    by_length = defaultdict(list)
    for position, tree in enumerate(trees):
        by_length[-(-len(tree) // rounded_to) * rounded_to].append(position)
    for length, positions in sorted(by_length.items()):
        size = max(tokens // length, 1)
        for start in range(0, len(positions), size):
            yield positions[start : start + size], length


def attention_masks(places: Places, reach: int, keys: Places | None = None) -> dict[str, Places]:
    """Return ModernBERT's masks [rows, 1, tokens, keys], by the kind of layer.

    In a sliding layer, a token attends only to those within `reach` positions of its own.
    `keys` are the places of the tokens that it may attend to: by default, its whole row.
    """
    reader, read = places[:, None, :, None], (places if keys is None else keys)[:, None, None, :]
    sees = reader[..., TREE] == read[..., TREE]
    for level in (STEM, LEAF):
        sees = sees & ((read[..., level] == 0) | (read[..., level] == reader[..., level]))
    is_near = abs(reader[..., POSITION] - read[..., POSITION]) <= reach
    return {"full_attention": sees, "sliding_attention": sees & is_near}


def lay_out(tree: Tree, number: int) -> Sequence[tuple[int, ...]]:
    """Return each token's id and place."""
    tokens = [(id_, at, number, 0, 0) for at, id_ in enumerate(tree.text)]
    for stem, branch in enumerate(tree.branches, 1):
        start = len(tree.text)
        tokens += [(id_, at, number, stem, 0) for at, id_ in enumerate(branch.stem, start)]
        start += len(branch.stem)
        for leaf, ids in enumerate(branch.leaves, 1):
            tokens += [(id_, at, number, stem, leaf) for at, id_ in enumerate(ids, start)]
    return tokens
