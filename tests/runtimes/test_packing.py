"""The graphs of an encoder skip the padding."""

from dataclasses import replace

import onnx
import pytest
import tiny
from onnxruntime import InferenceSession

from taskfit.backbones.batching import pad_rows
from taskfit.runtimes import onnx_cache
from taskfit.runtimes.needs import IDS, MASK, Placement
from taskfit.runtimes.onnx_parts import Part, graph_file


def test_linear_maps_read_only_the_real_tokens_of_a_padded_batch(encoder):
    folder = onnx_cache.fetch(Placement(encoder.identity), Part(kind="trunk", layers=3))
    model = onnx.load(folder / graph_file())
    products = [node.output[0] for node in model.graph.node if node.op_type == "Gemm"]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, products))
    ids, mask = pad_rows([[2, 5, 6, 7, 8, 3], [2, 3], [2, 9, 3]], pad_id=0)
    outputs = InferenceSession(model.SerializeToString()).run(products, {IDS: ids, MASK: mask})
    assert {len(output) for output in outputs} == {6 + 2 + 3}


@pytest.mark.parametrize(("runtime", "keys"), [("torch", 1), ("auto", 2), ("onnx", 2)])
def test_a_server_mixes_tasks_in_a_batch_only_in_torch(backbone, runtime, keys):
    tasks = [tiny.adapted_task(backbone, seed=seed) for seed in (0, 1)]
    assert (
        len({replace(task.head, runtime=runtime, device="cpu").pairs_key() for task in tasks})
        == keys
    )
