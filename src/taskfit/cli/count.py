"""`taskfit count`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.model.locate import find_task, read_spec, read_task
from taskfit.storage.atomic import atomic_file
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.io import ReadOptions
from taskfit.text.names import Columns
from taskfit.workflows.inputs import TextRows


def count(
    task: Annotated[Path, Argument(metavar="TASK", help="A classifier's folder or Hub id.")],
    source: Annotated[
        Path, Argument(metavar="INPUT", help="A table of texts, or a folder or zip of documents.")
    ],
    checked: Annotated[
        Path | None,
        Option(metavar="FILE", help="Rows from suggest --random that a person has labelled."),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Count for each value or, of dates, each month. Repeatable."),
    ] = None,
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy", help="How --by reads a date such as 03/04/2026.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the counts as JSON.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page with a chart.")
    ] = None,
    abstain_below: options.AbstainBelow = None,
    threshold: options.Threshold = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    separator: options.Separator = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    runtime: options.Runtime = "auto",
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Count the rows of each label. With --checked, correct the counts and give their margins."""
    location = find_task(task)
    (spec,) = options.with_cutoff_flags([read_spec(location.folder)], abstain_below, threshold)
    output = spec.labelling("Use predict.")
    chosen_runtime = options.chosen_runtime(runtime, [spec])
    if separator is not None and not (separator and output.multi_label):
        raise TaskfitError("--separator needs a character, and a multi-label task. Leave it out.")
    if date_order is not None and by is None:
        raise TaskfitError("--date-order is for --by with a column of dates. Leave it out.")
    if report is not None:
        options.check_report_file(report, [source, checked] if checked else [source])

    from taskfit.cli.count_tables import show_counts
    from taskfit.model.task import Task
    from taskfit.workflows.checked import CheckedFile, read_checked, read_input_labels
    from taskfit.workflows.count_task import count_with_task, read_groups
    from taskfit.workflows.report import render_counts

    choice = ColumnChoice(Columns(text=tuple(text_columns or ()), label=label_column), spec.columns)
    rows = TextRows.read(source, choice, ReadOptions(sheet, encoding))
    groups = None if by is None else read_groups(rows.table, by, date_order)
    labelled = read_input_labels(rows.table, choice, output, separator)
    truth = {}
    if checked is not None:
        # --sheet and --encoding describe the input. The checked rows were saved apart from it.
        reading = ReadOptions(documents_in=source if rows.are_documents else None, output=report)
        file = CheckedFile(path=checked, columns=choice, options=reading, separator=separator)
        truth = read_checked(file, output, rows.texts)

    options.limit_threads(threads)
    fitted = Task.restore(replace(read_task(location.folder), spec=spec), device, chosen_runtime)
    with console.progress("Predicting", total=1) as on_progress:
        counts = count_with_task(
            fitted,
            rows.texts,
            labelled=labelled,
            checked=truth,
            groups=groups,
            on_progress=on_progress,
        )
    columns = None if by is None else " / ".join(by)
    if as_json:
        console.result(json.dumps({**counts.as_json(), "by": columns}))
    else:
        show_counts(counts, columns)
    if not counts.is_corrected:
        console.notice(
            "To correct the counts, draw 50 rows or more with suggest --random, label them, and "
            "give that file as --checked."
        )
    if report is not None:
        with atomic_file(report) as page:
            page.write(render_counts(counts, f"{location.name} on {source.name}", by=columns))
        console.notice(f"Wrote {report}.")
