"""`taskfit suggest`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.cli.predict import check_output
from taskfit.errors import TaskfitError
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.io import (
    STANDARD_STREAM,
    ReadOptions,
    check_format,
    extension,
    read_table,
    write_table,
)
from taskfit.tasks.kinds import open_task, read_spec
from taskfit.tasks.locate import find_task
from taskfit.text.names import Columns
from taskfit.text.predictions import log_warnings
from taskfit.workflows.worksheet import Worksheet


def suggest(
    task: Annotated[Path, Argument(metavar="TASK", help="A folder or a Hub id.")],
    source: Annotated[Path, Argument(metavar="INPUT", help="The rows to choose from.")],
    count: Annotated[int, Option("-n", min=1, metavar="N", help="How many rows.")] = 10,
    output: options.Output = STANDARD_STREAM,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="For every random choice.")] = 0,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Write the rows most worth labelling next, with empty cells to fill in and give to fit."""
    location = find_task(task)
    spec = read_spec(location.folder)
    choice = ColumnChoice(Columns(text=tuple(text_columns or ()), label=label_column), spec.columns)
    if extension(output) == ".txt":
        raise TaskfitError(f"{output} has no room for the labels. Write CSV instead.")
    if output != STANDARD_STREAM:
        check_output(output, source, [location])
    table = read_table(source, ReadOptions(sheet, encoding, choice.names))
    worksheet = Worksheet.plan(table, spec, choice)
    if output != STANDARD_STREAM:
        check_format(output, replace(table, columns=worksheet.columns, rows=table.rows[:count]))

    from taskfit.workflows.suggest import suggest as choose_rows

    options.limit_threads(threads)
    fitted = open_task(location.folder, device)
    with console.progress("Choosing", total=None):
        chosen = choose_rows(fitted, worksheet.texts, worksheet.labelled, count=count, seed=seed)
        predictions = fitted.predict([worksheet.texts[position] for position in chosen])
    log_warnings(predictions)
    write_table(worksheet.fill(chosen, predictions), output)
    if len(chosen) < count:
        console.notice(f"Only {len(chosen)} different texts are still unlabelled.")
    if output != STANDARD_STREAM:
        console.notice(
            f"Wrote {len(chosen):,} rows to {output}. Label them, and give it to fit too."
        )
