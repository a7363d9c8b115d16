"""Making ONNX graphs from an encoder, and changing them."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, final

import onnx
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from taskfit.backbones.encoder import Encoder
from taskfit.errors import TaskfitError, first_line

IDS, MASK = "input_ids", "attention_mask"
_MOST_BYTES = 2**31


@final
class _Traced(nn.Module):
    """Tells the exporter which tensors are weights."""

    def __init__(self, encoder: Encoder, work: Callable[..., Tensor]) -> None:
        super().__init__()
        self.model, self.after, self.work = encoder.wired.model, encoder.pooling.after, work

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.work(*inputs)


def sample(encoder: Encoder) -> tuple[Tensor, Tensor]:
    """Ids and a mask to trace with. It has padding, so that no shortcut is taken for granted."""
    return encoder.pad(encoder.tokenize(["a b c d e", "a b", "a"], encoder.longest))


def trace(
    encoder: Encoder,
    work: Callable[..., Tensor],
    batched: Mapping[str, Tensor],
    fixed: Mapping[str, Tensor],
    output: str,
) -> onnx.ModelProto:
    """`work(*batched, *fixed)` as a graph, for `batched` inputs [any batch, any tokens, ...].

    No other thread may use torch meanwhile; see `tracing`.
    """
    name, module = encoder.identity.name, _Traced(encoder, work).eval()
    if sum(value.nbytes for value in module.parameters()) >= _MOST_BYTES:
        raise TaskfitError(f"{name} is larger than the 2 GB that an ONNX file holds. Use torch.")
    shapes = (*[{0: "batch", 1: "tokens"}] * len(batched), *[None] * len(fixed))
    with _hushed(), torch.inference_mode(False), torch.no_grad():
        try:
            program: Any = torch.onnx.export(
                module,
                (*batched.values(), *fixed.values()),
                input_names=[*batched, *fixed],
                output_names=[output],
                dynamic_shapes=(shapes,),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = first_line(error.__cause__ or error)
            raise TaskfitError(f"{name} has no ONNX form ({cause}). Use torch.") from error
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # Stack traces, with the paths of this machine.
    del graph.value_info[:]  # The quantiser infers the shapes anew, and refuses these.
    return model


def bind(graph: bytes, values: Mapping[str, Tensor]) -> onnx.ModelProto:
    """A copy in which these inputs are constants."""
    model = onnx.load_from_string(graph)
    for given in [given for given in model.graph.input if given.name in values]:
        model.graph.input.remove(given)
        array = values[given.name].cpu().contiguous().numpy()
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, given.name))
    return model


def serialised(model: onnx.ModelProto, *, int8: bool) -> bytes:
    """With `int8`, products with weights are quantised."""
    if not int8:
        return bytes(model.SerializeToString())
    with _hushed(), tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "int8.onnx")
        # Weights get 7 bits: with 8, the quick instructions of AVX2 overflow.
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
        return path.read_bytes()


def session(graph: bytes) -> Any:
    """For one thread a call. Batches run side by side, which beats sharing each product."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # An arena would keep its largest batch's memory for each task.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@contextmanager
def _hushed() -> Iterator[None]:
    """The libraries' advice is for us, not for users."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnxscript", "onnx_ir")]
    levels, sink = [logger.level for logger in loggers], logging.NullHandler()
    # Without a handler there, the quantiser's messages would set up the program's root logger.
    logging.root.addHandler(sink)
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.removeHandler(sink)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
