"""A ModernBERT as one ONNX graph, over trees or over plain rows.

For trees an adapter is folded in. For rows, any low-rank adapter is given as inputs.
The graph is written node by node, without torch, because tracing 22 layers takes minutes.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, final

import numpy as np
import onnx_ir as ir
from scipy.linalg import hadamard

from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array
from taskfit.backbones.families import FAMILIES
from taskfit.runtimes.needs import IDS, STATES
from taskfit.runtimes.onnx_editing import Nodes, by_name, whole_numbers
from taskfit.runtimes.onnx_parts import BLANKS, POSITIONS, SHIFT, Part, fold_weight, quantise
from taskfit.runtimes.onnx_trees import DENSE, GRAPH_FILE, HOMES, LEVELS, REACH_FILE

_MICROSOFT = "com.microsoft"
_MIXED_CHANNELS = 64
_ZERO = np.array(128, np.uint8)
_STEP = np.array(1 / 127, np.float32)
_LEAST_SCALE = np.array(1e-12, np.float32)


@dataclass(frozen=True, kw_only=True)
class ModernBert:
    """What a graph is written from.

    Attributes:
        weight: From a name in the model's state to its values.
        kinds: Each layer's kind of attention, from the bottom.
        rates: By kind, the angle by which a position turns each pair of a head's channels.
        reach: How many tokens to each side a sliding window sees.
    """

    weight: Callable[[str], Array]
    width: int
    heads: int
    epsilon: float
    kinds: Sequence[str]
    rates: Mapping[str, Array]
    reach: int


def write_graph(model: ModernBert, adapter: AdapterArrays | None, part: Part, folder: Path) -> None:
    """Write the files that a `TreeSession` opens."""
    ir.save(_build_graph(model, adapter, part), folder / GRAPH_FILE, external_data="weights")
    (folder / REACH_FILE).write_text(str(model.reach))


def _build_graph(model: ModernBert, adapter: AdapterArrays | None, part: Part) -> ir.Model:
    """Return the graph of `read_blanks`, or of `read_rows`.

    The linear maps take all tokens as one list, with no padding. Only attention gathers them into
    rows, as `TreeSession` says.
    """
    has_blanks = part.kind == "trees"
    graph = ir.Graph([], [], nodes=[], name=part.kind)
    graph.opset_imports.update({"": 23, _MICROSOFT: 1})
    writer = _Writer(graph, model, adapter, part.int8)
    take, whole = writer.take, ir.DataType.INT64
    ids, homes = (take(name, "tokens", dtype=whole) for name in (IDS, HOMES))
    positions = take(POSITIONS, 1, "tokens", dtype=whole)
    add, heads = writer.nodes.add, model.heads
    flat, one_row = whole_numbers([-1, model.width]), whole_numbers([1, -1, model.width])
    turns = {}
    for kind, rates in model.rates.items():
        at = add("Cast", add("Unsqueeze", positions, whole_numbers([2])), to=ir.DataType.FLOAT)
        angles = add("Mul", at, rates)
        turns[kind] = add("Cos", angles), add("Sin", angles)

    words = writer.constant(model.weight("embeddings.tok_embeddings.weight"))
    x = writer.norm(add("Gather", words, ids), "embeddings.norm")
    for layer, kind in enumerate(model.kinds):
        above = len(model.kinds) - 1 - layer
        if above == part.layers - 1:
            x = add("Add", x, take(SHIFT, "tokens", model.width))
        linear = partial(writer.map, layer=layer, takes_adapter=above < part.layers)
        # The first layer reads the embeddings, which are normalised already.
        normed = writer.norm(x, f"layers.{layer}.attn_norm") if layer else x
        *turned, value = linear(normed, "query_key_value", parts=3)
        turned = [add("Reshape", y, one_row) for y in turned]
        turned = [add("RotaryEmbedding", y, *turns[kind], num_heads=heads) for y in turned]
        query, key = (add("Reshape", y, flat) for y in turned)
        attended = []
        for level in LEVELS if has_blanks else LEVELS[:1]:
            queries = take(f"{level}.queries", None, None, dtype=whole)
            keys = take(f"{level}.keys", None, None, dtype=whole)
            mask = take(f"{level}.{kind}", None, 1, None, None, dtype=ir.DataType.BOOL)
            rows = (add("Gather", *pair) for pair in ((query, queries), (key, keys), (value, keys)))
            y = add("Attention", *rows, mask, q_num_heads=heads, kv_num_heads=heads)
            attended.append(add("Reshape", y, flat))
        y = add("Gather", add("Concat", *attended, axis=0), homes)
        if has_blanks and not above:
            blanks = take(BLANKS, "blanks", dtype=whole)
            x, y = add("Gather", x, blanks), add("Gather", y, blanks)
        x = add("Add", x, *linear(y, "attention_out"))
        inner, gate = linear(writer.norm(x, f"layers.{layer}.mlp_norm"), "ffn_in", parts=2)
        x = add("Add", x, *linear(add("Mul", add("Gelu", inner), gate), "ffn_out"))
    states = writer.norm(x, "final_norm")
    if has_blanks:
        hidden = add("Gemm", states, take(DENSE, model.width, model.width), transB=1)
        states = add("LayerNormalization", add("Gelu", hidden), np.ones(model.width, np.float32))
    states.name, states.dtype = STATES, ir.DataType.FLOAT
    graph.extend(writer.nodes)
    graph.outputs.append(states)
    return ir.Model(graph, ir_version=10)


@final
class _Writer:
    """Adds norms and linear maps of values [tokens, channels] to a graph."""

    def __init__(
        self, graph: ir.Graph, model: ModernBert, folded: AdapterArrays | None, int8: bool
    ) -> None:
        self.nodes = Nodes()
        self._graph = graph
        self._model = model
        self._folded = {} if folded is None else folded.tensors
        self._int8 = int8

    def take(self, name: str, *shape: Any, dtype: ir.DataType = ir.DataType.FLOAT) -> ir.Value:
        """Return the graph's input of this name, adding it the first time."""
        if name not in by_name(self._graph.inputs):
            self._graph.inputs.append(ir.val(name, dtype, list(shape)))
        return by_name(self._graph.inputs)[name]

    def constant(self, array: Array) -> ir.Value:
        name = f"weight{len(self._graph.initializers)}"
        value = ir.val(name, const_value=ir.tensor(np.ascontiguousarray(array)))
        self._graph.register_initializer(value)
        return value

    def norm(self, x: ir.Value, name: str) -> ir.Value:
        scale = self.constant(self._model.weight(f"{name}.weight"))
        return self.nodes.add("LayerNormalization", x, scale, epsilon=self._model.epsilon)

    def map(
        self, x: ir.Value, role: str, *, layer: int, takes_adapter: bool, parts: int = 1
    ) -> list[ir.Value]:
        """Return a layer's linear map of x, cut into equal parts."""
        add, site = self.nodes.add, f"{layer}.{role}"
        weight = self._model.weight(f"layers.{layer}.{FAMILIES['modernbert'].roles[role]}.weight").T
        if f"{site}.delta.e" in self._folded:
            weight = fold_weight(weight, self._folded, site)
        results = self._multiply(x, weight, parts)
        if not takes_adapter:
            return results
        u, v = (self.take(f"{site}.delta.{factor}", None, None) for factor in "uv")
        inner = add("Mul", add("MatMul", x, v), self.take(f"{site}.delta.e", None))
        size = weight.shape[1] // parts
        for at, y in enumerate(results):
            own = add("Slice", u, whole_numbers([at * size]), whole_numbers([(at + 1) * size]))
            results[at] = add("Gemm", inner, own, y, transB=1)
        return results

    def _multiply(self, x: ir.Value, weight: Array, parts: int) -> list[ir.Value]:
        add = self.nodes.add
        if not self._int8:
            return [add("MatMul", x, self.constant(part)) for part in np.hsplit(weight, parts)]
        # A few channels are hundreds of times larger than the rest, and would take all the range.
        # A rotation spreads them out, and the weights undo it (QuaRot, Ashkboos et al. 2024).
        inputs = len(weight)
        size = math.gcd(inputs, _MIXED_CHANNELS)
        rotation = (hadamard(size) / size**0.5).astype(np.float32)
        weight = (rotation @ weight.reshape(-1, size, weight.shape[1])).reshape(weight.shape)
        x = add("MatMul", add("Reshape", x, whole_numbers([-1, size])), rotation)
        x = add("Reshape", x, whole_numbers([-1, inputs]))
        # Each token has its own scale, so no text's answer depends on its batch.
        scale = add("Max", add("ReduceMax", add("Abs", x), whole_numbers([1])), _LEAST_SCALE)
        integers = add("QuantizeLinear", add("Div", x, scale), _STEP, _ZERO)
        results = []
        for part in np.hsplit(weight, parts):
            matrix, factors = map(self.constant, quantise("", part).values())
            operands = (integers, matrix, _STEP, factors, _ZERO)
            product = add("MatMulIntegerToFloat", *operands, domain=_MICROSOFT)
            results.append(add("Mul", product, scale))
        return results
