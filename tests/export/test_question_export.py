import runpy

import numpy as np
import pytest
import tiny

from taskfit import Classifier

TEXTS, TOPICS = tiny.sentences(3)


@pytest.fixture
def scale(backbone, tmp_path):
    labels = ["tool", "fruit", "animal"]
    classifier = Classifier(labels, question="is a cat here", ordered=True, backbone=backbone)
    classifier.fit(TEXTS, TOPICS).save(tmp_path / "task")
    return classifier


def test_the_onnx_export_answers_as_the_task_does(cli, scale, tmp_path):
    outcome = cli("export", tmp_path / "task", "--format", "onnx", "-o", tmp_path / "out")
    assert outcome.status == 0, outcome.err
    exported = runpy.run_path(str(tmp_path / "out/predict.py"))["Model"]()
    texts = [*TEXTS, "", "old " * 70 + "cat saw " * 35]
    probabilities = exported.probabilities(texts)
    np.testing.assert_allclose(probabilities, scale.predict_proba(texts), atol=1e-4)
    expected = np.array([answer["expected"] for answer in exported.predict(texts)], dtype=float)
    np.testing.assert_allclose(expected, scale.predict_expected(texts), atol=1e-3)


def test_peft_is_refused_with_another_format_to_use(cli, scale, tmp_path):
    outcome = cli("export", tmp_path / "task", "--format", "peft", "-o", tmp_path / "out")
    assert outcome.status == 2
    assert "onnx" in outcome.err or "bundle" in outcome.err
    assert not (tmp_path / "out").exists()
