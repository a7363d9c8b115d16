"""`taskfit fit`."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import read_examples
from taskfit.tables.fields import parse_fields, read_values
from taskfit.tables.io import ReadOptions
from taskfit.tables.labels import parse_label, read_label_file
from taskfit.tasks.schema import TASKS
from taskfit.text.names import Columns

if TYPE_CHECKING:
    from taskfit.classify.task import ClassifierTask
    from taskfit.extract.generative.task import ExtractorTask


def fit(
    output: Annotated[Path, Option("-o", "--output", metavar="TASK", help="The folder to save.")],
    examples: Annotated[
        list[Path] | None,
        Argument(metavar="EXAMPLES", help="Tables of labelled texts. A later label wins."),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="The labels, one a line, or a table of them.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="NAME[=DESCRIPTION]", help="A label. Repeat it for each.")
    ] = None,
    other: Annotated[
        str | None, Option(metavar="NAME", help="The label for texts that fit no other.")
    ] = None,
    abstain_below: options.AbstainBelow = None,
    multi_label: Annotated[
        bool, Option("--multi-label", help="A text has any number of labels.")
    ] = False,
    separator: options.Separator = None,
    threshold: options.Threshold = None,
    clean: Annotated[
        bool, Option("--clean", help="Keep HTML, signatures and quoted replies from the model.")
    ] = False,
    field: Annotated[
        list[str] | None,
        Option(metavar="NAME=DESCRIPTION", help="A field to extract. Repeat it for each."),
    ] = None,
    free_text: Annotated[
        bool, Option("--free-text", help="Allow values that are not a span of the text.")
    ] = False,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    generator: Annotated[
        str | None, Option(metavar="NAME", help="minilm, mpnet, a folder or a Hub id.")
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="A model to use without a trained generator.")
    ] = None,
    steps: Annotated[
        str, Option(metavar="auto|N", help="Refinement steps; 0 is pure generation.")
    ] = "auto",
    control: Annotated[
        str | None, Option(metavar="frozen|shared", help="No adapter, or its shared part alone.")
    ] = None,
    max_length: Annotated[
        int | None, Option(metavar="N", help="Tokens read of a text; for fields, at a time.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For every random choice.")] = 0,
    estimate: Annotated[bool, Option(help="Estimate the accuracy, in up to as long again.")] = True,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Make a task from labelled examples, from the names of labels or fields, or from both."""
    TASKS.check_output(output)
    given = Columns(text=tuple(text_columns or ()), label=label_column)
    reading = ReadOptions(sheet, encoding)
    common = {
        "generator": generator,
        "backbone": backbone,
        "steps": int(steps) if steps.isdecimal() else steps,
        "control": control,
        "max_length": max_length,
        "device": device,
        "seed": seed,
    }
    if field and (labels or label or label_column):
        raise TaskfitError("A task has labels or fields, not both. Fit one task for each.")
    own = {
        "other": other,
        "abstain_below": abstain_below,
        "multi_label": multi_label or None,
        "threshold": threshold,
        "clean": clean or None,
    }
    own = {option: value for option, value in own.items() if value is not None}
    if separator is not None and not (multi_label and separator):
        raise TaskfitError("--separator needs a character, and --multi-label beside it.")
    if field and own:
        flag = next(iter(own)).replace("_", "-")
        raise TaskfitError(f"--{flag} is for classifiers. Leave it out.")
    if field:
        fields = parse_fields(field)
        rows = read_values(examples or (), list(fields), ColumnChoice(given, Columns()), reading)

        from taskfit.cli.reports import show_fields
        from taskfit.extract.estimator import Extractor

        options.limit_threads(threads)
        extractor = Extractor(fields, free_text=free_text).set_params(**common)
        _save(
            lambda: extractor.fit(rows.texts, rows.values)._fitted(), output, columns=rows.columns
        )
        show_fields(extractor._fitted().record)
        return
    if free_text:
        raise TaskfitError("--free-text is for extraction. Add --field, or leave it out.")
    declared = read_label_file(labels, encoding) if labels else []
    declared += map(parse_label, label or ())
    kind: Any = {"other": other, "multi_label": multi_label, "separator": separator}
    found = read_examples(examples or (), declared, given, reading, **kind)

    from taskfit.classify.estimator import Classifier
    from taskfit.cli.reports import show_fit

    options.limit_threads(threads)
    model = Classifier(found.declared).set_params(**common | own | {"other": found.other})
    _save(
        lambda: model.fit(found.texts, found.labels, estimate=estimate)._fitted(),
        output,
        columns=found.columns,
        **({"separator": found.separator} if multi_label else {}),
    )
    show_fit(model._fitted(), model.estimate_, asked=estimate)


def _save(
    fitted: Callable[[], "ClassifierTask | ExtractorTask"], output: Path, **of_files: object
) -> None:
    started = time.perf_counter()
    with console.progress("Fitting", total=None):
        task: Any = fitted()
    replace(task, record=task.record.model_copy(update=of_files)).save(output)
    console.notice(f"Saved the task to {output} ({time.perf_counter() - started:.1f} s).")
