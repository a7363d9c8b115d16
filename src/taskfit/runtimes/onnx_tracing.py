"""Tracing the trunk or the top of an encoder, in a process of its own.

While torch traces, it replaces `nn.Module.__call__` for the whole process, which would break the
models that other threads are running.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import onnx
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.loading import load_encoder
from taskfit.errors import TaskfitError
from taskfit.runtimes import onnx_graphs as graphs
from taskfit.schema import Record

TRUNK = "trunk"
STATES = "token_states"
VECTORS = "vectors"


class TraceRequest(Record):
    """Which graph to make.

    Attributes:
        backbone: The encoder.
        folder: Its files.
        layers: How many layers are on top.
        top: The shape of the top's adapter; None to trace the trunk.
    """

    backbone: BackboneId
    folder: Path
    layers: int
    top: AdapterSpec | None


def trace_in_subprocess(request: TraceRequest) -> bytes:
    """Return the requested graph, serialised."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "graph.onnx")
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__, request.model_dump_json(), path],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if process.returncode:
            lines = process.stderr.decode(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else "the process was killed"
            raise TaskfitError(
                f"{request.backbone.name} could not be prepared for ONNX Runtime ({cause}). "
                "Use the runtime torch."
            )
        return path.read_bytes()


def adapter_inputs(encoder: Encoder, adapter: Adapter) -> dict[str, Tensor]:
    """Return the top's further inputs: folded weights [inputs, outputs], else the adapter's own."""
    folded = encoder.fold(adapter)
    if folded:
        return {site: weight.T.contiguous() for site, weight in folded.items()}
    return {name: adapter.tensors[name] for name in sorted(adapter.tensors)}


def _trace_trunk(encoder: Encoder, layers: int) -> onnx.ModelProto:
    ids, mask = graphs.sample(encoder)
    return graphs.trace(
        encoder,
        partial(encoder.run_trunk, top=layers),
        batched={graphs.IDS: ids, graphs.MASK: mask},
        fixed={},
        output=TRUNK,
    )


def _trace_top(encoder: Encoder, layers: int, spec: AdapterSpec) -> onnx.ModelProto:
    neutral = encoder.neutral_adapter(spec, seed=0)
    example_inputs = adapter_inputs(encoder, neutral)
    is_folded = example_inputs.keys() != neutral.tensors.keys()

    def run(ids: Tensor, mask: Tensor, trunk: Tensor, *values: Tensor) -> tuple[Tensor, Tensor]:
        inputs = dict(zip(example_inputs, values, strict=True))
        if is_folded:
            folded = {site: weight.T for site, weight in inputs.items()}
            states = encoder.run_top(ids, mask, trunk, top=layers, adapter=None, folded=folded)
        else:
            states = encoder.run_top(ids, mask, trunk, top=layers, adapter=neutral.replace(inputs))
        return states, encoder.pool(states, mask)

    ids, mask = graphs.sample(encoder)
    batched = {graphs.IDS: ids, graphs.MASK: mask, TRUNK: encoder.run_trunk(ids, mask, layers)}
    return graphs.trace(
        encoder, run, batched=batched, fixed=example_inputs, output=(STATES, VECTORS)
    )


def trace_here(request: TraceRequest) -> bytes:
    """Return the requested graph, serialised. No other thread may use torch meanwhile."""
    encoder = load_encoder(request.backbone, "cpu", request.folder)
    if request.top is None:
        model = _trace_trunk(encoder, request.layers)
    else:
        model = _trace_top(encoder, request.layers, request.top)
    return graphs.serialised(model, int8=False)


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_bytes(trace_here(TraceRequest.model_validate_json(sys.argv[1])))
    except TaskfitError as error:
        sys.exit(str(error).rstrip("."))
