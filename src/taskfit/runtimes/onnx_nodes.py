"""Gathering the nodes of a rewritten graph."""

from typing import Any, final

from onnx import NodeProto, helper


@final
class NodeList(list[NodeProto]):
    """Nodes in the order in which they run. The outputs of new ones are named after `prefix`."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Append a new node, and return the name of its output."""
        output = f"{self._prefix}.{len(self)}"
        self.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
