"""From a traced graph to the quick ones that the cache holds.

The matrices move to a file that all of a part's graphs share. Each linear map becomes one
operator with its bias, in fp32 or int8, and may gain a low-rank change whose factors are inputs.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, final

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import save_file

from taskfit.arrays import Array
from taskfit.runtimes.onnx_nodes import NodeList
from taskfit.runtimes.onnx_packing import pack_tokens
from taskfit.runtimes.onnx_parts import WEIGHTS_FILE, graph_file, quantise

_MICROSOFT = "com.microsoft"
_HEADS_FIRST = [0, 2, 1, 3]


def write_graphs(
    model: ModelProto, folder: Path, *, sites: Mapping[str, Array], is_encoder: bool = True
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
    _read_sites_directly(graph, sites)
    _join_heads(graph)
    if is_encoder:
        _keep(graph.node, pack_tokens(graph))
    _drop_unused_nodes(graph)
    del graph.value_info[:]
    _keep(graph.input, [entry for entry in graph.input if entry.name not in sites])
    weights = _take_matrices(graph) | dict(sites)
    if is_encoder:
        for node in graph.node:
            if _is_linear_map(node, weights):
                weights |= quantise(node.input[1], weights[node.input[1]])
    stored = _save_weights(weights, folder / WEIGHTS_FILE)
    model.opset_import.append(helper.make_opsetid(_MICROSOFT, 1))
    for is_int8 in {False, is_encoder}:
        for low_rank in {False, bool(sites)}:
            variant = ModelProto()
            variant.CopyFrom(model)
            _LinearMaps(variant.graph, weights, is_int8, sites if low_rank else ()).rewrite()
            used = _find_readers(variant.graph)
            variant.graph.initializer.extend(stored[name] for name in stored if name in used)
            path = folder / graph_file(int8=is_int8, low_rank=low_rank)
            path.write_bytes(variant.SerializeToString())


@final
class _LinearMaps:
    """Replaces each `x @ W + b` of a graph by one product over the rows of all texts."""

    def __init__(
        self, graph: GraphProto, weights: Mapping[str, Array], int8: bool, sites: Collection[str]
    ) -> None:
        self._graph = graph
        self._weights = weights
        self._int8 = int8
        self._sites = sites
        self._nodes = NodeList("linear")
        self._constants: dict[str, TensorProto] = {}

    def rewrite(self) -> None:
        graph = self._graph
        readers = _find_readers(graph)
        vectors = {entry.name: entry.dims[0] for entry in graph.initializer if len(entry.dims) == 1}
        replaced = set()
        for node in graph.node:
            if node.output[0] in replaced:
                continue
            if not _is_linear_map(node, self._weights):
                self._nodes.append(node)
                continue
            x, weight = node.input
            output, bias = node.output[0], ""
            adding = _only_reader(readers, output, "Add")
            if (
                adding is not None
                and vectors.get(adding.input[1]) == self._weights[weight].shape[1]
            ):
                output, bias = adding.output[0], adding.input[1]
                replaced.add(output)
            self._add_map(x, weight, bias, output)
        _keep(graph.node, self._nodes)
        graph.initializer.extend(self._constants.values())
        for site in self._sites:
            inputs, outputs = self._weights[site].shape
            rank = f"{site}.rank"
            shapes: dict[str, Any] = {"u": [outputs, rank], "e": [rank], "v": [inputs, rank]}
            for factor, shape in shapes.items():
                name = f"{site}.delta.{factor}"
                graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def _add_map(self, x: str, weight: str, bias: str, output: str) -> None:
        inputs, outputs = self._weights[weight].shape
        rows = self._nodes.add("Reshape", x, self._constant(-1, inputs))
        if self._int8:
            quantised = (f"{weight}.int8", f"{weight}.scale", "")  # The zero point is 0.
            y = self._nodes.add("DynamicQuantizeMatMul", rows, *quantised, bias, domain=_MICROSOFT)
        else:
            y = self._nodes.add("Gemm", rows, weight, bias)
        if weight in self._sites:
            u, e, v = (f"{weight}.delta.{factor}" for factor in "uev")
            gated = self._nodes.add("Mul", self._nodes.add("MatMul", rows, v), e)
            y = self._nodes.add("Gemm", gated, u, y, transB=1)
        shape = self._nodes.add(
            "Concat", self._nodes.add("Shape", x, end=-1), self._constant(outputs), axis=0
        )
        self._nodes.append(helper.make_node("Reshape", [y, shape], [output]))

    def _constant(self, *sizes: int) -> str:
        name = f"sizes{sizes}"
        self._constants[name] = numpy_helper.from_array(np.array(sizes, dtype=np.int64), name)
        return name


def _read_sites_directly(graph: GraphProto, sites: Collection[str]) -> None:
    """Skip a matrix's two transpositions, which the exporter leaves where a map is used twice."""
    transposed = {}
    for node in graph.node:
        if node.op_type == "Transpose":
            transposed[node.output[0]] = node.input[0]
        elif node.op_type == "MatMul":
            original = transposed.get(transposed.get(node.input[1], ""))
            if original in sites:
                node.input[1] = original


