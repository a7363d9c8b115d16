"""From a traced graph to the quick ones that the cache holds.

The matrices move to a file that all of a part's graphs share. Each linear map becomes one
operator with its bias, in fp32 or int8, and may gain a low-rank change whose factors are inputs.
"""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import cast

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass
from safetensors.numpy import save_file

from taskfit.arrays import Array
from taskfit.runtimes.onnx_editing import Nodes, by_name, whole_numbers
from taskfit.runtimes.onnx_packing import pack_tokens
from taskfit.runtimes.onnx_parts import WEIGHTS_FILE, graph_file, quantise

_MICROSOFT = "com.microsoft"
_HEADS_FIRST = (0, 2, 1, 3)


def write_graphs(
    model: ir.Model, folder: Path, *, sites: Mapping[str, Array], is_encoder: bool = True
) -> None:
    """Write a part's graphs and their weights. `model` is used up.

    Args:
        model: What was traced.
        folder: The part's folder.
        sites: The inputs that are the matrices [inputs, outputs] of adapted linear maps, with their
            values. If there are any, the graphs for low-rank adapters are written too.
        is_encoder: Whether it is some of an encoder's layers. Those skip the padding, and have
            quantised graphs too.
    """
    graph = model.graph
    for site, matrix in sites.items():
        _make_weight(graph, site, matrix)
    for node in list(graph):
        if node.op_type == "Attention":
            _join_heads(node)
    if is_encoder:
        pack_tokens(graph)
    RemoveUnusedNodesPass()(model)
    for node in graph:
        for value in node.outputs:
            if not value.is_graph_output():
                value.shape = value.type = None  # Packing has changed some.
    _store_matrices(graph, folder / WEIGHTS_FILE, with_int8=is_encoder)
    for is_int8 in {False, is_encoder}:
        for low_rank in {False, bool(sites)}:
            variant = model.clone()
            if is_int8:
                variant.opset_imports[_MICROSOFT] = 1
            for node in filter(_is_linear_map, list(variant.graph)):
                _rewrite_map(variant.graph, node, is_int8, sites if low_rank else ())
            RemoveUnusedNodesPass()(variant)
            ir.save(variant, folder / graph_file(int8=is_int8, low_rank=low_rank))


def _make_weight(graph: ir.Graph, site: str, matrix: Array) -> None:
    """Turn an input into a weight, without the two transpositions of a map that is used twice."""
    weight = by_name(graph.inputs)[site]
    graph.inputs.remove(weight)
    weight.const_value = ir.tensor(matrix, name=site)
    graph.register_initializer(weight)
    for first in weight.consumers():
        for second in first.successors():
            if first.op_type == second.op_type == "Transpose":
                second.outputs[0].replace_all_uses_with(weight)


def _rewrite_map(graph: ir.Graph, product: ir.Node, int8: bool, sites: Collection[str]) -> None:
    """Replace `x @ W + b` by one product over the rows of all texts."""
    x, weight = product.inputs
    assert weight is not None
    inputs, outputs = _sizes(weight)
    last, bias = product, None
    adding = _only_reader(product, "Add")
    if adding is not None and _sizes(adding.inputs[1]) == (outputs,):
        last, bias = adding, adding.inputs[1]

    nodes = Nodes()
    rows = nodes.add("Reshape", x, whole_numbers([-1, inputs]))
    if int8:
        quantised = [graph.initializers[f"{weight.name}.{part}"] for part in ("int8", "scale")]
        zero_point = None
        y = nodes.add(
            "DynamicQuantizeMatMul", rows, *quantised, zero_point, bias, domain=_MICROSOFT
        )
    else:
        y = nodes.add("Gemm", rows, weight, bias)
    if weight.name in sites:
        rank = f"{weight.name}.rank"
        u = _add_input(graph, f"{weight.name}.delta.u", outputs, rank)
        e = _add_input(graph, f"{weight.name}.delta.e", rank)
        v = _add_input(graph, f"{weight.name}.delta.v", inputs, rank)
        y = nodes.add("Gemm", nodes.add("Mul", nodes.add("MatMul", rows, v), e), u, y, transB=1)
    shape = nodes.add("Concat", nodes.add("Shape", x, end=-1), whole_numbers([outputs]), axis=0)
    nodes.replace(last, nodes.add("Reshape", y, shape))


