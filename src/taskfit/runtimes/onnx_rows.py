"""A `Runtime` for a ModernBERT's token states, through the graph that is written for it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import final

from taskfit.adapters.arrays import AdapterArrays, no_change
from taskfit.arrays import Array
from taskfit.backbones.outline import EncoderOutline
from taskfit.runtimes import auto, onnx_cache
from taskfit.runtimes.base import Job, Result, RunNetwork, Top
from taskfit.runtimes.needs import Network, Placement
from taskfit.runtimes.onnx import OnnxRuntime, Session, side_by_side
from taskfit.runtimes.onnx_parts import Part, graph_file
from taskfit.runtimes.onnx_trees import TreeSession
from taskfit.runtimes.select import RuntimeName, open_in_torch

_open_session = lru_cache(maxsize=2)(Session)


@final
@dataclass(frozen=True, kw_only=True)
class RowsRuntime:
    """All layers run in one call, so there is no trunk to share, and nothing is pooled.

    Attributes:
        name: Decides where networks run. Those need tracing, which a small job does not wait for.
        operations: The work at hand, in floating-point operations.
    """

    session: TreeSession
    encoder: EncoderOutline
    layers: int
    placement: Placement
    name: RuntimeName
    operations: int

    @property
    def batch(self) -> tuple[int, int]:
        return OnnxRuntime.batch

    def trunk(self, ids: Array, mask: Array) -> None:
        return None

    def top(self, adapter: AdapterArrays | None, tokens: int, *, pooled: bool = True) -> Top:
        tensors = no_change(self.encoder.sites(self.layers)) if adapter is None else adapter.tensors

        def run(ids: Array, mask: Array, trunk: None, shift: Array | None) -> Array:
            if pooled or shift is None:
                raise ValueError("This runtime gives token states, and takes a shift.")
            return self.session.read_rows(ids, mask, shift, tensors)

        return run

    def network(self, network: Network) -> RunNetwork:
        part = Part(kind="network", network=network)
        if self.name != "auto" or auto.chooses_onnx(self.placement, [part], self.operations):
            session = _open_session(onnx_cache.fetch(self.placement, part) / graph_file())
            return lambda inputs: session.run(inputs, network.outputs)
        from taskfit.runtimes.torch import TorchRuntime

        in_torch = TorchRuntime(open_in_torch(self.placement), self.layers)
        function, lock = in_torch.network(network), threading.Lock()

        def run(inputs: Mapping[str, Array]) -> Sequence[Array]:
            with lock:
                return in_torch.each(function, [inputs])[0]

        return run

    def each(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        return list(side_by_side(work, jobs))
