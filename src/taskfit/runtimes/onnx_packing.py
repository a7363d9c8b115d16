"""Rewriting an encoder's graph so that it spends next to nothing on padding.

Only attention and pooling need a batch's shape. The linear maps, and the operators between them
that treat each token alone, run on the real tokens of all texts as one row: [1, real, width]. So
texts of any lengths can share a batch, and with it one reading of the weights.
"""

import onnx_ir as ir

from taskfit.runtimes.needs import MASK
from taskfit.runtimes.onnx_editing import Nodes, by_name, whole_numbers

_TOKEN_BY_TOKEN = frozenset(
    {"MatMul", "LayerNormalization", "Add", "Mul", "Gelu", "Relu", "Sigmoid", "Tanh"}
)
"""With constants as their other inputs, these give each token a result of its own."""


def pack_tokens(graph: ir.Graph) -> None:
    """Keep the graph's outputs as they are, but for the values at padding.

    Each value is also made in its padded form, which the caller should drop where it is unused.
    """
    mask = by_name(graph.inputs)[MASK]
    packed: dict[ir.Value | None, ir.Value] = {}

    def holds_tokens(value: ir.Value | None) -> bool:
        """Return whether a value is [batch, tokens, width]."""
        shape = _read_shape(value) or ()
        return len(shape) == 3 and shape[:2] == _read_shape(mask) and isinstance(shape[2], int)

    def should_pack(node: ir.Node) -> bool:
        if node.op_type not in _TOKEN_BY_TOKEN or not holds_tokens(node.outputs[0]):
            return False
        if node.op_type == "MatMul":
            return holds_tokens(node.inputs[0]) and _is_fixed(node.inputs[1])
        # An input that is not packed yet may be the mask, whose zeros must reach the padding.
        return all(value in packed or _is_fixed(value) for value in node.inputs)

    opening = Nodes()
    is_real = opening.add("Reshape", mask, whole_numbers([-1]))
    real_positions = opening.add("NonZero", is_real)  # [1, real]
    numbers = opening.add("Sub", opening.add("CumSum", is_real, whole_numbers(0)), whole_numbers(1))
    # [batch, tokens]. Padding repeats the real token before it.
    packed_positions = opening.add("Reshape", numbers, opening.add("Shape", mask))
    graph.insert_before(graph[0], opening)

    for node in filter(should_pack, list(graph)):
        nodes = Nodes()
        for value in filter(holds_tokens, node.inputs):
            if value not in packed:
                packed[value] = nodes.add("Gather", _flatten(nodes, value, value), real_positions)
        inputs = [packed.get(value, value) for value in node.inputs]
        result = nodes.add(node.op_type, *inputs)
        nodes[-1].attributes.update(node.attributes)
        padded = nodes.add("Gather", _flatten(nodes, result, node.outputs[0]), packed_positions)
        nodes.replace(node, padded)
        packed[padded] = result


def _flatten(nodes: Nodes, value: ir.Value | None, like: ir.Value | None) -> ir.Value:
    *_, width = _read_shape(like) or ()
    assert isinstance(width, int)
    return nodes.add("Reshape", value, whole_numbers([-1, width]))


def _is_fixed(value: ir.Value | None) -> bool:
    shape = _read_shape(value)
    return shape is not None and all(isinstance(size, int) for size in shape)


def _read_shape(value: ir.Value | None) -> tuple[int | ir.SymbolicDim, ...] | None:
    return None if value is None or value.shape is None else value.shape.dims
