"""An encoder in ONNX Runtime: one session for the trunk, and one for each adapter's top layers.

Tracing takes seconds, so it is done once for a backbone and kept on disk. The top's graph takes
the adapter as inputs, and a task's session is that graph with the inputs made constant. The graph
has two outputs, the token states and the pooled vectors, so one tracing serves both uses.
"""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, final
from weakref import WeakKeyDictionary

import onnxruntime
import torch
import transformers
from huggingface_hub import constants
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.encoder import Encoder
from taskfit.errors import TaskfitError
from taskfit.runtimes import onnx_graphs as graphs
from taskfit.runtimes.base import Top
from taskfit.runtimes.onnx_tracing import (
    STATES,
    TRUNK,
    VECTORS,
    TraceRequest,
    adapter_inputs,
    trace_in_subprocess,
)
from taskfit.storage.atomic import atomic_file
from taskfit.version import __version__

log = logging.getLogger(__name__)

_GRAPH_VERSION = 2
"""Raise it when the graphs change, so that those on disk are made again."""
_DIGEST_BYTES = hashlib.sha256().digest_size
_OPENING_LOCK = threading.RLock()


@final
class OnnxRuntime:
    """A `Runtime` on the CPU, with adapters in the top `layers`. `int8` quantises the weights."""

    batch = (24, 512)

    def __init__(self, encoder: Encoder, layers: int, int8: bool) -> None:
        self.encoder = encoder
        self._layers = layers
        self._int8 = int8
        self._top_sessions: WeakKeyDictionary[Adapter, Any] = WeakKeyDictionary()
        self._top_graphs: dict[AdapterSpec, bytes] = {}
        self._trunk_session = None
        if layers < encoder.depth:
            self._trunk_session = graphs.open_session(self._fetch_graph(top=None, int8=int8))

    def trunk(self, ids: Tensor, mask: Tensor) -> Tensor:
        if self._trunk_session is None:
            return self.encoder.run_trunk(ids, mask, self._layers)  # It has no layer to run.
        return _run(self._trunk_session, {graphs.IDS: ids, graphs.MASK: mask}, TRUNK)

    def top(self, adapter: Adapter | None, tokens: int, *, pooled: bool = True) -> Top:
        with _OPENING_LOCK:
            session = self._open_top(adapter or self._neutral_adapter)

        def run(ids: Tensor, mask: Tensor, trunk: Tensor) -> Tensor:
            inputs = {graphs.IDS: ids, graphs.MASK: mask, TRUNK: trunk}
            return _run(session, inputs, VECTORS if pooled else STATES)

        return run

    def each(self, work: Callable[..., Tensor], jobs: Iterable[Sequence[Tensor]]) -> list[Tensor]:
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            return list(threads.map(lambda job: work(*job), jobs))

    @cached_property
    def _neutral_adapter(self) -> Adapter:
        return self.encoder.neutral_adapter(AdapterSpec(layers=self._layers), seed=0)

    def _open_top(self, adapter: Adapter) -> Any:
        """Return the adapter's session, which lives as long as the adapter does."""
        if adapter not in self._top_sessions:
            spec = adapter.spec
            if spec not in self._top_graphs:
                self._top_graphs[spec] = self._fetch_graph(top=spec, int8=False)
            model = graphs.bind(self._top_graphs[spec], adapter_inputs(self.encoder, adapter))
            graph = graphs.serialised(model, int8=self._int8)
            self._top_sessions[adapter] = graphs.open_session(graph)
        return self._top_sessions[adapter]

    def _fetch_graph(self, *, top: AdapterSpec | None, int8: bool) -> bytes:
        """Return the graph of the top for such adapters, or else of the trunk; cached on disk."""
        path = self._cache_path(top=top, int8=int8)
        graph = _read_graph(path)
        if graph is not None:
            return graph
        if int8:
            exact = graphs.bind(self._fetch_graph(top=top, int8=False), {})
            graph = graphs.serialised(exact, int8=True)
        else:
            log.info("Preparing the backbone's %s for ONNX Runtime, once.", "top" if top else TRUNK)
            request = TraceRequest(
                backbone=self.encoder.identity,
                folder=self.encoder.folder,
                layers=self._layers,
                top=top,
            )
            graph = trace_in_subprocess(request)
        _write_graph(path, graph)
        return graph

    def _cache_path(self, *, top: AdapterSpec | None, int8: bool) -> Path:
        backbone = self.encoder.identity
        model = (backbone.fingerprint, backbone.prefix, backbone.dense_options)
        libraries = (torch.__version__, transformers.__version__, onnxruntime.__version__)
        key = repr((_GRAPH_VERSION, __version__, libraries, model, self._layers, top, int8))
        name = hashlib.sha256(key.encode()).hexdigest()[:32]
        return Path(constants.HF_ASSETS_CACHE, "taskfit", "onnx", name)


_open = lru_cache(maxsize=4)(OnnxRuntime)


def open_onnx_runtime(encoder: Encoder, layers: int, *, int8: bool) -> OnnxRuntime:
    """Return the runtime that this process shares, making it the first time."""
    with _OPENING_LOCK:
        return _open(encoder, layers, int8)


def _read_graph(path: Path) -> bytes | None:
    """Return a cached graph, or None if it is missing or does not match the digest after it."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    graph = data[:-_DIGEST_BYTES]
    return graph if hashlib.sha256(graph).digest() == data[-_DIGEST_BYTES:] else None


def _write_graph(path: Path, graph: bytes) -> None:
    # A cache that cannot be written only costs time.
    with suppress(TaskfitError), atomic_file(path) as file:
        file.writelines([graph, hashlib.sha256(graph).digest()])


def _run(session: Any, inputs: Mapping[str, Tensor], output: str) -> Tensor:
    # The exporter drops an input that the graph does not use.
    feed = {entry.name: inputs[entry.name].cpu().numpy() for entry in session.get_inputs()}
    return torch.from_numpy(session.run([output], feed)[0])
