"""`taskfit predict`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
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
from taskfit.data.labels import Label
from taskfit.data.names import column_key
from taskfit.data.table import EMPTY, cell_of
from taskfit.errors import TaskfitError
from taskfit.storage.atomic import check_output_file
from taskfit.tasks.record import TASKS

log = logging.getLogger(__name__)

_RESULTS = ("prediction", "confidence")


def predict(
    tasks: Annotated[list[Path], Argument(metavar="TASK", help="Folders that fit saved.")],
    source: Annotated[Path, Argument(metavar="INPUT", help="The texts to label; - for stdin.")],
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="FILE", help="Its extension gives the format."),
    ] = STANDARD_STREAM,
    text_columns: options.TextColumns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    raw: Annotated[
        bool, Option("--raw", help="CSV for programs: no guard against formulas, and no BOM.")
    ] = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Add a prediction and a confidence to every row of a file."""
    given = Columns(text=tuple(text_columns or ()))
    choices = [ColumnChoice(given, TASKS.describe(task).columns) for task in tasks]
    if output != STANDARD_STREAM:
        check_output_file(output, [source, *(task / TASKS.file for task in tasks)])
    wanted = [name for choice in choices for name in choice.names]
    table = read_table(source, ReadOptions(sheet, encoding, wanted))
    texts = [texts_of(table, choice.text(table)) for choice in choices]
    for task in tasks:
        prefix = f"{task.resolve().name}_" if len(tasks) > 1 else ""
        table = replace(table, columns=[*table.columns, *_new_names(table.columns, prefix)])
    as_lines = extension(output) == ".txt"
    if as_lines and len(tasks) > 1:
        raise TaskfitError(f"{output} can hold one task's labels only. Write CSV instead.")
    if output != STANDARD_STREAM:
        check_format(output, table)

    options.limit_threads(threads)
    for task, task_texts in zip(tasks, texts, strict=True):
        answers = label_texts(task, task_texts, device)
        for row, text, answer in zip(table.rows, task_texts, answers, strict=True):
            row += map(cell_of, answer) if text else (EMPTY, EMPTY)
    if as_lines:
        table = replace(table, columns=[_RESULTS[0]], rows=[row[-2:-1] for row in table.rows])
    write_table(table, output, raw=raw)
    if output != STANDARD_STREAM:
        console.notice(f"Wrote {len(table.rows):,} rows to {output}.")


def label_texts(
    folder: Path, texts: Sequence[str], device: str | None
) -> list[tuple[Label, float]]:
    """The best label for each text, with its probability."""
    from taskfit.tasks.fitted import FittedTask

    task = FittedTask.load(folder, device)
    with console.progress("Predicting", total=1) as advance:
        confidences, best = task.probabilities(texts, advance).max(dim=1)
    labels = [task.record.classes[number].label for number in best.tolist()]
    return [(label, round(p, 4)) for label, p in zip(labels, confidences.tolist(), strict=True)]


def _new_names(columns: Sequence[str], prefix: str) -> list[str]:
    """Numbered where the input has such columns already, as an earlier output does."""
    taken = set(map(column_key, columns))
    candidates = ([f"{prefix}{name}{f'_{n}' * (n > 1)}" for name in _RESULTS] for n in count(1))
    names = next(names for names in candidates if taken.isdisjoint(map(column_key, names)))
    if names[0] != prefix + _RESULTS[0]:
        log.warning("The input's own columns are kept; the new ones are %s and %s.", *names)
    return names
