"""A new kind of task takes its own classes and one row in `KINDS`, and no other change."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from taskfit.tasks import kinds
from taskfit.tasks.base import Task, ignore_progress
from taskfit.tasks.options import FitOptions
from taskfit.tasks.schema import OutputColumns, TaskSpec
from taskfit.text.predictions import Prediction


class LengthSpec(TaskSpec):
    task: Literal["length"] = "length"

    @property
    def capabilities(self):
        return frozenset()

    @property
    def output_columns(self):
        return [OutputColumns("length", "length_confidence")]

    def describe(self):
        return {"kind": "length"}

    def describe_predictions(self, predictions):
        return {"length": predictions[0].value}


@dataclass(frozen=True, eq=False, kw_only=True)
class LengthTask(Task[LengthSpec]):
    """Calls a text long from a saved number of characters."""

    long_from: np.ndarray

    @classmethod
    def restore(cls, saved, device, runtime):
        return cls(spec=saved.spec, long_from=saved.tensors["long_from"])

    def tensors(self):
        return {"long_from": self.long_from}

    def predict(self, texts, on_progress=ignore_progress):
        return [
            [Prediction("long" if len(text) >= self.long_from else "short", 1)] for text in texts
        ]


@pytest.fixture
def length_task(encoder, tmp_path, monkeypatch):
    kind = kinds.Kind(spec=f"{__name__}:LengthSpec", task=f"{__name__}:LengthTask", estimator="")
    monkeypatch.setitem(kinds.KINDS, "length", kind)
    spec = LengthSpec(backbone=encoder.identity, fitted_with=FitOptions())
    LengthTask(spec=spec, long_from=np.array([5])).save(tmp_path / "sizes")
    return tmp_path / "sizes"


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.csv").write_text("text\ncat\nmy old cat\n")
    return tmp_path / "rows.csv"


def test_it_predicts_beside_a_classifier(cli, length_task, task, rows):
    header, *predicted = cli("predict", length_task, task, rows).rows
    assert header[:3] == ["text", "sizes_length", "sizes_length_confidence"]
    assert header[3:] == ["topics_prediction", "topics_confidence"]
    assert [row[1] for row in predicted] == ["short", "long"]


def test_it_suggests_rows(cli, length_task, rows):
    _, *suggested = cli("suggest", length_task, rows).rows
    assert {row[0]: row[2] for row in suggested} == {"cat": "short", "my old cat": "long"}


def test_what_it_does_not_declare_is_refused(cli, length_task, tmp_path):
    outcome = cli("export", length_task, "--format", "onnx", "-o", tmp_path / "out")
    assert outcome.status == 2
    assert "--format bundle" in outcome.err
