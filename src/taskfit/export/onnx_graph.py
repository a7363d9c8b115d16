"""A classifier as one graph: the runtime's own graphs joined, with the task's tensors in them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from taskfit.arrays import Array
from taskfit.model.heads.labelling import LabelHead
from taskfit.runtimes import onnx_cache
from taskfit.runtimes.needs import IDS, MASK
from taskfit.runtimes.onnx import fold_weights
from taskfit.runtimes.onnx_editing import Nodes, by_name, whole_numbers
from taskfit.runtimes.onnx_parts import TRUNK, Part, graph_file

_IR_VERSION = 10


def build_graph(head: LabelHead[Any], *, empty_length: int, int8: bool) -> ir.Model:
    """Return the graph from ids and mask [windows, tokens] to probabilities [windows, classes].

    A question's also gives relevance [windows]. A window of `empty_length` tokens is an empty text.
    """
    head.prepare_parts()
    inputs = [ir.val(name, ir.DataType.INT64, ["batch", "tokens"]) for name in (IDS, MASK)]
    graph = ir.Graph(inputs, [], nodes=[], name="taskfit")
    values = _add_encoder(graph, head, int8=int8)
    nodes = Nodes()
    for network in head.needs.networks:
        folder = onnx_cache.fetch(head.placement, Part(kind="network", network=network))
        values |= _add_part(graph, folder / graph_file(), values, head.pooling)
    logits = head.add_logits(nodes, values)
    lengths = nodes.add("ReduceSum", values[MASK], whole_numbers([1]))
    is_empty = nodes.add("LessOrEqual", lengths, whole_numbers(empty_length))
    logits = nodes.add("Where", is_empty, head.empty_logits(), logits)
    outputs = {
        "probabilities": nodes.add("Sigmoid" if head.output.multi_label else "Softmax", logits)
    }
    outputs["probabilities"].shape = ir.Shape(["batch", len(head.weight)])
    if "relevance" in values:
        outputs["relevance"] = values["relevance"]
    graph.extend(nodes)
    for name, value in outputs.items():
        value.name, value.dtype = name, ir.DataType.FLOAT
        graph.outputs.append(value)
    model = RemoveUnusedNodesPass()(ir.Model(graph, ir_version=_IR_VERSION)).model
    return NameFixPass()(model).model


def _add_encoder(graph: ir.Graph, head: LabelHead[Any], *, int8: bool) -> dict[str, ir.Value]:
    """Add the trunk and the adapted top. Return the graph's inputs and their results, by name."""
    values = by_name(graph.inputs)
    layers, adapter, file = head.needs.layers, head.adapter, graph_file(int8=int8)
    tensors: dict[str, Array] = {}
    if layers < head.outline.depth:
        trunk = onnx_cache.fetch(head.placement, Part(kind="trunk", layers=layers))
        values |= _add_part(graph, trunk / file, values, {})
    else:
        tensors[TRUNK] = np.zeros((1, 1, 0, head.outline.width), np.float32)
    top = onnx_cache.fetch(head.placement, Part.top_for(layers, adapter and adapter.spec))
    if adapter is not None and adapter.spec.kind == "low_rank":
        tensors |= fold_weights(top, head.outline, adapter, int8=int8)
    elif adapter is not None:
        tensors |= adapter.tensors
    return values | _add_part(graph, top / file, values, tensors)


def _add_part(
    graph: ir.Graph, path: Path, values: Mapping[str, ir.Value], tensors: Mapping[str, Array]
) -> dict[str, ir.Value]:
    """Append a cached graph, and return its outputs by name.

    Each of its inputs is one of the `values` or of the `tensors`. Those also replace weights.
    """
    part = ir.external_data.load_to_model(ir.load(path)).graph
    weights = dict(part.initializers)
    outputs = by_name(part.outputs)
    for name, value in by_name(part.inputs).items():
        if name in values:
            value.replace_all_uses_with(values[name])
        else:
            weights[name] = value
    nodes = list(part)
    for container in (part.inputs, part.outputs, part.initializers):
        container.clear()
    part.remove(nodes)
    for name, value in weights.items():
        value.name = f"{len(graph.initializers)}.{name}"  # Parts repeat each other's names.
        if name in tensors:
            value.const_value = ir.tensor(tensors[name])
            value.shape = ir.Shape(tensors[name].shape)
        graph.register_initializer(value)
    graph.extend(nodes)
    graph.opset_imports.update(part.opset_imports)
    return outputs
