"""The most that this machine's matrix products achieve, and how many of them some texts need."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from speed.rivals import BACKBONE
from speed.timing import time_call

_ROWS = (256, 1024, 4096)
_REPEATS = 15
_MAX_LENGTH = 256


@dataclass(frozen=True)
class Ceiling:
    """Operations a second, in the quickest library and the best size of a feed-forward product."""

    fp32: float
    int8: float


def measure_ceiling() -> Ceiling:
    import numpy as np
    import torch

    config = _read_config()
    width, inner = config["hidden_size"], config["intermediate_size"]
    random = np.random.default_rng(0)
    weight = random.standard_normal((width, inner), np.float32)
    exact = _open_product("MatMul", weight, "FLOAT", "FLOAT")
    quantised = _open_product("MatMulInteger", (20 * weight).astype(np.int8), "UINT8", "INT32")
    fp32 = 0.0
    int8 = 0.0
    for rows in _ROWS:
        inputs = random.random((rows, width), np.float32)
        operations = 2 * rows * weight.size
        in_torch = partial(torch.mm, torch.tensor(inputs), torch.tensor(weight))
        for product in (in_torch, partial(exact.run, None, {"x": inputs})):
            fp32 = max(fp32, operations / _best_seconds(product))
        product = partial(quantised.run, None, {"x": (255 * inputs).astype(np.uint8)})
        int8 = max(int8, operations / _best_seconds(product))
    return Ceiling(fp32, int8)


def _best_seconds(product: partial) -> float:
    return min(time_call(product) for _ in range(_REPEATS))


def _open_product(operator: str, weight: object, input_type: str, output_type: str) -> object:
    """Return an ONNX Runtime session that multiplies `x` by a constant weight."""
    import onnx
    import onnxruntime
    import torch
    from onnx import TensorProto, helper

    graph = helper.make_graph(
        [helper.make_node(operator, ["x", "weight"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", getattr(TensorProto, input_type), [None, None])],
        [helper.make_tensor_value_info("y", getattr(TensorProto, output_type), [None, None])],
        [onnx.numpy_helper.from_array(weight, "weight")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Else its idle threads would take the cores from the next product.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def count_operations(texts: Sequence[str]) -> int:
    """Return the operations in the backbone's matrix products for the texts, without padding."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(_find_file("tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_LENGTH)
    config = _read_config()
    width = config["hidden_size"]
    weights = 4 * width**2 + 2 * width * config["intermediate_size"]
    operations = 0
    for encoding in tokenizer.encode_batch_fast(list(texts)):
        tokens = len(encoding)
        operations += 2 * tokens * (weights + 2 * tokens * width)
    return config["num_hidden_layers"] * operations


def _read_config() -> dict[str, int]:
    return json.loads(_find_file("config.json").read_text(encoding="utf-8"))


def _find_file(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(BACKBONE, name))