def _join_heads(graph: GraphProto) -> None:
    """Have each Attention split its heads itself, which saves four transpositions."""
    writers = {name: node for node in graph.node for name in node.output}
    readers = _find_readers(graph)
    shapes = {entry.name: entry.type.tensor_type.shape.dim for entry in graph.value_info}

    def before_split(name: str) -> str | None:
        """Return the [batch, tokens, width] that was split into these heads."""
        swap = writers.get(name)
        split = writers.get(swap.input[0]) if swap is not None and _swaps_heads(swap) else None
        if split is None or split.op_type != "Reshape" or len(shapes.get(split.input[0], ())) != 3:
            return None
        return str(split.input[0])

    for node in graph.node:
        if node.op_type != "Attention":
            continue
        sources = [before_split(name) for name in node.input[:3]]
        swap = _only_reader(readers, node.output[0], "Transpose")
        if not all(sources) or swap is None or not _swaps_heads(swap):
            continue
        join = _only_reader(readers, swap.output[0], "Reshape")
        if join is None or len(shapes.get(join.output[0], ())) != 3:
            continue
        for name, source in (("q_num_heads", node.input[0]), ("kv_num_heads", node.input[1])):
            node.attribute.append(helper.make_attribute(name, shapes[source][1].dim_value))
        node.input[:3] = list(filter(None, sources))
        node.output[0], join.output[0] = join.output[0], f"{join.output[0]}.unused"


def _swaps_heads(node: NodeProto) -> bool:
    return node.op_type == "Transpose" and list(node.attribute[0].ints) == _HEADS_FIRST


def _is_linear_map(node: NodeProto, weights: Mapping[str, Array]) -> bool:
    return node.op_type == "MatMul" and node.input[1] in weights


def _drop_unused_nodes(graph: GraphProto) -> None:
    needed = {entry.name for entry in graph.output}
    used = []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            used.append(node)
    _keep(graph.node, used[::-1])


def _find_readers(graph: GraphProto) -> dict[str, list[NodeProto]]:
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    return dict(readers)


def _only_reader(
    readers: Mapping[str, list[NodeProto]], name: str, operator: str
) -> NodeProto | None:
    """Return the one node that reads a value, if it is of this operator."""
    nodes = readers.get(name, [])
    return nodes[0] if len(nodes) == 1 and nodes[0].op_type == operator else None


def _keep(field: Any, entries: list[Any]) -> None:
    """Make `entries` the contents of a repeated field, of which they may be part."""
    copies = [type(entry).FromString(entry.SerializeToString()) for entry in entries]
    del field[:]
    field.extend(copies)


def _take_matrices(graph: GraphProto) -> dict[str, Array]:
    """Remove the graph's constant matrices of floats, and return them by name."""
    matrices = {}
    others = []
    for entry in graph.initializer:
        if len(entry.dims) == 2 and entry.data_type == TensorProto.FLOAT:
            matrices[entry.name] = numpy_helper.to_array(entry)
        else:
            others.append(entry)
    _keep(graph.initializer, others)
    return matrices


def _save_weights(weights: dict[str, Array], path: Path) -> dict[str, TensorProto]:
    """Write a safetensors file, and return for each array the initializer that points into it."""
    save_file(weights, path)
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
    initializers = {}
    for name, array in weights.items():
        initializer = TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        offset = data_start + header[name]["data_offsets"][0]
        for key, value in {"location": path.name, "offset": offset, "length": array.nbytes}.items():
            initializer.external_data.add(key=key, value=str(value))
        initializers[name] = initializer
    return initializers
