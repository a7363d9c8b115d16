"""An encoder in ONNX Runtime: one session for the trunk, and one for each adapter's top layers.

Tracing takes seconds, so it is done once for a backbone and kept on disk. The top's graph takes
the adapter as inputs, and a task's session is that graph with the inputs made constant.
"""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterable, Sequence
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
from taskfit.runtimes.onnx_tracing import TRUNK, Request, traced, variables
from taskfit.storage.atomic import atomic_file
from taskfit.version import __version__

log = logging.getLogger(__name__)

_LAYOUT = 1
"""Raise it when the graphs change, so that those on disk are made again."""
_OPENING = threading.RLock()


@final
class OnnxRuntime:
    batch = (24, 512)

    def __init__(self, encoder: Encoder, layers: int, int8: bool) -> None:
        self.encoder, self._layers, self._int8 = encoder, layers, int8
        self._tops: WeakKeyDictionary[Adapter, Any] = WeakKeyDictionary()
        self._templates: dict[AdapterSpec, bytes] = {}
        self._trunk = None
        if layers < encoder.wired.depth:
            self._trunk = graphs.session(self._graph(None, int8))

    def trunk(self, ids: Tensor, mask: Tensor) -> Tensor:
        if self._trunk is None:
            return self.encoder.wired.trunk(ids, mask, self._layers)
        return _run(self._trunk, ids, mask)

    def top(self, adapter: Adapter | None, tokens: int) -> Top:
        with _OPENING:
            adapter = adapter or self._neutral
            if (session := self._tops.get(adapter)) is None:
                model = graphs.bind(self._template(adapter.spec), variables(self.encoder, adapter))
                session = graphs.session(graphs.serialised(model, int8=self._int8))
                self._tops[adapter] = session
        return lambda *inputs: _run(session, *inputs)

    def each(self, work: Callable[..., Tensor], jobs: Iterable[Sequence[Tensor]]) -> list[Tensor]:
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            return list(threads.map(lambda job: work(*job), jobs))

    @cached_property
    def _neutral(self) -> Adapter:
        return self.encoder.neutral_adapter(AdapterSpec(layers=self._layers), seed=0)

    def _template(self, spec: AdapterSpec) -> bytes:
        if spec not in self._templates:
            self._templates[spec] = self._graph(spec, int8=False)
        return self._templates[spec]

    def _graph(self, top: AdapterSpec | None, int8: bool) -> bytes:
        """From the disk, where its digest follows it; else made, and kept if that is possible."""
        backbone = self.encoder.identity
        versions = (__version__, *(m.__version__ for m in (torch, transformers, onnxruntime)))
        key = repr((_LAYOUT, top, int8, self._layers, backbone.fingerprint, versions))
        name = hashlib.sha256(key.encode()).hexdigest()[:32]
        path = Path(constants.HF_ASSETS_CACHE, "taskfit", "onnx", name)
        with suppress(OSError):
            data = path.read_bytes()
            if hashlib.sha256(graph := data[:-32]).digest() == data[-32:]:
                return graph
        if int8:
            graph = graphs.serialised(graphs.bind(self._graph(top, False), {}), int8=True)
        else:
            log.info("Preparing the backbone's %s for ONNX Runtime, once.", "top" if top else TRUNK)
            where = self.encoder.folder
            graph = traced(Request(backbone=backbone, folder=where, layers=self._layers, top=top))
        with suppress(TaskfitError), atomic_file(path) as file:
            file.writelines([graph, hashlib.sha256(graph).digest()])
        return graph


def onnx_runtime(encoder: Encoder, layers: int, *, int8: bool) -> OnnxRuntime:
    with _OPENING:
        return _open(encoder, layers, int8)


_open = lru_cache(maxsize=4)(OnnxRuntime)


def _run(session: Any, *inputs: Tensor) -> Tensor:
    given = dict(zip((graphs.IDS, graphs.MASK, TRUNK), inputs, strict=False))
    feed = {entry.name: given[entry.name].cpu().numpy() for entry in session.get_inputs()}
    return torch.from_numpy(session.run(None, feed)[0])
