import json
import os
import shutil
import subprocess
import sys

import pytest
import tiny
import torch
from huggingface_hub import constants
from numpy.testing import assert_allclose, assert_array_equal

from taskfit import Classifier, TaskfitError, load
from taskfit.model.locate import read_task
from taskfit.model.spec import TASKS

TEXTS, LABELS = tiny.sentences(4)


@pytest.fixture
def copy(task, tmp_path):
    return shutil.copytree(task, tmp_path / "copy")


@pytest.mark.parametrize("control", [None, "frozen"])
def test_a_reload_has_the_same_probabilities_and_options(backbone, tmp_path, control):
    labels = dict.fromkeys(tiny.TOPICS, "red")
    classifier = Classifier(labels, backbone=backbone, steps=2, control=control, max_length=6)
    classifier.fit(TEXTS, LABELS).save(tmp_path / "new" / "task")
    again = load(tmp_path / "new" / "task")
    assert_array_equal(again.predict_proba(TEXTS), classifier.predict_proba(TEXTS))
    assert again.get_params() == classifier.get_params()


def test_another_process_gives_the_same_probabilities_without_torch(task):
    load(task, runtime="onnx")  # It fills the cache of graphs.
    code = (
        "import sys, taskfit; model = taskfit.load(sys.argv[1], device='cpu'); "
        "print(model.predict_proba(['a cat']).tolist()); sys.exit('torch' in sys.modules)"
    )
    environment = os.environ | {"HF_ASSETS_CACHE": constants.HF_ASSETS_CACHE}
    printed = subprocess.check_output([sys.executable, "-c", code, task], env=environment)
    assert_allclose(json.loads(printed), load(task).predict_proba(["a cat"]), atol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_another_device_gives_the_same_probabilities(backbone, tmp_path):
    classifier = Classifier(backbone=backbone, device="cuda").fit(TEXTS, LABELS, estimate=True)
    classifier.save(tmp_path)
    on_cpu = load(tmp_path, device="cpu")
    assert_allclose(on_cpu.predict_proba(TEXTS), classifier.predict_proba(TEXTS), atol=1e-4)


def test_a_task_is_json_and_safetensors_without_the_examples(task):
    assert sorted(path.suffix for path in task.iterdir()) == [".json", ".safetensors"]
    assert json.loads((task / "task.json").read_text())["format"] == "taskfit-task"
    stored = b"".join(path.read_bytes() for path in task.iterdir())
    assert not any(text.encode() in stored for text in tiny.sentences(6)[0])


@pytest.mark.parametrize("name", ["head.weight", "adapter.3.query.delta.u"])
@pytest.mark.parametrize("fault", ["missing", "shape", "nan", "type"])
def test_a_wrong_tensor_is_an_error(copy, name, fault):
    saved = read_task(copy)
    record, tensors = saved.spec, dict(saved.tensors)
    value = tensors.pop(name)
    tensors |= {
        "missing": {},
        "shape": {name: value[1:]},
        "nan": {name: value * torch.nan},
        "type": {name: value.astype("float16")},
    }[fault]
    TASKS.save_arrays(copy, record, tensors)
    with pytest.raises(TaskfitError, match=f"damaged.*{name}"):
        load(copy)


def test_a_changed_backbone_is_refused(tmp_path):
    folder = tiny.build_backbone(tmp_path / "backbone")
    Classifier(["fruit", "tool"], backbone=folder).fit().save(tmp_path / "task")
    tiny.build_backbone(folder, seed=1)
    with pytest.raises(TaskfitError, match="has changed"):
        load(tmp_path / "task")


def test_somebody_elses_folder_is_left_alone(task, tmp_path):
    (tmp_path / "task.json").write_text('{"todo": "mine"}')
    with pytest.raises(TaskfitError, match="is not a taskfit task"):
        load(task).save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"todo": "mine"}']
