"""A ModernBERT as one ONNX graph, over trees or over plain rows.

For trees an adapter is folded in. For rows, any low-rank adapter is given as inputs.
The graph is written node by node, because tracing 22 layers takes minutes. So it is checked against
torch before it is used.
"""

import math
from dataclasses import replace
from typing import Any, final

import numpy as np
import onnx_ir as ir
import torch
from scipy.linalg import hadamard

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.arrays import AdapterArrays
from taskfit.adapters.spec import AdapterSpec
from taskfit.arrays import Array, to_array
from taskfit.backbones.branches import Branch
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.trees import Tree, pack
from taskfit.runtimes.needs import IDS, STATES, Placement
from taskfit.runtimes.onnx_cache import NoOnnxFormError
from taskfit.runtimes.onnx_editing import Nodes, by_name, whole_numbers
from taskfit.runtimes.onnx_parts import (
    BLANKS,
    OUTLINE,
    POSITIONS,
    SHIFT,
    BuildRequest,
    Part,
    quantise,
)
from taskfit.runtimes.onnx_tracing import random_adapter, write_outline
from taskfit.runtimes.onnx_trees import DENSE, GRAPH_FILE, HOMES, LEVELS, REACH_FILE, TreeSession
from taskfit.runtimes.select import open_in_torch

_MICROSOFT = "com.microsoft"
_MIXED_CHANNELS = 64
_ZERO = np.array(128, np.uint8)
_STEP = np.array(1 / 127, np.float32)
_LEAST_SCALE = np.array(1e-12, np.float32)
_PATHS = ("attn.Wqkv", "attn.Wo", "mlp.Wi", "mlp.Wo")
_TOLERANCES = {False: 1e-3, True: 0.3}
"""The error's length as a share of the state's, in fp32 and in 8 bits."""
_PROBE = "Ann wrote on 4 March that the lamp was late, and that she wants her money back. "


@torch.inference_mode()
def write_parts(request: BuildRequest, placement: Placement, adapter: AdapterArrays | None) -> None:
    """Write the outline, or the graph. Nothing is traced, so other threads may go on."""
    encoder = open_in_torch(replace(placement, device="cpu"))
    for part, folder in request.parts:
        folder.mkdir()
        if part == OUTLINE:
            write_outline(encoder, folder)
            continue
        in_torch = None if adapter is None else Adapter.from_arrays(adapter, encoder.device)
        model = _build_graph(encoder, in_torch, part)
        ir.save(model, folder / GRAPH_FILE, external_data="weights")
        (folder / REACH_FILE).write_text(str(encoder.model.config.sliding_window))
        _check(TreeSession(folder), encoder, in_torch, part)


