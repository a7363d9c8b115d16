"""Scoring a saved task on a file of labelled rows.

The file is read before the task's model loads, so that a mistake in it is reported at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from taskfit.errors import TaskfitError
from taskfit.metrics.evaluation import (
    ClassifierEvaluation,
    Evaluation,
    ExtractorEvaluation,
    ScoredCell,
    ScoredRow,
)
from taskfit.metrics.extraction import list_values, score_fields
from taskfit.model.locate import read_task
from taskfit.model.spec import TaskSpec
from taskfit.model.task import Task
from taskfit.runtimes.select import RuntimeName
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import read_labelled, true_labels
from taskfit.tables.fields import read_values
from taskfit.tables.io import ReadOptions
from taskfit.text.labels import LabelSet
from taskfit.text.names import Columns
from taskfit.text.predictions import Prediction, log_warnings

if TYPE_CHECKING:
    from taskfit.model.progress import OnProgress


@dataclass(frozen=True, kw_only=True)
class LabelledFile:
    """A file of labelled rows, and what the flags say of how to read it.

    Attributes:
        columns: They win over those that the task remembers.
        separator: Between the labels in a cell, for a multi-label task.
    """

    path: Path
    columns: Columns
    options: ReadOptions
    separator: str | None = None


def evaluate_task(
    folder: Path,
    spec: TaskSpec,
    labelled: LabelledFile,
    *,
    wanted_accuracy: float,
    device: str | None,
    runtime: RuntimeName,
    on_progress: "OnProgress",
) -> Evaluation:
    """Return the scores of the task in `folder`, whose cut-offs `spec` may have changed."""
    if not 0 < wanted_accuracy <= 1:
        raise TaskfitError(f"--wanted-accuracy is {wanted_accuracy:g}. Use a share, such as 0.9.")
    is_multi_label = spec.outputs[0].cutoff == "threshold"
    if labelled.separator is not None and not (labelled.separator and is_multi_label):
        raise TaskfitError("--separator needs a character, and a multi-label task. Leave it out.")

    def predict(spec: TaskSpec, texts: Sequence[str]) -> "_Predicted":
        task = Task.restore(replace(read_task(folder), spec=spec), device, runtime)
        predictions = task.predict(texts, on_progress)
        log_warnings(predictions)
        return _Predicted(predictions, task.fitted_on(texts))

    if spec.fields:
        return _evaluate_extractor(spec, labelled, predict)
    return _evaluate_classifier(spec, labelled, predict, wanted_accuracy)


def list_found(prediction: Prediction) -> Sequence[Prediction]:
    """Return a prediction for each value that was found for a field: none, one or many."""
    if prediction.items is not None:
        return prediction.items
    return [] if prediction.value is None else [prediction]


@dataclass(frozen=True)
class _Predicted:
    """For each text, its predictions and whether it was one of the task's examples."""

    rows: Sequence[Sequence[Prediction]]
    was_example: Sequence[bool]


_Predict = Callable[[TaskSpec, Sequence[str]], _Predicted]


def _evaluate_classifier(
    spec: TaskSpec, labelled: LabelledFile, predict: _Predict, wanted_accuracy: float
) -> ClassifierEvaluation:
    output = spec.labelling()
    choice = ColumnChoice(labelled.columns, spec.columns)
    rows, _ = read_labelled(labelled.path, choice, labelled.options, multi_label=output.multi_label)
    if not rows:
        raise TaskfitError(f"{labelled.path} has no row with a text and a label. Label some rows.")
    truth = true_labels(
        rows,
        output.labels,
        multi_label=output.multi_label,
        separator=labelled.separator,
        task_separator=output.separator,
    )
    # Every row's best answer is scored, so that any cut-off can be tried on the result.
    predicted = predict(spec.with_cutoff("abstain_below", None), [row.text for row in rows])
    scored_rows = []
    for number, row in enumerate(rows):
        (prediction,) = predicted.rows[number]
        scored = ScoredRow(
            text=row.text,
            truth=truth[number],
            predicted=_to_label_set(prediction),
            confidence=prediction.confidence,
            was_example=predicted.was_example[number],
        )
        scored_rows.append(scored)
    return ClassifierEvaluation(
        rows=scored_rows,
        multi_label=output.multi_label,
        wanted_accuracy=wanted_accuracy,
        abstain_below=output.abstain_below,
        unknown_labels=sorted(set().union(*truth).difference(output.labels), key=str),
        scale=output.labels if output.ordered else (),
    )


def _to_label_set(prediction: Prediction) -> LabelSet:
    if isinstance(prediction.value, LabelSet):
        return prediction.value
    return LabelSet([] if prediction.value is None else [prediction.value])


def _evaluate_extractor(
    spec: TaskSpec, labelled: LabelledFile, predict: _Predict
) -> ExtractorEvaluation:
    names = [field.name for field in spec.fields]
    rows = read_values(
        [labelled.path],
        names,
        ColumnChoice(labelled.columns, spec.columns),
        labelled.options,
        many=[field.name for field in spec.fields if field.definition.many],
    )
    predicted = predict(spec, rows.texts)
    cells = []
    predicted_values = []
    for text, truth, predictions in zip(rows.texts, rows.values, predicted.rows, strict=True):
        values = {}
        for name, prediction in zip(names, predictions, strict=True):
            if name not in truth:
                continue
            found = list_found(prediction)
            values[name] = [str(item.value) for item in found]
            cell = ScoredCell(
                text=text,
                field=name,
                truth=list_values(truth[name]),
                predicted=values[name],
                spans=[item.span for item in found],
                confidence=prediction.confidence,
            )
            cells.append(cell)
        predicted_values.append(values)
    overall, by_field = score_fields(names, rows.values, predicted_values)
    return ExtractorEvaluation(cells, overall, by_field)
