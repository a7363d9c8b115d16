"""`taskfit fit`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.data.columns import Columns
from taskfit.data.examples import read_examples
from taskfit.data.files import ReadOptions
from taskfit.data.labels import parse_label, read_label_file
from taskfit.tasks.record import TASKS


def fit(
    output: Annotated[Path, Option("-o", "--output", metavar="TASK", help="The folder to save.")],
    examples: Annotated[
        list[Path] | None,
        Argument(metavar="EXAMPLES", help="Tables of texts and labels. A later label wins."),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="The labels, one a line, or a table of them.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="NAME[=DESCRIPTION]", help="A label. Repeat it for each.")
    ] = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    generator: Annotated[
        str | None, Option(metavar="NAME", help="minilm (the default), a folder or a Hub id.")
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="An encoder to use without a trained generator.")
    ] = None,
    steps: Annotated[
        str, Option(metavar="auto|N", help="Refinement steps; 0 is pure generation.")
    ] = "auto",
    control: Annotated[
        str | None, Option(metavar="frozen|shared", help="No adapter, or its shared part alone.")
    ] = None,
    max_length: Annotated[int | None, Option(metavar="N", help="Tokens read of a text.")] = None,
    seed: Annotated[int, Option(metavar="N", help="For every random choice.")] = 0,
    estimate: Annotated[bool, Option(help="Estimate the accuracy: up to five more fits.")] = True,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Make a task from labelled examples, label names, or both."""
    TASKS.check_output(output)
    declared = read_label_file(labels, encoding) if labels else []
    declared += map(parse_label, label or ())
    given = Columns(text=tuple(text_columns or ()), label=label_column)
    found = read_examples(examples or (), declared, given, ReadOptions(sheet, encoding))

    from taskfit.cli.reports import show_fit
    from taskfit.tasks.classifier import Classifier

    options.limit_threads(threads)
    classifier = Classifier(
        found.declared,
        generator=generator,
        backbone=backbone,
        max_length=max_length,
        device=device,
        seed=seed,
    ).set_params(control=control, steps=int(steps) if steps.isdecimal() else steps)
    started = time.perf_counter()
    with console.progress("Fitting", total=None):
        classifier.fit(found.texts, found.labels, estimate=estimate)
    task = classifier._fitted()
    replace(task, record=task.record.model_copy(update={"columns": found.columns})).save(output)
    console.notice(f"Saved the task to {output} ({time.perf_counter() - started:.1f} s).")
    show_fit(task, classifier.estimate_, asked=estimate)
