"""A new kind of output takes one file and one row, and so does a new kind of head."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from taskfit.backbones.families import FAMILIES
from taskfit.backbones.locate import locate
from taskfit.model import kinds
from taskfit.model.fit import TaskFitter
from taskfit.model.heads.base import FittedHead, Head, HeadFitter
from taskfit.model.heads.specs import HeadSpec
from taskfit.model.options import FitOptions
from taskfit.model.outputs.base import Output, OutputColumns
from taskfit.model.outputs.fields import FieldOutput, declare_fields
from taskfit.model.progress import ignore_progress
from taskfit.text.predictions import Prediction


class PresenceOutput(FieldOutput):
    """Whether a text has a field's value at all. The tagger answers it."""

    kind: Literal["presence"] = "presence"

    def finish(self, text, prediction):
        return Prediction("absent" if prediction.value is None else "present", 1)


def test_a_new_output_is_fitted_saved_and_predicted_beside_others(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(kinds.OUTPUTS, "presence", f"{__name__}:PresenceOutput")
    outputs = [
        *declare_fields({"origin": "City the trip starts from"}),
        PresenceOutput(name="day", description="The day of the trip"),
    ]
    task = TaskFitter(outputs, FitOptions()).fit().task
    assert [head.spec.outputs for head in task.heads] == [("origin", "day")]
    task.save(tmp_path / "trips")
    (tmp_path / "rows.csv").write_text("text\nA train from Leeds on Monday\nA train from York\n")
    header, *rows = cli("predict", tmp_path / "trips", tmp_path / "rows.csv").rows
    assert header[1:5] == ["origin", "origin_confidence", "day", "day_confidence"]
    assert [(row[1], row[3]) for row in rows] == [("Leeds", "present"), ("York", "absent")]


class LengthOutput(Output):
    kind: Literal["length"] = "length"

    @property
    def role(self):
        return "length"

    @property
    def columns(self):
        return OutputColumns("length", "length_confidence")

    def describe(self, described):
        described["kind"] = "length"

    def details(self, prediction):
        return {"length": prediction.value}


class LengthSpec(HeadSpec):
    kind: Literal["ruler"] = "ruler"


@dataclass(frozen=True, eq=False, kw_only=True)
class LengthHead(Head):
    """Calls a text long from a saved number of characters."""

    def shapes(self):
        return {"long_from": (1,)}

    def predict(self, texts, on_progress=ignore_progress):
        least = self.weights["long_from"]
        return [[Prediction("long" if len(text) >= least else "short", 1)] for text in texts]


class LengthFitter(HeadFitter):
    def fit(self, inputs):
        backbone, _ = locate(self.options.backbone, families=FAMILIES)
        spec = LengthSpec(outputs=["length"], backbone=backbone, adapter=None, max_length=1)
        weights = {"long_from": np.float32([min(len(text) for text, _ in inputs.examples)])}
        return FittedHead(LengthHead(spec=spec, outputs=self.outputs, weights=weights))


@pytest.fixture
def length_task(backbone, tmp_path, monkeypatch):
    names = [f"{__name__}:Length{part}" for part in ("Spec", "Head", "Fitter")]
    monkeypatch.setitem(kinds.HEADS, "ruler", kinds.HeadKind(*names, generator=""))
    monkeypatch.setitem(kinds.MODELS, "length", kinds.Models(("ruler",), "", ""))
    monkeypatch.setitem(kinds.OUTPUTS, "length", f"{__name__}:LengthOutput")
    fitter = TaskFitter([LengthOutput(name="length")], FitOptions(backbone=backbone))
    fitter.fit([("a cat", {"length": "long"})]).task.save(tmp_path / "sizes")
    return tmp_path / "sizes"


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.csv").write_text("text\ncat\nmy old cat\n")
    return tmp_path / "rows.csv"


def test_a_new_head_predicts_beside_a_classifier(cli, length_task, task, rows):
    header, *predicted = cli("predict", length_task, task, rows).rows
    assert header[:3] == ["text", "sizes_length", "sizes_length_confidence"]
    assert header[3:5] == ["topics_prediction", "topics_confidence"]
    assert [row[1] for row in predicted] == ["short", "long"]


def test_it_suggests_rows(cli, length_task, rows):
    _, *suggested = cli("suggest", length_task, rows).rows
    assert {row[0]: row[2] for row in suggested} == {"cat": "short", "my old cat": "long"}


def test_what_it_does_not_declare_is_refused(cli, length_task, tmp_path):
    outcome = cli("export", length_task, "--format", "onnx", "-o", tmp_path / "out")
    assert outcome.status == 2
    assert "--format bundle" in outcome.err
