"""`taskfit evaluate`."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from taskfit.classify.spec import ClassifierSpec
from taskfit.cli import console, options
from taskfit.errors import TaskfitError, listing
from taskfit.runtimes.select import RuntimeName
from taskfit.storage.atomic import atomic_file, check_output_file
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import Row, read_labelled
from taskfit.tables.fields import LabelledRows, read_values
from taskfit.tables.io import ReadOptions
from taskfit.tables.label_cells import find_separator, split_cell
from taskfit.tables.labels import match_labels
from taskfit.tasks.kinds import open_task, read_spec
from taskfit.tasks.locate import find_task
from taskfit.text.labels import LabelSet
from taskfit.text.names import Columns
from taskfit.text.predictions import log_warnings

if TYPE_CHECKING:
    from taskfit.workflows.evaluate import ScoredRow

log = logging.getLogger(__name__)


def evaluate(
    task: Annotated[Path, Argument(metavar="TASK", help="A folder or a Hub id.")],
    labelled: Annotated[Path, Argument(metavar="LABELLED", help="Rows that it was not fitted on.")],
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page with charts and mistakes.")
    ] = None,
    wanted_accuracy: Annotated[
        float, Option(metavar="SHARE", help="Find the cut-off that gives this accuracy.")
    ] = 0.9,
    abstain_below: options.AbstainBelow = None,
    threshold: options.Threshold = None,
    separator: options.Separator = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    runtime: options.Runtime = "torch",
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Score a task on labelled rows."""
    place = find_task(task)
    (record,) = options.with_cutoff_flags([read_spec(place.folder)], abstain_below, threshold)
    chosen = options.chosen_runtime(runtime, [record])
    given = Columns(text=tuple(text_columns or ()), label=label_column)
    choice, reading = ColumnChoice(given, record.columns), ReadOptions(sheet, encoding)
    if not 0 < wanted_accuracy <= 1:
        raise TaskfitError(f"--wanted-accuracy is {wanted_accuracy:g}. Use a share, such as 0.9.")
    if separator is not None and not (separator and getattr(record, "multi_label", False)):
        raise TaskfitError("--separator needs a character, and a multi-label task. Leave it out.")
    if not isinstance(record, ClassifierSpec):
        if report is not None:
            raise TaskfitError("--report is for classifiers. For an extractor, use --json.")
        fields = record.field_names
        found = read_values([labelled], fields, choice, reading)
        options.limit_threads(threads)
        _evaluate_fields(place.folder, fields, found, device, as_json)
        return
    if report is not None:
        if report.suffix.lower() not in (".html", ".htm"):
            raise TaskfitError(f"The report is a web page. End its name, {report}, in .html.")
        check_output_file(report, [labelled])
    rows, _ = read_labelled(labelled, choice, reading, multi_label=record.multi_label)
    if not rows:
        raise TaskfitError(f"{labelled} has no row with a text and a label. Label some rows.")
    truth = _truth(rows, record, separator)
    if unknown := sorted({label for own in truth for label in own} - set(record.labels), key=str):
        log.warning("The task does not know %s. Those rows count as wrong.", listing(unknown))

    from taskfit.cli.reports import show_evaluation
    from taskfit.workflows.evaluate import Assessment
    from taskfit.workflows.report import report as page

    options.limit_threads(threads)
    judged = _judge(place.folder, record, [row.text for row in rows], truth, device, chosen)
    result = Assessment(judged, record.multi_label, wanted_accuracy, record.abstain_below, unknown)
    if as_json:
        console.result(json.dumps(result.as_json()))
    else:
        show_evaluation(result)
    if report is not None:
        with atomic_file(report) as file:
            file.write(page(result, f"{place.name} on {labelled.name}"))
        console.notice(f"Wrote {report}.")


def _truth(rows: Sequence[Row], record: ClassifierSpec, separator: str | None) -> list[LabelSet]:
    cells, names = [[row.cell] for row in rows], list(map(str, record.labels))
    if record.multi_label:
        if separator is None and not any(record.separator in row.cell for row in rows):
            separator = find_separator([row.cell for row in rows], names)
        cells = [split_cell(row.cell, separator or record.separator, names) for row in rows]
    labels = iter(match_labels((cell for own in cells for cell in own), record.labels))
    return [LabelSet.of({next(labels): None for _ in own}, record.separator) for own in cells]


def _judge(
    folder: Path,
    record: ClassifierSpec,
    texts: list[str],
    truth: list[LabelSet],
    device: str | None,
    runtime: RuntimeName,
) -> list["ScoredRow"]:
    from taskfit.workflows.evaluate import ScoredRow

    task = replace(open_task(folder, device, runtime), spec=record.updated(abstain_below=None))
    with console.progress("Predicting", total=1) as advance:
        predictions = task.predict(texts, advance)
    log_warnings(predictions)
    answers = [(prediction.value, prediction.confidence) for (prediction,) in predictions]
    judged = [
        ScoredRow(
            text, own, found if isinstance(found, LabelSet) else LabelSet([found]), sure, fitted
        )
        for text, own, (found, sure), fitted in zip(
            texts, truth, answers, task.fitted_on(texts), strict=True
        )
        if found is not None
    ]
    if seen := sum(row.fitted for row in judged):
        new = [row.right for row in judged if not row.fitted]
        rest = f"On the others the accuracy is {sum(new) / len(new):.1%}." if new else ""
        log.warning(
            "The task was fitted on %d of these %d rows, so the scores are too high. %s",
            *(seen, len(judged), rest or "Evaluate it on other rows."),
        )
    return judged


def _evaluate_fields(
    task: Path, fields: list[str], rows: LabelledRows, device: str | None, as_json: bool
) -> None:
    from taskfit.cli.reports import show_field_scores
    from taskfit.metrics.extraction import score_fields

    with console.progress("Predicting", total=1) as advance:
        found = open_task(task, device).predict(rows.texts, advance)
    log_warnings(found)
    predicted = [
        {f: None if p.value is None else str(p.value) for f, p in zip(fields, answers, strict=True)}
        for answers in found
    ]
    overall, each = score_fields(fields, rows.values, predicted)
    if as_json:
        summary = {key: value for key, value in asdict(overall).items() if key != "field"}
        console.result(json.dumps(summary | {"fields": list(map(asdict, each))}))
    else:
        show_field_scores(overall, each)
