"""`taskfit predict`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.data.columns import ColumnChoice, Columns, texts_of
from taskfit.data.files import (
    STANDARD_STREAM,
    ReadOptions,
    check_format,
    extension,
    read_table,
    write_table,
)
from taskfit.data.results import RESULTS, Answer, new_names, result_cells
from taskfit.errors import TaskfitError
from taskfit.storage.atomic import check_output_file
from taskfit.tasks.record import TASKS


def predict(
    tasks: Annotated[list[Path], Argument(metavar="TASK", help="Folders that fit saved.")],
    source: Annotated[Path, Argument(metavar="INPUT", help="The texts to label; - for stdin.")],
    output: options.Output = STANDARD_STREAM,
    text_columns: options.TextColumns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    raw: Annotated[
        bool, Option("--raw", help="CSV for programs: no guard against formulas, and no BOM.")
    ] = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Add a label, or each field's value, and a confidence to every row of a file."""
    given = Columns(text=tuple(text_columns or ()))
    records = [TASKS.describe(task) for task in tasks]
    choices = [ColumnChoice(given, record.columns) for record in records]
    if output != STANDARD_STREAM:
        check_output_file(output, [source, *(task / TASKS.file for task in tasks)])
    wanted = [name for choice in choices for name in choice.names]
    table = read_table(source, ReadOptions(sheet, encoding, wanted))
    texts = [texts_of(table, choice.text(table)) for choice in choices]
    width = len(table.columns)
    for task, record in zip(tasks, records, strict=True):
        prefix = f"{task.resolve().name}_" if len(tasks) > 1 else ""
        for pair in record.result_columns:
            names = new_names(table.columns, [prefix + name for name in pair])
            table = replace(table, columns=[*table.columns, *names])
    as_lines = extension(output) == ".txt"
    if as_lines and len(table.columns) > width + 2:
        raise TaskfitError(f"{output} can hold one task's labels only, or one field. Write CSV.")
    if output != STANDARD_STREAM:
        check_format(output, table)

    options.limit_threads(threads)
    for task, task_texts in zip(tasks, texts, strict=True):
        for row, text, answers in zip(
            table.rows, task_texts, answer_texts(task, task_texts, device), strict=True
        ):
            row += result_cells(text, answers)
    if as_lines:
        table = replace(table, columns=[RESULTS[0]], rows=[row[-2:-1] for row in table.rows])
    write_table(table, output, raw=raw)
    if output != STANDARD_STREAM:
        console.notice(f"Wrote {len(table.rows):,} rows to {output}.")


def answer_texts(folder: Path, texts: Sequence[str], device: str | None) -> list[list[Answer]]:
    from taskfit.tasks.loading import load

    task = load(folder, device=device)._fitted()
    with console.progress("Predicting", total=1) as advance:
        return task.answers(texts, advance)
