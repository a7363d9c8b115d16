"""Reading texts under several adapters, with one pass through the trunk."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array
from taskfit.backbones.batching import batches, pad_rows
from taskfit.backbones.outline import EncoderOutline
from taskfit.runtimes.needs import Network

Job = TypeVar("Job")
Result = TypeVar("Result")

Top = Callable[[Array, Array, Any, Array | None], Array]
"""(ids, mask, the trunk's output, what to add to it) -> vectors or token states.

The addition is [batch, tokens, width], or None. Vectors are [batch, features], and states are
[batch, tokens, width].
"""

RunNetwork = Callable[[Mapping[str, Array]], Sequence[Array]]
"""A `Network`'s inputs, by name -> its outputs."""

_HELD_VALUES = 8_000_000
"""How much of the trunk's output is held at a time: 32 MB."""


class Runtime(Protocol):
    """An encoder, cut into trunk and top, for prediction. `ids` and `mask` are [batch, tokens]."""

    @property
    def encoder(self) -> EncoderOutline:
        """The model that it runs."""

    @property
    def layers(self) -> int:
        """How many layers are on top."""

    @property
    def batch(self) -> tuple[int, int]:
        """The most padding and the most tokens. A CPU is quickest while they fit in its cache."""

    def trunk(self, ids: Array, mask: Array) -> Any:
        """Return the trunk's output, in whatever form this runtime's tops read."""

    def top(self, adapter: AdapterArrays | None, tokens: int, *, pooled: bool = True) -> Top:
        """Return a function that runs the top layers.

        Args:
            adapter: What changes them; None for the frozen model.
            tokens: How many tokens the function will read, which says what is worth preparing.
            pooled: Give each row's unit vector. Else give the last layer's token states.
        """

    def network(self, network: Network) -> RunNetwork:
        """Return a function that runs the network."""

    def each(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """Return `work(job)` for each job, in order. They may run side by side."""


@dataclass(frozen=True)
class PaddedRows:
    """One batch: the `positions` of some rows, and their `ids` and `mask` [batch, tokens]."""

    positions: list[int]
    ids: Array
    mask: Array


def embed_under(
    runtime: Runtime, tokens: Sequence[list[int]], adapters: Sequence[AdapterArrays | None]
) -> Iterator[tuple[int, list[int], Array]]:
    """Yield an adapter's number, some positions in `tokens`, and their [positions, features].

    Each row comes once under each adapter, in no fixed order.
    """
    return read_states_under(runtime, tokens, adapters, lambda _, __, vectors: vectors, pooled=True)


def read_states_under(
    runtime: Runtime,
    tokens: Sequence[list[int]],
    adapters: Sequence[AdapterArrays | None],
    read: Callable[[int, PaddedRows, Array], Result],
    *,
    shift: Callable[[PaddedRows], Array] | None = None,
    pooled: bool = False,
) -> Iterator[tuple[int, list[int], Result]]:
    """Yield an adapter's number, a batch's positions in `tokens`, and what `read` makes of it.

    Args:
        runtime: What runs the encoder.
        tokens: The rows of ids.
        adapters: Each row is read once under each of them.
        read: Takes an adapter's number, a batch, and its last layer's states [batch, tokens,
            width]. Several threads may call it at once.
        shift: Gives what is added to a batch's output of the trunk, [batch, tokens, width].
        pooled: Give `read` unit vectors [batch, features] in place of the states.
    """
    if shift is not None and runtime.layers >= runtime.encoder.depth:
        raise ValueError("Every layer is adapted, so there is no trunk to add to.")

    def run_top(number: int, top: Top, job: tuple[PaddedRows, Any]) -> Result:
        rows, trunk = job
        addition = None if shift is None else shift(rows)
        return read(number, rows, top(rows.ids, rows.mask, trunk, addition))

    for padded in _plan_rounds(tokens, runtime):
        trunks = runtime.each(lambda rows: runtime.trunk(rows.ids, rows.mask), padded)
        jobs = list(zip(padded, trunks, strict=True))
        token_count = sum(rows.ids.size for rows in padded)
        for number, adapter in enumerate(adapters):
            work = partial(run_top, number, runtime.top(adapter, token_count, pooled=pooled))
            for rows, result in zip(padded, runtime.each(work, jobs), strict=True):
                yield number, rows.positions, result
            del work  # A top may hold its own copy of the weights.


def _plan_rounds(tokens: Sequence[list[int]], runtime: Runtime) -> Iterator[list[PaddedRows]]:
    """Yield as many batches at a time as the trunk's output can be held for."""
    encoder = runtime.encoder
    padded: list[PaddedRows] = []
    values = 0
    for positions in batches([len(row) for row in tokens], *runtime.batch):
        if values > _HELD_VALUES:
            yield padded
            padded = []
            values = 0
        ids, mask = pad_rows([tokens[position] for position in positions], encoder.facts.pad_id)
        padded.append(PaddedRows(positions, ids, mask))
        values += ids.size * encoder.width
    if padded:
        yield padded
