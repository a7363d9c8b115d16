"""Adding nodes to an ONNX graph. `onnx_ir` tracks their uses and their names."""

from typing import Any, final

import numpy as np
import onnx_ir as ir

from taskfit.arrays import Array


@final
class Nodes(list[ir.Node]):
    """New nodes, in the order in which they run."""

    def add(
        self, operator: str, *inputs: ir.Value | Array | None, domain: str = "", **attributes: Any
    ) -> ir.Value:
        """Append a node, and return its output. An array becomes a constant."""
        values = [
            self.add("Constant", value=ir.tensor(value)) if isinstance(value, np.ndarray) else value
            for value in inputs
        ]
        self.append(ir.node(operator, values, attributes, domain=domain))
        return self[-1].outputs[0]

    def replace(self, node: ir.Node, output: ir.Value) -> None:
        """Put these nodes in the place of `node`. `output` takes over the name of its result."""
        assert node.graph is not None
        ir.convenience.replace_nodes_and_values(
            node.graph, node, [node], self, node.outputs, [output]
        )


def whole_numbers(values: int | list[int]) -> Array:
    """Return sizes or axes in the type that operators take them in."""
    return np.array(values, np.int64)


def by_name(values: Any) -> dict[str, ir.Value]:
    """Return a graph's inputs or outputs by their names."""
    return {value.name: value for value in values}
