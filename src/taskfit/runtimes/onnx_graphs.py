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

IDS = "input_ids"
MASK = "attention_mask"
_MAX_BYTES = 2**31
_NOISY_LOGGERS = ("torch.onnx", "onnxscript", "onnx_ir")
_ERRORS_ONLY = 3

Traceable = Callable[..., Tensor | tuple[Tensor, ...]]


@final
class _ExportedModule(nn.Module):
    """A function of an encoder as a module, which tells the exporter which tensors are weights."""

    def __init__(self, encoder: Encoder, work: Traceable) -> None:
        super().__init__()
        self.model = encoder.model
        self.after = encoder.pooling.after
        self.work = work

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.work(*inputs)


def sample(encoder: Encoder) -> tuple[Tensor, Tensor]:
    """Return ids and a mask to trace with. They have padding, so that no shortcut is traced."""
    return encoder.pad(encoder.tokenize(["a b c d e", "a b", "a"], encoder.longest))


def trace(
    encoder: Encoder,
    work: Traceable,
    batched: Mapping[str, Tensor],
    fixed: Mapping[str, Tensor],
    output: str | tuple[str, ...],
) -> onnx.ModelProto:
    """Return `work(*batched, *fixed)` as a graph. No other thread may use torch meanwhile.

    Args:
        encoder: The model whose weights `work` uses.
        work: The function to trace.
        batched: Examples of the inputs that are [any batch, any tokens, ...], by name.
        fixed: Examples of the inputs whose shapes never change, by name.
        output: The name of the result, or of each result.
    """
    name = encoder.identity.name
    module = _ExportedModule(encoder, work).eval()
    if sum(weight.nbytes for weight in module.parameters()) >= _MAX_BYTES:
        raise TaskfitError(f"{name} is larger than the 2 GB that an ONNX file holds. Use torch.")
    dynamic_axes = [{0: "batch", 1: "tokens"}] * len(batched) + [None] * len(fixed)
    with _silence_libraries(), torch.inference_mode(False), torch.no_grad():
        try:
            program = torch.onnx.export(
                module,
                (*batched.values(), *fixed.values()),
                input_names=[*batched, *fixed],
                output_names=[output] if isinstance(output, str) else output,
                dynamic_shapes=(tuple(dynamic_axes),),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = first_line(error.__cause__ or error)
            raise TaskfitError(f"{name} has no ONNX form ({cause}). Use torch.") from error
    assert program is not None  # Only the older exporter, which writes a file, returns None.
    model: onnx.ModelProto = program.model_proto
    _strip_annotations(model.graph)
    return model


def bind(graph: bytes, values: Mapping[str, Tensor]) -> onnx.ModelProto:
    """Return a copy of the graph in which the named inputs are constants."""
    model = onnx.load_from_string(graph)
    for graph_input in list(model.graph.input):
        if graph_input.name in values:
            array = values[graph_input.name].cpu().contiguous().numpy()
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, graph_input.name))
            model.graph.input.remove(graph_input)
    return model


def serialised(model: onnx.ModelProto, *, int8: bool) -> bytes:
    """Return the graph's bytes. With `int8`, its products with weights are quantised."""
    if not int8:
        return bytes(model.SerializeToString())
    with _silence_libraries(), tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "int8.onnx")
        # Weights get 7 bits: with 8, the quick instructions of AVX2 overflow.
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
        return path.read_bytes()


def open_session(graph: bytes) -> Any:
    """Return a session that uses one thread a call.

    Batches run side by side, which is quicker than sharing each product among threads.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ERRORS_ONLY
    # An arena would keep its largest batch's memory for each task.
    options.enable_cpu_mem_arena = False
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _strip_annotations(graph: onnx.GraphProto) -> None:
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # Stack traces, with the paths of this machine.
    del graph.value_info[:]  # The quantiser infers the shapes anew, and refuses these.


@contextmanager
def _silence_libraries() -> Iterator[None]:
    """Hide the exporter's and the quantiser's advice, which users cannot act on."""
    levels = {name: logging.getLogger(name).level for name in _NOISY_LOGGERS}
    # Without a handler there, the quantiser's messages would set up the program's root logger.
    sink = logging.NullHandler()
    logging.root.addHandler(sink)
    for name in levels:
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.removeHandler(sink)
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)