def _add_input(graph: ir.Graph, name: str, *shape: int | str) -> ir.Value:
    if name not in by_name(graph.inputs):
        graph.inputs.append(ir.val(name, ir.DataType.FLOAT, shape))
    return by_name(graph.inputs)[name]


def _join_heads(attention: ir.Node) -> None:
    """Have an Attention split its heads itself, which saves four transpositions."""
    sources = [_before_split(heads) for heads in attention.inputs[:3]]
    swap = _only_reader(attention, "Transpose")
    join = _only_reader(swap, "Reshape") if swap is not None and _swaps_heads(swap) else None
    if None in sources or join is None or _rank(join.outputs[0]) != 3:
        return
    for name, heads in zip(("q_num_heads", "kv_num_heads"), attention.inputs, strict=False):
        assert heads is not None
        assert heads.shape is not None
        attention.attributes.add(ir.AttrInt64(name, cast(int, heads.shape[1])))
    for position, source in enumerate(sources):
        attention.replace_input_with(position, source)
    attention.outputs[0].shape = join.outputs[0].shape
    join.outputs[0].replace_all_uses_with(attention.outputs[0])


def _before_split(heads: ir.Value | None) -> ir.Value | None:
    """Return the [batch, tokens, width] that was split into these heads."""
    swap = _writer(heads)
    split = _writer(swap.inputs[0]) if swap is not None and _swaps_heads(swap) else None
    if split is None or split.op_type != "Reshape" or _rank(split.inputs[0]) != 3:
        return None
    return split.inputs[0]


def _swaps_heads(node: ir.Node) -> bool:
    return node.op_type == "Transpose" and tuple(node.attributes["perm"].as_ints()) == _HEADS_FIRST


def _is_linear_map(node: ir.Node) -> bool:
    return node.op_type == "MatMul" and len(_sizes(node.inputs[1])) == 2


def _only_reader(node: ir.Node, operator: str) -> ir.Node | None:
    """Return the one node that reads a node's result, if it is of this operator."""
    readers = node.successors()
    return readers[0] if len(readers) == 1 and readers[0].op_type == operator else None


def _writer(value: ir.Value | None) -> ir.Node | None:
    return None if value is None else value.producer()


def _rank(value: ir.Value | None) -> int | None:
    return None if value is None or value.shape is None else len(value.shape)


def _sizes(value: ir.Value | None) -> tuple[int, ...]:
    """Return a weight's shape. Any other value has none."""
    tensor = value.const_value if value is not None and value.is_initializer() else None
    return () if tensor is None else tuple(tensor.shape.numpy())


def _store_matrices(graph: ir.Graph, path: Path, *, with_int8: bool) -> None:
    """Move the graph's matrices of floats to a safetensors file, and point into that."""
    weights = {}
    for name, value in graph.initializers.items():
        if (
            value.const_value is not None
            and len(_sizes(value)) == 2
            and value.dtype == ir.DataType.FLOAT
        ):
            weights[name] = np.ascontiguousarray(value.const_value.numpy())
            if with_int8 and any(map(_is_linear_map, value.consumers())):
                weights |= quantise(name, weights[name])
    save_file(weights, path)
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
    for name, array in weights.items():
        if name not in graph.initializers:
            graph.register_initializer(ir.val(name, const_value=ir.tensor(array)))
        graph.initializers[name].const_value = ir.ExternalTensor(
            path.name,
            data_start + header[name]["data_offsets"][0],
            array.nbytes,
            ir.DataType.from_numpy(array.dtype),
            shape=ir.Shape(array.shape),
            name=name,
        )
