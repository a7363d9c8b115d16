"""`taskfit suggest`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.cli.predict import check_output
from taskfit.errors import TaskfitError
from taskfit.model.locate import find_task, read_spec
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.document_rows import holds_documents
from taskfit.tables.io import (
    STANDARD_STREAM,
    ReadOptions,
    check_format,
    extension,
    read_table,
    write_table,
)
from taskfit.tables.table import Table
from taskfit.text.names import Columns
from taskfit.text.predictions import log_warnings
from taskfit.workflows.inputs import TextRows
from taskfit.workflows.worksheet import Worksheet


def suggest(
    task: Annotated[Path, Argument(metavar="TASK", help="A folder or a Hub id.")],
    source: Annotated[Path, Argument(metavar="INPUT", help="A table, or documents.")],
    count: Annotated[int, Option("-n", min=1, metavar="N", help="How many rows.")] = 10,
    at_random: Annotated[
        bool, Option("--random", help="Draw them at random, to check for count --checked.")
    ] = False,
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
    if at_random or holds_documents(source):
        rows = TextRows.read(source, choice, ReadOptions(sheet, encoding))
        worksheet = Worksheet.plan(rows.table, spec, choice, rows.texts)
    else:
        table = read_table(source, ReadOptions(sheet, encoding, choice.names))
        worksheet = Worksheet.plan(table, spec, choice)
    if at_random:
        from taskfit.workflows.count import draw_random_rows

        drawn = draw_random_rows(len(worksheet.texts), set(worksheet.labelled), count, seed)
        _write_random_rows(worksheet.leave_blank(drawn), count, output)
        return
    if output != STANDARD_STREAM:
        first_rows = worksheet.table.rows[:count]
        check_format(output, replace(worksheet.table, columns=worksheet.columns, rows=first_rows))

    from taskfit.model.task import Task
    from taskfit.workflows.suggest import suggest as choose_rows

    options.limit_threads(threads)
    fitted = Task.open(location.folder, device, "auto")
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


def _write_random_rows(table: Table, wanted: int, output: Path) -> None:
    write_table(table, output)
    drawn = len(table.rows)
    if drawn < wanted:
        console.notice(f"The input has only {drawn:,} rows with a text.")
    if output != STANDARD_STREAM:
        console.notice(
            f"Wrote {drawn:,} random rows to {output}. Label every one, and give it to count "
            "as --checked. Keep it out of fit."
        )