def _check(session: TreeSession, encoder: Encoder, adapter: Adapter | None, part: Part) -> None:
    (text,) = encoder.token_ids([_PROBE * 4], encoder.longest // 2)
    if part.kind == "rows":
        adapter = random_adapter(encoder, AdapterSpec(layers=part.layers), noise=0.003)
        ids, mask = encoder.pad([text])
        shift = 0.1 * torch.randn(*ids.shape, encoder.width, generator=torch.Generator())
        trunk = encoder.run_trunk(ids, mask, part.layers) + shift[:, :, None]
        true = to_array(encoder.run_top(ids, mask, trunk, top=part.layers, adapter=adapter))
        given = session.read_rows(
            ids.numpy(), mask.numpy(), shift.numpy(), adapter.to_arrays().tensors
        )
    else:
        blank = encoder.tokenizer.mask_token_id
        trees = [Tree(text, [Branch(text[1:3], [[blank], [text[1], blank]])])]
        dense = torch.eye(encoder.width)
        true = to_array(encoder.read_blanks(pack(trees, 0, blank), dense, adapter))
        given = session.read_blanks(trees, blank, to_array(dense))
    if not np.linalg.norm(given - true) <= _TOLERANCES[part.int8] * np.linalg.norm(true):
        raise NoOnnxFormError(
            f"{encoder.identity.name} gives other answers in ONNX Runtime. Use the runtime torch."
        )


def _build_graph(encoder: Encoder, adapter: Adapter | None, part: Part) -> ir.Model:
    """Return the graph of `read_blanks`, or of `read_rows`.

    The linear maps take all tokens as one list, with no padding. Only attention gathers them into
    rows, as `TreeSession` says.
    """
    model = encoder.model
    config = model.config
    kinds = list(dict.fromkeys(config.layer_types))
    has_blanks = part.kind == "trees"
    graph = ir.Graph([], [], nodes=[], name=part.kind)
    graph.opset_imports.update({"": 23, _MICROSOFT: 1})
    writer = _Writer(graph, encoder, adapter, part)
    take, whole = writer.take, ir.DataType.INT64
    ids, homes = (take(name, "tokens", dtype=whole) for name in (IDS, HOMES))
    positions = take(POSITIONS, 1, "tokens", dtype=whole)
    add, heads = writer.nodes.add, config.num_attention_heads
    flat, one_row = whole_numbers([-1, encoder.width]), whole_numbers([1, -1, encoder.width])
    turns = {}
    for kind in kinds:
        rates = to_array(getattr(model.rotary_emb, f"{kind}_inv_freq"))
        at = add("Cast", add("Unsqueeze", positions, whole_numbers([2])), to=ir.DataType.FLOAT)
        angles = add("Mul", at, rates)
        turns[kind] = add("Cos", angles), add("Sin", angles)

    words = writer.constant(model.embeddings.tok_embeddings.weight.numpy())
    x = writer.norm(add("Gather", words, ids), model.embeddings.norm)
    for layer, kind in zip(model.layers, config.layer_types, strict=True):
        if not has_blanks and layer is model.layers[-part.layers]:
            x = add("Add", x, take(SHIFT, "tokens", encoder.width))
        read, merge, widen, narrow = map(layer.get_submodule, _PATHS)
        *turned, value = writer.map(x, read, layer.attn_norm, parts=3)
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
        if has_blanks and layer is model.layers[-1]:
            blanks = take(BLANKS, "blanks", dtype=whole)
            x, y = add("Gather", x, blanks), add("Gather", y, blanks)
        x = add("Add", x, *writer.map(y, merge))
        inner, gate = writer.map(x, widen, layer.mlp_norm, parts=2)
        x = add("Add", x, *writer.map(add("Mul", add("Gelu", inner), gate), narrow))
    states = writer.norm(x, model.final_norm)
    if has_blanks:
        hidden = add("Gemm", states, take(DENSE, encoder.width, encoder.width), transB=1)
        states = add("LayerNormalization", add("Gelu", hidden), np.ones(encoder.width, np.float32))
    states.name, states.dtype = STATES, ir.DataType.FLOAT
    graph.extend(writer.nodes)
    graph.outputs.append(states)
    return ir.Model(graph, ir_version=10)


@final
class _Writer:
    """Adds norms and linear maps of values [tokens, channels] to a graph."""

    def __init__(
        self, graph: ir.Graph, encoder: Encoder, folded: Adapter | None, part: Part
    ) -> None:
        self.nodes = Nodes()
        self._graph = graph
        self._sites = {linear: site for site, linear in encoder.linears(encoder.depth).items()}
        self._adapted = encoder.sites(part.layers)
        self._folded = folded
        self._epsilon = encoder.model.config.norm_eps
        self._int8 = part.int8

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

    def norm(self, x: ir.Value, norm: Any) -> ir.Value:
        scale = self.constant(to_array(norm.weight))
        return self.nodes.add("LayerNormalization", x, scale, epsilon=self._epsilon)

    def map(self, x: ir.Value, linear: Any, norm: Any = None, parts: int = 1) -> list[ir.Value]:
        """Return the linear map of the normalised x, cut into equal parts."""
        add, site = self.nodes.add, self._sites[linear]
        if hasattr(norm, "weight"):  # The first layer's is the identity.
            x = self.norm(x, norm)
        # One at a time, since fresh memory for them all takes longer than folding does.
        folded = None if self._folded is None else self._folded.folded(site, linear.weight)
        results = self._multiply(
            x, np.asarray(linear.weight if folded is None else folded).T, parts
        )
        if site not in self._adapted:
            return results
        u, v = (self.take(f"{site}.delta.{factor}", None, None) for factor in "uv")
        inner = add("Mul", add("MatMul", x, v), self.take(f"{site}.delta.e", None))
        size = linear.out_features // parts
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
