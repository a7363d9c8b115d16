"""`taskfit count`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.model.locate import find_tasks, read_spec, read_task
from taskfit.storage.atomic import atomic_file, check_output_file
from taskfit.tables.io import ReadOptions, extension
from taskfit.text.names import Columns

LabelledFiles = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Rows of the input that a person has read already. Repeatable."),
]


def count(
    tasks: Annotated[list[Path], Argument(metavar="TASK", help="Classifiers: folders or Hub ids.")],
    source: Annotated[
        Path, Argument(metavar="INPUT", help="A table of texts, or a folder or zip of documents.")
    ],
    checked: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Rows from suggest --random that a person has labelled. One, or one a task.",
        ),
    ] = None,
    labelled: LabelledFiles = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Count for each value or, of dates, each month. Repeatable."),
    ] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="The survey's weights.")] = None,
    compare: Annotated[
        str | None, Option(metavar="COLUMN", help="Give the changes from each wave to the next.")
    ] = None,
    quotes: Annotated[
        int, Option(min=0, metavar="N", help="Add each label's most typical passages.")
    ] = 0,
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy", help="How to read a date such as 03/04/2026.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the counts as JSON.")] = False,
    report: Annotated[
        list[Path] | None,
        Option(metavar="FILE.html|xlsx", help="Also write a report with charts. Repeatable."),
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
    locations = find_tasks(tasks)
    specs = [read_spec(location.folder) for location in locations]
    specs = options.with_cutoff_flags(specs, abstain_below, threshold)
    outputs = [spec.labelling("Use predict.") for spec in specs]
    chosen_runtime = options.chosen_runtime(runtime, specs)
    if separator is not None and not (separator and any(o.multi_label for o in outputs)):
        raise TaskfitError("--separator needs a character, and a multi-label task. Leave it out.")
    for path in report or ():
        if extension(path) not in (".html", ".htm", ".xlsx"):
            raise TaskfitError(f"End the report's name, {path}, in .html or .xlsx.")
        check_output_file(path, [source, *(checked or ()), *(labelled or ())])

    from taskfit.cli.count_tables import show_counts
    from taskfit.model.task import Task
    from taskfit.workflows.count_columns import CountColumns
    from taskfit.workflows.count_files import CountFiles, plan_counts
    from taskfit.workflows.count_results import counts_as_json
    from taskfit.workflows.count_task import count_with_tasks
    from taskfit.workflows.count_workbook import render_workbook
    from taskfit.workflows.report import render_counts

    files = CountFiles(
        source=source,
        options=ReadOptions(sheet, encoding),
        columns=Columns(text=tuple(text_columns or ()), label=label_column),
        separator=separator,
        checked=checked or (),
        labelled=labelled or (),
        report=next(filter(Path.exists, report or ()), None),
    )
    names = [location.name for location in locations]
    columns = CountColumns(by=by or (), compare=compare, weight=weight, date_order=date_order)
    jobs = plan_counts(names, specs, files, columns)

    options.limit_threads(threads)
    fitted = [
        Task.restore(replace(read_task(location.folder), spec=spec), device, chosen_runtime)
        for location, spec in zip(locations, specs, strict=True)
    ]
    with console.progress("Predicting", total=1) as on_progress:
        results = count_with_tasks(fitted, jobs, quotes=quotes, on_progress=on_progress)
    if as_json:
        console.result(json.dumps(counts_as_json(results)))
    else:
        show_counts(results)
    if not all(result.counts.is_corrected for result in results):
        console.notice(
            "To correct the counts, draw 50 rows or more with suggest --random, label them, and "
            "give that file as --checked."
        )
    for path in report or ():
        with atomic_file(path) as file:
            if extension(path) == ".xlsx":
                file.write(render_workbook(results))
            else:
                file.write(render_counts(results, f"{', '.join(names)} on {source.name}"))
        console.notice(f"Wrote {path}.")
