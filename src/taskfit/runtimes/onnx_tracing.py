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


class Request(Record):
    """For the `layers` on top, with an adapter of the shape `top`; or without one, the trunk."""

    backbone: BackboneId
    folder: Path
    layers: int
    top: AdapterSpec | None


def traced(request: Request) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "graph.onnx")
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, request.model_dump_json(), path],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            lines = done.stderr.decode(errors="replace").strip().splitlines()
            raise TaskfitError(
                f"{request.backbone.name} could not be prepared for ONNX Runtime "
                f"({lines[-1] if lines else 'the process was killed'}). Use the runtime torch."
            )
        return path.read_bytes()


def variables(encoder: Encoder, adapter: Adapter) -> dict[str, Tensor]:
    """The top's further inputs: folded weights [inputs, outputs], or else the adapter's tensors."""
    folded = {site: weight.T.contiguous() for site, weight in encoder.wired.fold(adapter).items()}
    return folded or {name: adapter.tensors[name] for name in sorted(adapter.tensors)}


def _trace(request: Request) -> bytes:
    encoder, layers = load_encoder(request.backbone, "cpu", request.folder), request.layers
    wired, (ids, mask) = encoder.wired, graphs.sample(encoder)
    inputs = {graphs.IDS: ids, graphs.MASK: mask}
    if request.top is None:
        model = graphs.trace(encoder, partial(wired.trunk, top=layers), inputs, {}, TRUNK)
        return graphs.serialised(model, int8=False)
    adapter = encoder.neutral_adapter(request.top, seed=0)
    own = variables(encoder, adapter)

    def top(ids: Tensor, mask: Tensor, below: Tensor, *values: Tensor) -> Tensor:
        given = dict(zip(own, values, strict=True))
        folded = {site: w.T for site, w in given.items() if site not in adapter.tensors}
        rest = None if folded else adapter.replace(given)
        return encoder.pool(wired.from_trunk(ids, mask, below, layers, rest, folded), mask)

    inputs[TRUNK] = wired.trunk(ids, mask, layers)
    return graphs.serialised(graphs.trace(encoder, top, inputs, own, "vectors"), int8=False)


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_bytes(_trace(Request.model_validate_json(sys.argv[1])))
    except TaskfitError as error:
        sys.exit(str(error).rstrip("."))
