"""`taskfit evaluate`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.data.columns import ColumnChoice, Columns
from taskfit.data.examples import read_labelled
from taskfit.data.fields import LabelledRows, read_values
from taskfit.data.files import ReadOptions
from taskfit.data.labels import match_labels
from taskfit.data.results import Answer
from taskfit.errors import TaskfitError, listing
from taskfit.runtimes.names import RuntimeName
from taskfit.tasks.places import find_task
from taskfit.tasks.record import TASKS, ExtractorRecord

log = logging.getLogger(__name__)


def evaluate(
    task: Annotated[Path, Argument(metavar="TASK", help="A folder or a Hub id.")],
    labelled: Annotated[Path, Argument(metavar="LABELLED", help="Rows that it was not fitted on.")],
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    runtime: options.Runtime = "torch",
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Score a task on labelled rows."""
    task = find_task(task).folder
    record = TASKS.describe(task)
    chosen = options.chosen_runtime(runtime, [record])
    given = Columns(text=tuple(text_columns or ()), label=label_column)
    choice = ColumnChoice(given, record.columns)
    if isinstance(record, ExtractorRecord):
        fields = [field.name for field in record.fields]
        found = read_values([labelled], fields, choice, ReadOptions(sheet, encoding))
        options.limit_threads(threads)
        _evaluate_fields(task, fields, found, device, as_json)
        return
    rows, _ = read_labelled(labelled, choice, ReadOptions(sheet, encoding))
    if not rows:
        raise TaskfitError(f"{labelled} has no row with a text and a label. Label some rows.")
    known = [entry.label for entry in record.classes]
    truth = match_labels([row.cell for row in rows], known)
    if unknown := sorted(set(truth) - set(known), key=str):
        log.warning("The task does not know %s. Those rows count as wrong.", listing(unknown))

    from taskfit.cli.reports import show_evaluation
    from taskfit.evaluation.metrics import score

    options.limit_threads(threads)
    answers = _answers(task, [row.text for row in rows], device, chosen)
    scores = score(truth, [label for ((label, _),) in answers if label is not None])
    if as_json:
        console.result(json.dumps(asdict(scores) | {"unknown_labels": unknown}))
    else:
        show_evaluation(scores)


def _evaluate_fields(
    task: Path, fields: list[str], rows: LabelledRows, device: str | None, as_json: bool
) -> None:
    from taskfit.cli.reports import show_field_scores
    from taskfit.evaluation.fields import score_fields

    predicted = [
        {f: None if v is None else str(v) for f, (v, _) in zip(fields, answers, strict=True)}
        for answers in _answers(task, rows.texts, device, "torch")
    ]
    overall, each = score_fields(fields, rows.values, predicted)
    if as_json:
        summary = {key: value for key, value in asdict(overall).items() if key != "field"}
        console.result(json.dumps(summary | {"fields": list(map(asdict, each))}))
    else:
        show_field_scores(overall, each)


def _answers(
    folder: Path, texts: list[str], device: str | None, runtime: RuntimeName
) -> list[list[Answer]]:
    from taskfit.tasks.loading import open_task

    task = open_task(folder, device, runtime)
    with console.progress("Predicting", total=1) as advance:
        return task.answers(texts, advance)
