"""The parts in which a backbone is kept for ONNX Runtime, and the files that each part has."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import onnxruntime

from taskfit.adapters.spec import AdapterSpec
from taskfit.arrays import Array
from taskfit.backbones.identity import BackboneId
from taskfit.runtimes.needs import Needs, Network
from taskfit.schema import Record

# The program may have imported the library before taskfit could set this.
if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
    onnxruntime.disable_telemetry_events()

TRUNK = "trunk"
POSITIONS = "positions"
BLANKS = "blanks"
SHIFT = "shift"

FACTS_FILE = "facts.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "weights.safetensors"
"""All the graphs of a part read their matrices from it, so ONNX Runtime maps them from disk."""

_LARGEST_INT8 = 63
"""Weights get 7 bits: with 8, the quick instructions of AVX2 overflow."""
_ERRORS_ONLY = 3


class Part(Record):
    """One folder of the cache. None holds anything of a task, so a new task needs no new part.

    Attributes:
        kind: The encoder's outline, its trunk, its top layers, a network over token states,
            or the whole of a ModernBERT, for reading trees or plain rows.
        layers: How many layers are on top.
        adapter: The shape of the adapters that a top takes. None stands for the frozen model and
            for low-rank adapters of any rank.
        folded: For trees, the digest of the adapter that all of a generator's tasks share.
        int8: Whether a ModernBERT's one graph is quantised.
    """

    kind: Literal["outline", "trunk", "top", "network", "trees", "rows"]
    layers: int = 0
    adapter: AdapterSpec | None = None
    network: Network | None = None
    folded: str | None = None
    int8: bool = False

    @classmethod
    def top_for(cls, layers: int, adapter: AdapterSpec | None) -> "Part":
        """Return the top that runs adapters of this shape."""
        needs_own_graph = adapter is not None and adapter.kind != "low_rank"
        return cls(kind="top", layers=layers, adapter=adapter if needs_own_graph else None)


OUTLINE = Part(kind="outline")


class BuildRequest(Record):
    """Some parts to make of the `backbone` in `folder`, each with the new folder for its files."""

    backbone: BackboneId
    folder: Path
    parts: list[tuple[Part, Path]]


def list_parts(needs: Needs) -> set[Part]:
    """Return the parts that meet the needs."""
    parts = {OUTLINE, Part(kind="trunk", layers=needs.layers)}
    for adapter in needs.adapters:
        parts.add(Part.top_for(needs.layers, adapter))
    for network in needs.networks:
        parts.add(Part(kind="network", network=network))
    return parts


def graph_file(*, int8: bool = False, low_rank: bool = False) -> str:
    """Return the name of one of a part's graphs.

    Args:
        int8: Whether its linear maps are quantised.
        low_rank: Whether it takes the tensors of a low-rank adapter as further inputs.
    """
    return f"{'low-rank' if low_rank else 'plain'}-{'int8' if int8 else 'fp32'}.onnx"


def fold_weight(weight: Array, adapter: Mapping[str, Array], site: str) -> Array:
    """Return a site's matrix W [inputs, outputs] under a low-rank adapter: W + V diag(e) U^T."""
    u, e, v = (adapter[f"{site}.delta.{factor}"] for factor in "uev")
    folded: Array = weight + (v * e) @ u.T
    return folded


def quantise(name: str, weight: Array) -> dict[str, Array]:
    """Return a matrix [inputs, outputs] as `NAME.int8`, and its columns' factors as `NAME.scale`.

    >>> quantise("w", np.array([[0.63], [-0.2]], dtype=np.float32))["w.int8"].tolist()
    [[63], [-20]]
    """
    scale = np.maximum(np.abs(weight).max(0), 1e-12) / _LARGEST_INT8
    return {f"{name}.int8": np.rint(weight / scale).astype(np.int8), f"{name}.scale": scale}


def session_options() -> onnxruntime.SessionOptions:
    """Return the options of a session that uses one thread a call.

    Batches run side by side, which is quicker than sharing each product among threads.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ERRORS_ONLY
    options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
    return options
