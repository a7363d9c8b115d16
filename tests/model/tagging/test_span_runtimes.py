"""A span extractor runs wherever a classifier does."""

import pytest
import tiny

from taskfit import load

TEXTS = [*tiny.sentences(2, seed=5)[0], "my saw " * 150]


def test_onnx_gives_the_values_and_confidences_of_torch(
    span_task, cli, examples, predict_without_torch
):
    in_torch = load(span_task, runtime="torch").predict_details(TEXTS)
    in_onnx = load(span_task, runtime="onnx").predict_details(TEXTS)
    assert any(row["first"]["value"] for row in in_torch)
    for expected, row in zip(in_torch, in_onnx, strict=True):
        assert row["first"] == pytest.approx(expected["first"], abs=1e-4)
    rows = predict_without_torch(span_task, examples)
    assert rows == cli("predict", span_task, examples, "--runtime", "onnx").rows


def test_a_bundle_answers_as_its_task_does(cli, span_task, tmp_path):
    assert cli("export", span_task, "--format", "bundle", "-o", tmp_path / "bundle").status == 0
    bundled = load(tmp_path / "bundle" / span_task.name)
    assert bundled.predict_details(TEXTS) == load(span_task).predict_details(TEXTS)
