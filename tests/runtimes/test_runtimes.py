import pickle
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import compress

import numpy as np
import pytest
import tiny
import torch

from taskfit import Classifier, Extractor, TaskfitError, load
from taskfit.adapters.adapter import Adapter
from taskfit.backbones.hooks import WiredModel
from taskfit.model.task import predict_pairs, predict_together
from taskfit.runtimes import base as runtime
from taskfit.runtimes import onnx as onnx_runtime
from taskfit.runtimes import onnx_cache
from taskfit.runtimes import torch as torch_runtime

NAMES = ("torch", "onnx", "torch", "onnx")
TEXTS = [*tiny.sentences(60, seed=5)[0], "", "cat " * 100]


def plain(task, texts):
    """One text at a time, with the adapter beside the weights."""
    task = task.head
    adapter = task.adapter and Adapter.from_arrays(task.adapter, task.encoder.device)
    vectors = [task.encoder.embed(task.tokenizer([t]).tokens, adapter) * bool(t) for t in texts]
    logits = np.stack([task.window_logits(windows.cpu().numpy()).mean(0) for windows in vectors])
    return task.output.decision_rule.probabilities(logits)


@pytest.mark.parametrize("family", tiny.CONFIGS)
def test_folding_changes_no_result_and_no_shared_weight(tmp_path, family, monkeypatch):
    monkeypatch.setattr("taskfit.runtimes.torch._FOLD_FROM", 0)
    task = tiny.adapted_task(tiny.build_backbone(tmp_path, family))
    expected = plain(task, TEXTS[-8:])
    encoder = task.head.encoder
    adapter = Adapter.from_arrays(task.head.adapter, encoder.device)
    assert encoder.fold(adapter).keys() == encoder.linears(3).keys()
    np.testing.assert_allclose(task.head.probabilities(TEXTS[-8:]), expected, atol=1e-4, rtol=0)
    assert np.array_equal(plain(task, TEXTS[-8:]), expected)


def test_tasks_share_the_trunk_and_a_repeated_text_is_read_once(backbone, monkeypatch):
    shapes = [("low_rank", 3), ("bottleneck", 1), ("bias", 2)]
    tasks = [tiny.adapted_task(backbone, *shape, seed) for seed, shape in enumerate(shapes)]
    tasks.append(Classifier(backbone=backbone, control="frozen").fit(*tiny.sentences(2)).task_)
    expected = [task.head.output.decision_rule.decide(plain(task, TEXTS)) * 2 for task in tasks]
    read, trunk = [], WiredModel.run_trunk
    monkeypatch.setattr(WiredModel, "run_trunk", lambda *a: read.append(len(a[1])) or trunk(*a))
    monkeypatch.setattr(runtime, "_HELD_VALUES", 2000)
    shares = []
    found = predict_together(tasks, [TEXTS] * 4, shares.append)
    assert sum(read) == len(TEXTS)  # The empty text has no window, and the long one has two.
    assert shares == sorted(shares)
    assert shares[-1] == 1
    for task, own, wanted in zip(tasks, found, expected, strict=True):
        if task.head.spec.skips_empty:
            assert {p.value for (p,), text in zip(own, TEXTS, strict=True) if not text} == {None}
            own, wanted = (list(compress(rows, TEXTS)) for rows in (own, wanted))
        assert [p.value for (p,) in own] == [p.value for p in wanted]
        assert [p.confidence for (p,) in own] == pytest.approx(
            [p.confidence for p in wanted], abs=1e-4
        )


def test_threads_use_different_tasks_and_runtimes_at_once(backbone):
    tasks = [
        tiny.with_head(tiny.adapted_task(backbone, seed=n), runtime=name)
        for n, name in enumerate(NAMES)
    ]
    expected = [plain(task, TEXTS) for task in tasks]
    assert not np.allclose(*expected[:2], atol=0.01)
    tiny.with_head(tiny.adapted_task(backbone), runtime="onnx").head.probabilities(
        ["cat"]
    )  # Traces it.
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda task: task.head.probabilities(TEXTS), tasks * 3))
    np.testing.assert_allclose(found, expected * 3, atol=1e-4, rtol=0)
    rows = predict_pairs([(task, text) for text in TEXTS[:3] for task in tasks])
    confidences = np.reshape([p.confidence for (p,) in rows], (3, -1)).T
    np.testing.assert_allclose(confidences, np.max(expected, axis=2)[:, :3], atol=1e-4, rtol=0)


def test_onnx_runs_an_adapter_that_cannot_fold_while_another_thread_uses_torch(tmp_path):
    """Both layers are on top, so there is no trunk. The graph is new, so it is traced."""
    backbone = tiny.build_backbone(tmp_path, "mpnet", num_hidden_layers=2)
    task = tiny.adapted_task(backbone, "bottleneck", layers=2)
    expected = plain(task, TEXTS)
    with ThreadPoolExecutor(1) as thread:
        in_onnx = thread.submit(tiny.with_head(task, runtime="onnx").head.probabilities, TEXTS)
        while wait([in_onnx], timeout=2).not_done:
            assert np.array_equal(plain(task, TEXTS[:1]), expected[:1])
    np.testing.assert_allclose(in_onnx.result(), expected, atol=1e-4, rtol=0)


