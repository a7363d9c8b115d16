"""`taskfit evaluate`."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.model.locate import find_task, read_spec
from taskfit.storage.atomic import atomic_file
from taskfit.tables.io import ReadOptions
from taskfit.text.names import Columns

log = logging.getLogger(__name__)


def evaluate(
    task: Annotated[Path, Argument(metavar="TASK", help="A folder or a Hub id.")],
    labelled: Annotated[Path, Argument(metavar="LABELLED", help="Rows that it was not fitted on.")],
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page that shows the mistakes.")
    ] = None,
    wanted_accuracy: Annotated[
        float, Option(metavar="SHARE", help="Find the cut-off that gives this accuracy.")
    ] = 0.9,
    wanted_recall: Annotated[
        float | None,
        Option(metavar="SHARE", help="Find the cut-off that catches this share of a label's rows."),
    ] = None,
    abstain_below: options.AbstainBelow = None,
    threshold: options.Threshold = None,
    separator: options.Separator = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    documents_in: options.DocumentsIn = None,
    runtime: options.Runtime = "auto",
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Score a task on labelled rows."""
    location = find_task(task)
    (spec,) = options.with_cutoff_flags([read_spec(location.folder)], abstain_below, threshold)
    chosen_runtime = options.chosen_runtime(runtime, [spec])
    if report is not None:
        options.check_report_file(report, [labelled])

    from taskfit.cli.reports import show_evaluation
    from taskfit.workflows.evaluate import Goals, LabelledFile, evaluate_task
    from taskfit.workflows.report import render_report

    labelled_file = LabelledFile(
        path=labelled,
        columns=Columns(text=tuple(text_columns or ()), label=label_column),
        options=ReadOptions(sheet, encoding, documents_in=documents_in, output=report),
        separator=separator,
    )
    options.limit_threads(threads)
    with console.progress("Predicting", total=1) as on_progress:
        evaluation = evaluate_task(
            location.folder,
            spec,
            labelled_file,
            goals=Goals(accuracy=wanted_accuracy, recall=wanted_recall),
            device=device,
            runtime=chosen_runtime,
            on_progress=on_progress,
        )
    for warning in evaluation.warnings():
        log.warning("%s", warning)
    if as_json:
        console.result(json.dumps(evaluation.as_json()))
    else:
        show_evaluation(evaluation)
    if report is not None:
        with atomic_file(report) as file:
            file.write(render_report(evaluation, f"{location.name} on {labelled.name}"))
        console.notice(f"Wrote {report}.")
