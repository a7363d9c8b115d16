"""Tracing a function of an encoder into an ONNX graph."""

import warnings
from collections.abc import Callable, Mapping
from typing import final

import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from taskfit.backbones.encoder import Encoder
from taskfit.errors import first_line
from taskfit.runtimes.onnx_cache import NoOnnxFormError

BATCHED = {0: "batch", 1: "tokens"}
"""The open axes of an input that is [any batch, any tokens, ...]."""
_OPSET = 23
"""The first that has attention as one operator."""
_MAX_BYTES = 2**31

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
    inputs: Mapping[str, Tensor],
    outputs: tuple[str, ...],
    *,
    axes: Mapping[str, Mapping[int, str]] | None = None,
) -> ir.Model:
    """Return `work(*inputs.values())` as a graph. No other thread may use torch meanwhile.

    Args:
        encoder: The model whose weights `work` uses.
        work: The function to trace.
        inputs: Examples of its arguments, by name.
        outputs: The name of each result.
        axes: By input, the names of the axes that may have any size. By default, all are `BATCHED`.
    """
    name = encoder.identity.name
    module = _ExportedModule(encoder, work).eval()
    if sum(weight.nbytes for weight in module.parameters()) >= _MAX_BYTES:
        raise NoOnnxFormError(f"{name} is larger than the 2 GB that an ONNX file holds. Use torch.")
    dynamic_axes = [BATCHED if axes is None else axes.get(key) or None for key in inputs]
    with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
        try:
            program = torch.onnx.export(
                module,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                opset_version=_OPSET,
                dynamic_shapes=(tuple(dynamic_axes),),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = first_line(error.__cause__ or error)
            raise NoOnnxFormError(f"{name} has no ONNX form ({cause}). Use torch.") from error
    assert program is not None  # Only the older exporter, which writes a file, returns None.
    # Stack traces, with the paths of this machine.
    return ClearMetadataAndDocStringPass()(program.model).model
