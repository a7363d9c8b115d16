"""The cache of graphs, and when the runtime `auto` uses it."""

import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
from huggingface_hub import constants

from taskfit import Classifier, TaskfitError, load
from taskfit.model.heads.encoder import open_runtime
from taskfit.runtimes import auto, onnx, onnx_cache, onnx_rewriting, onnx_tracing, policy
from taskfit.runtimes.onnx_parts import BuildRequest, Part, list_parts
from taskfit.runtimes.policy import Policy

TEXTS = tiny.sentences(3, seed=5)[0]


@pytest.fixture
def expected(task):
    return load(task, runtime="onnx").predict_proba(TEXTS)


class EmptyCache:
    """A cache of its own. Building copies the parts from the one that all tests share."""

    def __init__(self, folder, patch):
        self.shared = Path(constants.HF_ASSETS_CACHE, "taskfit", "onnx")
        self.folder = folder / "taskfit" / "onnx"
        self.built = []
        self.patch = patch
        patch.setattr(constants, "HF_ASSETS_CACHE", str(folder))
        patch.setattr(onnx_cache, "build_in_subprocess", self.build)
        self.start_again()

    def build(self, request):
        for part, folder in request.parts:
            self.built.append(part.kind)
            shutil.copytree(self.shared / folder.name, folder)
            (folder / "checksums.json").unlink()
            for weights in folder.glob("*.safetensors"):
                weights.chmod(0o600)  # As safetensors writes them.

    def start_again(self):
        """Forget all that a process remembers."""
        self.built.clear()
        onnx._open_runtime.cache_clear()
        self.patch.setattr(onnx_cache, "_checked_folders", set())
        self.patch.setattr(onnx_cache, "_private_folders", {})
        self.patch.setattr(auto, "_operations", Counter())
        self.patch.setattr(auto, "_attempted", set())


@pytest.fixture
def cache(expected, tmp_path, monkeypatch):
    yield EmptyCache(tmp_path / "assets", monkeypatch)
    onnx._open_runtime.cache_clear()


def in_onnx(task):
    return load(task, runtime="onnx").predict_proba(TEXTS)


def chooses_onnx_at_start(task, monkeypatch):
    """Return what a process chooses that has only loaded a task."""
    loaded = load(task, runtime="torch").task_.head
    with monkeypatch.context() as patch:
        patch.setattr(policy, "_stated", Policy.AT_ONCE)
        return auto.chooses_onnx(loaded.placement, list_parts(loaded.needs), operations=0)


def test_a_second_run_predicts_without_the_heavy_libraries(
    task, expected, examples, cli, predict_without_torch
):
    rows = predict_without_torch(task, examples, "--threads", "2")
    assert rows == cli("predict", task, examples, "--runtime", "onnx").rows


def test_parts_are_made_once(cache, task, expected):
    assert (in_onnx(task) == expected).all()
    assert sorted(cache.built) == ["outline", "top", "trunk"]
    assert len(list(cache.folder.iterdir())) == 3
    cache.start_again()
    assert (in_onnx(task) == expected).all()
    assert not cache.built


@pytest.mark.parametrize("file", ["weights.safetensors", "low-rank-fp32.onnx", "checksums.json"])
@pytest.mark.parametrize("fault", ["one bit", "empty", "missing"])
def test_a_damaged_part_is_made_again(cache, task, expected, file, fault):
    in_onnx(task)
    cache.start_again()
    (path,) = cache.folder.glob(f"top-*/{file}")
    data = path.read_bytes()
    path.unlink()
    if fault != "missing":
        path.write_bytes(b"" if fault == "empty" else data[:-1] + bytes([data[-1] ^ 1]))
    assert (in_onnx(task) == expected).all()
    assert cache.built == ["top"]


def test_the_cache_may_be_deleted_while_a_task_is_loaded(cache, task, expected):
    model = load(task, runtime="onnx")
    shutil.rmtree(cache.folder)
    assert (model.predict_proba(TEXTS) == expected).all()


def test_another_process_may_finish_the_same_parts_first(cache, task, expected, monkeypatch):
    def build_slowly(request):
        cache.build(request)
        for _, draft in request.parts:
            shutil.copytree(cache.shared / draft.name, cache.folder / draft.name)
            (cache.folder / draft.name / "theirs").touch()

    monkeypatch.setattr(onnx_cache, "build_in_subprocess", build_slowly)
    assert (in_onnx(task) == expected).all()
    assert all((part / "theirs").exists() for part in cache.folder.iterdir())


def test_a_cache_that_cannot_be_written_is_no_failure(cache, task, expected, tmp_path, monkeypatch):
    (tmp_path / "assets").touch()
    assert not chooses_onnx_at_start(task, monkeypatch)
    assert not cache.built
    assert (in_onnx(task) == expected).all()


