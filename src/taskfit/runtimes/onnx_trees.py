"""Reading trees in ONNX Runtime, with one reading of a text for all the trees that grow from it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, starmap
from pathlib import Path
from typing import final

import numpy as np

from taskfit.arrays import Array
from taskfit.backbones.batching import pad_rows
from taskfit.backbones.trees import POSITION, Tree, attention_masks, lay_out
from taskfit.runtimes.needs import IDS, STATES
from taskfit.runtimes.onnx import Session
from taskfit.runtimes.onnx_parts import BLANKS, POSITIONS, SHIFT

GRAPH_FILE = "trees.onnx"
REACH_FILE = "reach"
DENSE = "dense"
LEVELS = ("text", "branch")
"""Each has rows of tokens that attend, `LEVEL.queries`, and rows that they attend to."""
HOMES = "homes"
"""Each token's place in the flattened rows of queries, one level after the other."""

_BATCH_TOKENS = 256
_MOST_TOKENS = 2048
"""A text with more in its branches is read again."""
_LANES = 16
"""With whole vectors of keys, padding changes the order of no sum, and so no answer."""

_Row = tuple[Sequence[int], Sequence[int]]
"""The numbers of some tokens, and of those that they may attend to."""


@final
class TreeSession:
    """The graph in a folder of the cache. A tree's answer is the same in any batch."""

    def __init__(self, folder: Path) -> None:
        self._session = Session(folder / GRAPH_FILE)
        self._reach = int((folder / REACH_FILE).read_bytes())

    def read_blanks(self, trees: Sequence[Tree], blank_id: int, dense: Array) -> Array:
        """Return the masked-word head's normalised hidden state at each blank, [blanks, width]."""
        tokens: list[tuple[int, ...]] = []
        texts: dict[tuple[int, ...], range] = {}
        branches: list[_Row] = []
        for tree in trees:
            text, laid_out = tuple(tree.text), lay_out(tree, 1)
            if text not in texts:
                texts[text] = range(len(tokens), len(tokens) + len(text))
                tokens += laid_out[: len(text)]
            own = range(len(tokens), len(tokens) + len(tree) - len(text))
            tokens += laid_out[len(text) :]
            branches.append((own, [*texts[text], *own]))
        table = np.array(tokens, np.int64)
        # One to spare: a product of a single row is summed in another order.
        blanks = np.append(np.flatnonzero(table[:, 0] == blank_id), 0)
        trunks: list[_Row] = [(text, text) for text in texts.values()]
        return self._run(table, [trunks, branches], {DENSE: dense, BLANKS: blanks})[:-1]

    def read_rows(
        self, ids: Array, mask: Array, shift: Array, adapter: Mapping[str, Array]
    ) -> Array:
        """Return the last layer's states [batch, tokens, width] of texts without branches.

        `shift` has that shape too, and is added below the layers that take the adapter.
        """
        is_real = mask > 0
        table = np.zeros((is_real.sum(), 5), np.int64)
        table[:, 0], table[:, 1 + POSITION] = ids[is_real], is_real.nonzero()[1]
        texts = starmap(range, pairwise([0, *mask.sum(1).cumsum()]))
        inputs = {SHIFT: shift[is_real], **adapter}
        states = np.zeros_like(shift)
        states[is_real] = self._run(table, [[(text, text) for text in texts]], inputs)
        return states

    def _run(self, table: Array, levels: list[list[_Row]], inputs: dict[str, Array]) -> Array:
        """table: [tokens, 5], each token's id and place."""
        ids, places = table[:, 0].copy(), table[:, 1:]
        inputs |= {IDS: ids, POSITIONS: places[None, :, POSITION].copy()}
        attending = []
        for level, rows in zip(LEVELS, levels, strict=False):
            queries, _ = pad_rows([own for own, _ in rows], -1)
            keys, _ = pad_rows([seen for _, seen in rows], -1)
            keys = np.pad(keys, ((0, 0), (0, -keys.shape[1] % _LANES)), constant_values=-1)
            inputs |= {f"{level}.queries": queries, f"{level}.keys": keys}
            for kind, mask in attention_masks(places[queries], self._reach, places[keys]).items():
                inputs[f"{level}.{kind}"] = mask & (keys >= 0)[:, None, None]
            attending.append(queries.ravel())
        inputs[HOMES] = np.argsort(np.concatenate(attending))[-len(ids) :]
        return self._session.run(inputs, [STATES])[0]


def batch_by_text(trees: Sequence[Tree]) -> Iterator[list[int]]:
    """Yield the positions of a batch of trees. Neighbours that share a text stay together."""
    batch: list[int] = []
    tokens = 0
    for position in sorted(range(len(trees)), key=lambda at: len(trees[at].text)):
        tree = trees[position]
        shares = bool(batch) and trees[batch[-1]].text == tree.text
        if tokens >= (_MOST_TOKENS if shares else _BATCH_TOKENS):
            yield batch
            batch, tokens, shares = [], 0, False
        batch.append(position)
        tokens += len(tree) - shares * len(tree.text)
    if batch:
        yield batch
