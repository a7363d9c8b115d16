"""An encoder in ONNX Runtime: one session for the trunk, and one for the top layers.

The top takes an adapter as inputs, so any number of tasks share it. For many tokens, a low-rank
adapter is folded into a copy of the top's weights, which is a tenth quicker to run.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import final

import numpy as np
from onnxruntime import InferenceSession, OrtValue
from safetensors import safe_open
from tokenizers import Tokenizer

from taskfit.adapters.arrays import AdapterArrays, no_change
from taskfit.arrays import Array
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.outline import EncoderFacts, EncoderOutline
from taskfit.runtimes import onnx_cache, onnx_parts
from taskfit.runtimes.base import Job, Result, RunNetwork, Top
from taskfit.runtimes.needs import IDS, MASK, STATES, VECTORS, Network, Placement
from taskfit.runtimes.onnx_parts import OUTLINE, TRUNK, Part, graph_file

_FOLD_FROM = 5000
"""Tokens. For fewer, making the folded session costs more than it saves."""
_OPENING_LOCK = threading.RLock()


@final
class Session:
    """One graph, ready to run. `weights` replace those of the same names in its file."""

    def __init__(self, path: Path, weights: Mapping[str, Array] | None = None) -> None:
        options = onnx_parts.session_options()
        if weights:
            values = [OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
            options.add_external_initializers(list(weights), values)
        self._session = InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def run(self, inputs: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        """Return the named outputs. Inputs that the graph does not use are passed over."""
        feed = {name: inputs[name] for name in self._inputs}
        results: list[Array] = self._session.run(outputs, feed)
        return results


@final
class OnnxRuntime:
    """A `Runtime` on the CPU, with adapters in the top `layers`. `int8` quantises the weights."""

    batch = (128, 512)
    """Padding costs only attention here, so there may be much of it."""

    def __init__(self, placement: Placement, layers: int, int8: bool) -> None:
        self.encoder = open_onnx_outline(placement)
        self.layers = layers
        self._placement = placement
        self._int8 = int8
        self._sessions: dict[tuple[Part, str], Session] = {}
        self._folded: dict[AdapterArrays, Session] = {}
        self._streak: tuple[AdapterArrays | None, int] = (None, 0)
        self._trunk_part = Part(kind="trunk", layers=layers)
        # What an adapter in fewer layers gives the others.
        self._no_change = no_change(self.encoder.sites(layers))

    def trunk(self, ids: Array, mask: Array) -> Array:
        if self.layers >= self.encoder.depth:
            return np.zeros((*ids.shape, 0, self.encoder.width), np.float32)
        session = self._open(self._trunk_part, graph_file(int8=self._int8))
        return session.run({IDS: ids, MASK: mask}, [TRUNK])[0]

    def top(self, adapter: AdapterArrays | None, tokens: int, *, pooled: bool = True) -> Top:
        session, adapter_inputs = self._open_top(adapter, tokens)

        def run(ids: Array, mask: Array, trunk: Array, shift: Array | None) -> Array:
            if shift is not None:
                trunk = trunk + shift[:, :, None]
            inputs = {IDS: ids, MASK: mask, TRUNK: trunk, **adapter_inputs}
            return session.run(inputs, [VECTORS if pooled else STATES])[0]

        return run

    def network(self, network: Network) -> RunNetwork:
        session = self._open(Part(kind="network", network=network), graph_file())
        return lambda inputs: session.run(inputs, network.outputs)

    def each(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        return list(side_by_side(work, jobs))

    def _open_top(
        self, adapter: AdapterArrays | None, tokens: int
    ) -> tuple[Session, Mapping[str, Array]]:
        """Return the session that runs an adapter, and the further inputs that it takes."""
        part = Part.top_for(self.layers, None if adapter is None else adapter.spec)
        if adapter is None:
            return self._open(part, graph_file(int8=self._int8)), {}
        if adapter.spec.kind != "low_rank":
            return self._open(part, graph_file(int8=self._int8)), adapter.tensors
        # Small calls add up, as in a server, until another adapter comes between them.
        latest, earlier_tokens = self._streak
        if latest is adapter:
            tokens += earlier_tokens
        self._streak = (adapter, tokens)
        session = self._folded.get(adapter)
        if session is not None:
            return session, {}
        if tokens >= _FOLD_FROM:
            self._streak = (None, 0)  # So that another thread does not fold it too.
            self._folded = {}  # Only the latest is kept, so that memory does not grow with tasks.
            session = self._fold(part, adapter)
            self._folded = {adapter: session}
            return session, {}
        session = self._open(part, graph_file(int8=self._int8, low_rank=True))
        return session, {**self._no_change, **adapter.tensors}

    def _open(self, part: Part, file: str) -> Session:
        if (part, file) not in self._sessions:
            with _OPENING_LOCK:
                if (part, file) not in self._sessions:
                    folder = onnx_cache.fetch(self._placement, part)
                    self._sessions[part, file] = Session(folder / file)
        return self._sessions[part, file]

    def _fold(self, part: Part, adapter: AdapterArrays) -> Session:
        folder = onnx_cache.fetch(self._placement, part)
        weights = fold_weights(folder, self.encoder, adapter, int8=self._int8)
        return Session(folder / graph_file(int8=self._int8), weights)


def side_by_side(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Yield `work(job)` for each job, in order, from as many threads as may run."""
    threads = min(_count_threads(), len(jobs))
    if threads <= 1:
        yield from map(work, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, jobs)


def fold_weights(
    folder: Path, encoder: EncoderOutline, adapter: AdapterArrays, *, int8: bool
) -> dict[str, Array]:
    """Return the matrices [inputs, outputs] of the top in `folder`, under the adapter."""
    weights: dict[str, Array] = {}
    with safe_open(folder / onnx_parts.WEIGHTS_FILE, framework="numpy") as frozen:
        for site in encoder.sites(adapter.spec.layers):
            weight = onnx_parts.fold_weight(frozen.get_tensor(site), adapter.tensors, site)
            weights |= onnx_parts.quantise(site, weight) if int8 else {site: weight}
    return weights


_open_runtime = lru_cache(maxsize=4)(OnnxRuntime)


def open_onnx_runtime(placement: Placement, layers: int, *, int8: bool) -> OnnxRuntime:
    """Return the runtime that this process shares, making it the first time."""
    with _OPENING_LOCK:
        return _open_runtime(placement, layers, int8)


def open_onnx_outline(placement: Placement) -> EncoderOutline:
    """Return the encoder's outline from the cache, which this process shares."""
    folder = onnx_cache.fetch(placement, OUTLINE)
    if (folder / onnx_parts.TOKENIZER_FILE).exists():
        return _read_outline(placement.backbone, folder)
    from taskfit.backbones.loading import load_encoder

    # Its tokenizer exists only in transformers.
    return load_encoder(placement.backbone, placement.device, placement.bundled)


@lru_cache(maxsize=4)
def _read_outline(backbone: BackboneId, folder: Path) -> EncoderOutline:
    facts = EncoderFacts.model_validate_json((folder / onnx_parts.FACTS_FILE).read_bytes())
    tokenizer = Tokenizer.from_file(str(folder / onnx_parts.TOKENIZER_FILE))
    return EncoderOutline(backbone, facts, tokenizer)


def _count_threads() -> int:
    """Return as many threads as torch has, or would have if it were imported."""
    if "torch" in sys.modules:
        import torch

        return torch.get_num_threads()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
