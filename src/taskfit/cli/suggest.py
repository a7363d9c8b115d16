"""`taskfit suggest`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.storage.atomic import check_output_file
from taskfit.tables.columns import ColumnChoice, column_named, texts_of, usual_column
from taskfit.tables.io import (
    STANDARD_STREAM,
    ReadOptions,
    check_format,
    extension,
    read_table,
    write_table,
)
from taskfit.tables.output import new_names, result_cells
from taskfit.tables.table import EMPTY, Table
from taskfit.tasks.locate import find_task
from taskfit.tasks.schema import TASKS, ClassifierSpec, ExtractorSpec
from taskfit.text.names import LABEL_NAMES, RESULTS, Columns, trimmed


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
    task = find_task(task).folder
    record = TASKS.describe(task)
    choice = ColumnChoice(
        Columns(text=tuple(text_columns or ()), label=label_column), record.columns
    )
    if extension(output) == ".txt":
        raise TaskfitError(f"{output} has no room for the labels. Write CSV instead.")
    if output != STANDARD_STREAM:
        check_output_file(output, [source, task / TASKS.file])
    table = read_table(source, ReadOptions(sheet, encoding, choice.names))
    answer_columns = _answer_columns(table, record, choice)
    present = [column for column in answer_columns.values() if column is not None]
    texts = texts_of(table, choice.text(table, present))
    labelled = [n for n, row in enumerate(table.rows) if any(trimmed(row[c]) for c in present)]
    blanks = [name for name, column in answer_columns.items() if column is None]
    columns = [*table.columns, *blanks]
    for name in answer_columns:
        prefix = f"{name}_" if isinstance(record, ExtractorSpec) else ""
        columns += new_names(columns, [prefix + result for result in RESULTS])
    if output != STANDARD_STREAM:
        check_format(output, replace(table, columns=columns, rows=table.rows[:count]))

    from taskfit.loading import open_task
    from taskfit.workflows import suggest as suggesting

    options.limit_threads(threads)
    fitted = open_task(task, device)
    with console.progress("Choosing", total=None):
        chosen = suggesting.suggest(fitted, texts, labelled, count, seed)
        answers = fitted.answers([texts[n] for n in chosen])
    rows = [
        [*table.rows[n], *[EMPTY] * len(blanks), *result_cells(texts[n], answer)]
        for n, answer in zip(chosen, answers, strict=True)
    ]
    write_table(replace(table, columns=columns, rows=rows, has_header=True), output)
    if len(rows) < count:
        console.notice(f"Only {len(rows)} different texts are still unlabelled.")
    if output != STANDARD_STREAM:
        console.notice(f"Wrote {len(rows):,} rows to {output}. Label them, and give it to fit too.")


def _answer_columns(
    table: Table, record: ClassifierSpec | ExtractorSpec, choice: ColumnChoice
) -> dict[str, int | None]:
    """The columns that the user fills in, each with its place if the table has it."""
    if isinstance(record, ExtractorSpec):
        return {field.name: column_named(table, field.name) for field in record.fields}
    name = choice.given.label or choice.remembered.label or "label"
    found = column_named(table, name)
    if found is None and choice.given.label is None:
        found = usual_column(table, LABEL_NAMES, "label", "--label-column")
    return {name: found}