def test_auto_exports_at_once_in_a_process_that_only_predicts(cache, task, monkeypatch):
    assert chooses_onnx_at_start(task, monkeypatch)
    assert len(cache.built) == 3


@pytest.mark.parametrize("in_server", [False, True])
def test_auto_leaves_torch_when_the_work_pays_for_it(cache, task, monkeypatch, in_server):
    model = load(task, device="cpu")
    monkeypatch.setattr(
        policy, "_stated", Policy.IN_BACKGROUND if in_server else Policy.WHEN_IT_PAYS
    )
    hundred_tokens = 100 * model.task_.head.outline.operations_per_token
    monkeypatch.setattr(auto, "_PAYS_FOR_OPENING", hundred_tokens)
    monkeypatch.setattr(auto, "_PAYS_FOR_EXPORT", 3 * hundred_tokens)

    def runtime_for(tokens):
        earlier = set(threading.enumerate())
        runtime = open_runtime([model.task_.head], tokens)
        for thread in set(threading.enumerate()) - earlier:
            thread.join()
        return type(runtime).__name__

    assert (runtime_for(200), cache.built) == ("TorchRuntime", [])
    assert runtime_for(200) == ("TorchRuntime" if in_server else "OnnxRuntime")
    assert len(cache.built) == 3
    assert runtime_for(1) == "OnnxRuntime"
    in_torch = load(task, runtime="torch").predict_proba(TEXTS)
    np.testing.assert_allclose(model.predict_proba(TEXTS), in_torch, atol=1e-4, rtol=0)
    cache.start_again()
    assert [runtime_for(60), runtime_for(60)] == ["TorchRuntime", "OnnxRuntime"]


@pytest.mark.parametrize(
    ("before", "after"),
    [(Policy.AT_ONCE, Policy.WHEN_IT_PAYS), (Policy.IN_BACKGROUND, Policy.IN_BACKGROUND)],
)
def test_a_fit_stays_with_torch_and_never_makes_a_server_wait(backbone, monkeypatch, before, after):
    monkeypatch.setattr(policy, "_stated", before)
    Classifier(["cat", "saw"], backbone=backbone).fit()
    assert policy.stated_policy() is after


def test_auto_leaves_a_gpu_to_torch(expected, task, monkeypatch):
    monkeypatch.setattr(auto, "_has_gpu", lambda: True)
    assert not chooses_onnx_at_start(task, monkeypatch)


def test_a_graph_that_differs_from_torch_is_refused_once(cache, task, monkeypatch):
    def write_wrong_graphs(model, folder, **options):
        shutil.copytree(cache.shared / folder.name, folder, dirs_exist_ok=True)
        weights = folder / onnx_rewriting.WEIGHTS_FILE
        data = weights.read_bytes()
        weights.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))

    monkeypatch.setattr(onnx_tracing.graphs, "trace", lambda *_, **__: None)
    monkeypatch.setattr(onnx_tracing, "write_graphs", write_wrong_graphs)
    monkeypatch.setattr(onnx_cache, "build_in_subprocess", onnx_tracing.build)
    assert not chooses_onnx_at_start(task, monkeypatch)
    with pytest.raises(TaskfitError, match="does not give torch's answers"):
        in_onnx(task)
    monkeypatch.setattr(onnx_cache, "build_in_subprocess", cache.build)
    cache.start_again()
    assert not chooses_onnx_at_start(task, monkeypatch)
    assert not cache.built


def test_a_full_disk_is_named_and_no_export_is_tried(cache, task, expected, monkeypatch, caplog):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert not chooses_onnx_at_start(task, monkeypatch)
    assert not cache.built
    assert f"{cache.folder} lacks the" in caplog.text
    assert (in_onnx(task) == expected).all()


def test_other_users_can_read_the_graphs(cache, task):
    in_onnx(task)
    for part in cache.folder.iterdir():
        (part / "probe").touch()
        assert len({path.stat().st_mode for path in part.iterdir()}) == 1


def test_what_a_killed_export_left_is_removed_but_not_a_running_ones(cache, task):
    abandoned = cache.folder / ".taskfit-killed.tmp"
    abandoned.mkdir(parents=True)
    (abandoned / "building.lock").touch()
    with onnx_cache._scratch_folder(cache.folder) as running:
        in_onnx(task)
        assert list(cache.folder.glob(".taskfit-*")) == [running]


def test_an_export_ends_with_the_process_that_wanted_it(task, tmp_path):
    backbone = load(task).task_.head.spec.backbone
    parts = [(Part(kind="trunk", layers=1), tmp_path / "trunk")]
    request = BuildRequest(backbone=backbone, folder=backbone.name, parts=parts)
    command = [sys.executable, "-m", "taskfit.runtimes.onnx_builder"]
    line = request.model_dump_json().encode() + b"\n"
    # The input closes, as it does when its writer is killed.
    done = subprocess.run(command, input=line, capture_output=True)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (1, b"", [])
