"""Scoring a saved task on a file of labelled rows.

The file is read before the task's model loads, so that a mistake in it is reported at once.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taskfit.arrays import Array
from taskfit.errors import TaskfitError
from taskfit.metrics.evaluation import (
    ClassifierEvaluation,
    Evaluation,
    ExtractorEvaluation,
    ScoredCell,
    ScoredRow,
)
from taskfit.metrics.rows import CellCount, count_cells, flatten_answers, score_answers
from taskfit.metrics.screening import find_recall_cutoff
from taskfit.model.heads.labelling import LabelHead
from taskfit.model.locate import read_task
from taskfit.model.outputs.named import definitions_of
from taskfit.model.progress import OnProgress
from taskfit.model.spec import TaskSpec
from taskfit.model.task import Task
from taskfit.runtimes.select import RuntimeName
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import read_labelled, true_labels
from taskfit.tables.fields import read_answers
from taskfit.tables.io import ReadOptions
from taskfit.text.fields import Values, list_rows
from taskfit.text.labels import LabelSet
from taskfit.text.names import Columns
from taskfit.text.predictions import Prediction, log_warnings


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


@dataclass(frozen=True, kw_only=True)
class Goals:
    """The accuracy, and any recall, for which to find cut-offs."""

    accuracy: float
    recall: float | None = None

    def check(self, spec: TaskSpec) -> None:
        """Refuse goals that are no shares, or that the task cannot have."""
        if not 0 < self.accuracy <= 1:
            raise TaskfitError(f"--wanted-accuracy is {self.accuracy:g}. Use a share, such as 0.9.")
        if self.recall is not None:
            spec.labelling("Leave --wanted-recall out.")
            if not 0 < self.recall < 1:
                raise TaskfitError(
                    f"--wanted-recall is {self.recall:g}. Use a share under 1, such as 0.95."
                )


def evaluate_task(
    folder: Path,
    spec: TaskSpec,
    labelled: LabelledFile,
    *,
    goals: Goals,
    device: str | None,
    runtime: RuntimeName,
    on_progress: OnProgress,
) -> Evaluation:
    """Return the scores of the task in `folder`, whose cut-offs `spec` may have changed."""
    goals.check(spec)
    is_multi_label = spec.outputs[0].cutoff == "threshold"
    if labelled.separator is not None and not (labelled.separator and is_multi_label):
        raise TaskfitError("--separator needs a character, and a multi-label task. Leave it out.")

    def restore() -> Task:
        return Task.restore(replace(read_task(folder), spec=spec), device, runtime)

    choice = ColumnChoice(labelled.columns, spec.columns)
    if spec.fields:
        found = read_answers([labelled.path], definitions_of(spec.fields), choice, labelled.options)
        return score_extractor(restore(), found.texts, found.values, on_progress)
    output = spec.labelling()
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
    return score_classifier(restore(), [row.text for row in rows], truth, goals, on_progress)


def list_found(prediction: Prediction) -> Sequence[Prediction]:
    """Return a prediction for each value that was found for a field: none, one or many."""
    if prediction.rows is not None:
        return [cell for row in prediction.rows for cell in row.values()]
    if prediction.items is not None:
        return prediction.items
    return [] if prediction.value is None else [prediction]


def score_labels(
    task: Task, texts: Sequence[str], on_progress: OnProgress
) -> tuple[list[Prediction], Array]:
    """Return each text's best answer, whatever the cut-off, and probabilities [texts, labels]."""
    head = task.with_settings(task.spec.with_cutoff("abstain_below", None), task.runtime).head
    assert isinstance(head, LabelHead)
    scored = head.score(list(map(task.as_read, texts)), on_progress)
    rows = head.decide(scored)
    log_warnings(rows)
    return [prediction for (prediction,) in rows], scored.probabilities


def score_classifier(
    task: Task,
    texts: Sequence[str],
    truth: Sequence[LabelSet],
    goals: Goals,
    on_progress: OnProgress,
) -> ClassifierEvaluation:
    """Score every row's best answer, so that any cut-off can be tried on the result."""
    output = task.spec.labelling()
    predictions, probabilities = score_labels(task, texts, on_progress)
    was_example = task.fitted_on(texts)
    rows = [
        ScoredRow(text, labels, prediction.labels, prediction.confidence, seen)
        for text, labels, prediction, seen in zip(
            texts, truth, predictions, was_example, strict=True
        )
    ]
    cutoffs = []
    if goals.recall is not None:
        assert isinstance(task.head, LabelHead)
        absent = () if output.multi_label else (output.other_number, *task.head.by_absence())
        new = [number for number, row in enumerate(rows) if not row.was_example]
        for column, label in enumerate(output.labels):
            if column not in absent:
                scores, has_label = probabilities[new, column], [label in truth[n] for n in new]
                cutoffs.append(find_recall_cutoff(label, scores.tolist(), has_label, goals.recall))
    return ClassifierEvaluation(
        rows=rows,
        multi_label=output.multi_label,
        wanted_accuracy=goals.accuracy,
        abstain_below=output.abstain_below,
        unknown_labels=sorted(set().union(*truth).difference(output.labels), key=str),
        scale=output.labels if output.ordered else (),
        wanted_recall=goals.recall,
        recall_cutoffs=cutoffs,
    )


def score_extractor(
    task: Task, texts: Sequence[str], answers: Sequence[Values], on_progress: OnProgress
) -> ExtractorEvaluation:
    """Score the fields that each text's answer has."""
    outputs = task.spec.fields
    fields = definitions_of(outputs)
    predicted = task.predict(texts, on_progress)
    log_warnings(predicted)
    cells = []
    records = []
    tables: dict[str, CellCount] = defaultdict(CellCount)
    for text, truth, row in zip(texts, answers, predicted, strict=True):
        found = dict(zip(fields, row, strict=True))
        records.append({output.name: output.plain(found[output.name]) for output in outputs})
        wanted, given = flatten_answers(fields, truth, records[-1])
        for name, values in given.items():
            spans = [item.span for item in list_found(found[name])]
            cell = ScoredCell(
                text=text,
                field=name,
                truth=wanted[name],
                predicted=values,
                spans=spans,
                confidence=found[name].confidence,
            )
            cells.append(cell)
            if fields[name].columns:
                tables[name] += count_cells(list_rows(truth[name]), records[-1][name])
    return ExtractorEvaluation(cells, *score_answers(fields, answers, records), dict(tables))