def test_the_runtime_is_chosen_at_load_time_and_is_not_saved(task, tmp_path):
    exact, quick = load(task), load(task, runtime="onnx-int8")
    gap = np.abs(quick.predict_proba(TEXTS) - exact.predict_proba(TEXTS))
    assert 1e-4 < gap.mean() < 0.03
    assert (pickle.loads(pickle.dumps(quick)).predict(TEXTS) == quick.predict(TEXTS)).all()
    quick.save(tmp_path)
    assert (tmp_path / "task.json").read_bytes() == (task / "task.json").read_bytes()
    quick.set_params(runtime="torch")
    assert (quick.predict_proba(TEXTS) == exact.predict_proba(TEXTS)).all()


def test_the_frozen_control_runs_in_onnx(backbone):
    model = Classifier(backbone=backbone, control="frozen", runtime="onnx").fit(*tiny.sentences(2))
    np.testing.assert_allclose(model.predict_proba(TEXTS), plain(model.task_, TEXTS), atol=1e-4)


@pytest.mark.parametrize(("name", "tolerance"), [("onnx", 1e-4), ("onnx-int8", 0.03)])
def test_onnx_takes_any_low_rank_adapter_as_inputs_or_folded(
    backbone, monkeypatch, name, tolerance
):
    tasks = [tiny.adapted_task(backbone, layers=layers, rank=layers + 1) for layers in (3, 1, 2)]
    expected = [plain(task, TEXTS) for task in tasks]
    tasks = [tiny.with_head(task, runtime=name) for task in tasks]
    heads = [task.head for task in tasks]
    tasks[0].predict(["cat"])
    monkeypatch.setattr(onnx_cache, "build_in_subprocess", lambda _: pytest.fail("a new export"))
    for fold_from in (10**9, 0):
        monkeypatch.setattr(onnx_runtime, "_FOLD_FROM", fold_from)
        for scored, wanted in zip(heads[0].score_together(heads, TEXTS), expected, strict=True):
            gaps = np.abs(scored.probabilities - wanted)
            assert (gaps.max() if name == "onnx" else gaps.mean()) < tolerance


def test_small_calls_add_up_to_a_fold_unless_another_task_comes_between(backbone, monkeypatch):
    first, second = (
        tiny.with_head(tiny.adapted_task(backbone, seed=n), runtime="onnx") for n in (0, 1)
    )
    folded = []
    fold = onnx_runtime.OnnxRuntime._fold

    def spy(runtime, part, adapter):
        folded.append(adapter)
        return fold(runtime, part, adapter)

    monkeypatch.setattr(onnx_runtime.OnnxRuntime, "_fold", spy)
    monkeypatch.setattr(onnx_runtime, "_FOLD_FROM", 8)
    for task in [first, second] * 3:
        task.predict(["cat"])
    assert folded == []
    for _ in range(6):
        first.predict(["cat"])
    assert folded == [first.head.adapter]


def test_mistakes(task, t5, tmp_path, cli, examples):
    with pytest.raises(TaskfitError, match="Use one of 'auto', 'torch', 'onnx', 'onnx-int8'"):
        Classifier(["a", "b"], runtime="tensorrt").fit()
    Extractor({"fruit": "the fruit"}, backbone=t5).fit().save(tmp_path / "fields")
    with pytest.raises(TaskfitError, match="torch only"):
        load(tmp_path / "fields", runtime="onnx")
    assert "torch only" in cli("predict", tmp_path / "fields", examples, "--runtime", "onnx").err


def test_the_flag_reaches_the_prediction(cli, task, examples):
    rows = [cli("predict", task, examples, "--runtime", r).rows for r in ("torch", "onnx-int8")]
    assert [row[:2] for row in rows[0]] == [row[:2] for row in rows[1]]
    assert rows[0] != rows[1]


@pytest.mark.parametrize("texts", [TEXTS[:3], TEXTS], ids=["beside", "folded"])
def test_a_gpus_half_precision_gives_nearly_the_same_answers(task, monkeypatch, texts):
    model = load(task, runtime="torch", device="cpu")
    exact = model.predict_proba(texts)
    monkeypatch.setattr(torch_runtime, "_FOLD_FROM", 100)
    monkeypatch.setattr(torch_runtime, "_predicts_in_half", lambda encoder: True)
    assert 0 < np.abs(model.predict_proba(texts) - exact).max() < 0.05


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("name", ["torch", "onnx"])
def test_a_gpu_is_used_by_default_and_agrees_with_the_cpu(task, name):
    model = load(task, runtime=name)
    assert model.task_.head.encoder.device.type == "cuda"
    expected = load(task, device="cpu").predict_proba(TEXTS)
    np.testing.assert_allclose(model.predict_proba(TEXTS), expected, atol=1e-3)
