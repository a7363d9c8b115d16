"""Rewriting an encoder's graph so that it spends next to nothing on padding.

Only attention and pooling need a batch's shape. The linear maps, and the operators between them
that treat each token alone, run on the real tokens of all texts as one row: [1, real, width]. So
texts of any lengths can share a batch, and with it one reading of the weights.
"""

from collections.abc import Sequence
from typing import final

import numpy as np
from onnx import GraphProto, NodeProto, helper, numpy_helper

from taskfit.runtimes.needs import MASK
from taskfit.runtimes.onnx_nodes import NodeList

_TOKEN_BY_TOKEN = frozenset(
    {"MatMul", "LayerNormalization", "Add", "Mul", "Gelu", "Relu", "Sigmoid", "Tanh"}
)
"""With constants as their other inputs, these give each token a result of its own."""

Shape = tuple[int | str, ...]
"""An axis that may have any size is a name."""


def pack_tokens(graph: GraphProto) -> list[NodeProto]:
    """Return nodes that give the graph's outputs, but for the values at padding.

    Each value is also made in its padded form, which the caller should drop where it is unused.
    """
    packer = _Packer(_read_shapes(graph))
    for node in graph.node:
        packer.rewrite(node)
    return packer.nodes


@final
class _Packer:
    """Gathers a graph's new nodes, in order."""

    def __init__(self, shapes: dict[str, Shape]) -> None:
        self.nodes = NodeList("packing")
        self._shapes = shapes
        self._packed: dict[str, str] = {}
        is_real = self.nodes.add("Reshape", MASK, self._add_constant([-1]))
        self._real_positions = self.nodes.add("NonZero", is_real)  # [1, real]
        counts = self.nodes.add("CumSum", is_real, self._add_constant(0))
        numbers = self.nodes.add("Sub", counts, self._add_constant(1))
        # [batch, tokens]. Padding repeats the real token before it.
        self._packed_positions = self.nodes.add("Reshape", numbers, self.nodes.add("Shape", MASK))

    def rewrite(self, node: NodeProto) -> None:
        """Add the node, on packed tokens if it can be."""
        if not self._should_pack(node):
            self.nodes.append(node)
            return
        inputs = [self._pack(name) if self._holds_tokens(name) else name for name in node.input]
        output = node.output[0]
        packed = self.nodes.add(node.op_type, *inputs)
        self.nodes[-1].attribute.extend(node.attribute)
        self._packed[output] = packed
        rows = self._flatten(packed, like=output)
        self.nodes.append(helper.make_node("Gather", [rows, self._packed_positions], [output]))

    def _should_pack(self, node: NodeProto) -> bool:
        if node.op_type not in _TOKEN_BY_TOKEN or not self._holds_tokens(node.output[0]):
            return False
        if node.op_type == "MatMul":
            return self._holds_tokens(node.input[0]) and self._is_fixed(node.input[1])
        # An input that is not packed yet may be the mask, whose zeros must reach the padding.
        return all(name in self._packed or self._is_fixed(name) for name in node.input)

    def _holds_tokens(self, name: str) -> bool:
        """Return whether a value is [batch, tokens, width]."""
        shape = self._shapes.get(name, ())
        return len(shape) == 3 and shape[:2] == self._shapes[MASK] and isinstance(shape[2], int)

    def _is_fixed(self, name: str) -> bool:
        return name in self._shapes and all(isinstance(size, int) for size in self._shapes[name])

    def _pack(self, name: str) -> str:
        if name not in self._packed:
            rows = self._flatten(name, like=name)
            self._packed[name] = self.nodes.add("Gather", rows, self._real_positions)
        return self._packed[name]

    def _flatten(self, name: str, *, like: str) -> str:
        width = int(self._shapes[like][2])
        return self.nodes.add("Reshape", name, self._add_constant([-1, width]))

    def _add_constant(self, value: int | Sequence[int]) -> str:
        return self.nodes.add("Constant", value=numpy_helper.from_array(np.array(value, np.int64)))


def _read_shapes(graph: GraphProto) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {entry.name: tuple(entry.dims) for entry in graph.initializer}
    for entry in (*graph.input, *graph.value_info, *graph.output):
        if entry.type.tensor_type.HasField("shape"):
            axes = entry.type.tensor_type.shape.dim
            shapes[entry.name] = tuple(axis.dim_value or axis.dim_param for axis in axes)
    return shapes
