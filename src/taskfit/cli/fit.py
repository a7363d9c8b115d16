"""`taskfit fit`."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from taskfit.classify.spec import ClassifierOptions
from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.extract.spec import ExtractorOptions
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import read_examples
from taskfit.tables.fields import parse_fields, read_values
from taskfit.tables.fields_file import read_fields_file
from taskfit.tables.io import ReadOptions
from taskfit.tables.labels import parse_label, read_label_file
from taskfit.tasks.options import check_options
from taskfit.tasks.schema import TASKS
from taskfit.text.fields import checked_fields
from taskfit.text.names import Columns
from taskfit.workflows.inputs import TextRows


def _label_option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=options.LABELS, **settings)


def _field_option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=options.FIELDS, **settings)


def _model_option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=options.MODEL, **settings)


@dataclass(frozen=True, kw_only=True)
class _Job:
    """What fitting a task of any kind needs: its examples, its folder and the machine."""

    examples: Sequence[Path]
    columns: Columns
    reading: ReadOptions
    output: Path
    device: str | None
    threads: int | None


def fit(
    output: Annotated[Path, Option("-o", "--output", metavar="TASK", help="The folder to save.")],
    examples: Annotated[
        list[Path] | None,
        Argument(metavar="EXAMPLES", help="Tables of labelled texts. A later label wins."),
    ] = None,
    labels: Annotated[
        Path | None,
        _label_option(metavar="FILE", help="The labels, one a line, or a table of them."),
    ] = None,
    label: Annotated[
        list[str] | None,
        _label_option(metavar="NAME[=DESCRIPTION]", help="A label. Repeat it for each."),
    ] = None,
    unlabelled: Annotated[
        Path | None,
        _label_option(metavar="FILE", help="The rows that the task is to label, to learn from."),
    ] = None,
    question: Annotated[
        str | None,
        _label_option(metavar="TEXT", help="What to ask of each text. Without labels: yes or no."),
    ] = None,
    ordered: Annotated[
        bool, _label_option("--ordered", help="The labels are a scale, given from low to high.")
    ] = False,
    other: Annotated[
        str | None, _label_option(metavar="NAME", help="The label for texts that fit no other.")
    ] = None,
    abstain_below: options.AbstainBelow = None,
    multi_label: Annotated[
        bool, _label_option("--multi-label", help="A text has any number of labels.")
    ] = False,
    threshold: options.Threshold = None,
    clean: Annotated[
        bool, _label_option(help="Keep HTML, signatures and quoted replies from the model.")
    ] = True,
    estimate: Annotated[
        bool, _label_option(help="Estimate the accuracy, in up to as long again.")
    ] = True,
    fields: Annotated[
        Path | None,
        _field_option(metavar="FILE", help="The fields to extract, as JSON, TOML or a table."),
    ] = None,
    field: Annotated[
        list[str] | None,
        _field_option(metavar="NAME=DESCRIPTION", help="A field to extract. Repeat it for each."),
    ] = None,
    free_text: Annotated[
        bool, _field_option("--free-text", help="Allow values that are not a span of the text.")
    ] = False,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    separator: options.Separator = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    documents_in: options.DocumentsIn = None,
    generator: Annotated[
        str | None, _model_option(metavar="NAME", help="A shipped name, a folder or a Hub id.")
    ] = None,
    backbone: Annotated[
        str | None,
        _model_option(metavar="NAME", help="A model to use without a trained generator."),
    ] = None,
    steps: Annotated[
        str, _model_option(metavar="auto|N", help="Refinement steps; 0 is pure generation.")
    ] = "auto",
    control: Annotated[
        str | None,
        _model_option(
            metavar="frozen|shared|shuffled",
            help="No adapter, its shared part alone, or another task's.",
        ),
    ] = None,
    max_length: Annotated[
        int | None, _model_option(metavar="N", help="Tokens read of a text; for fields, at a time.")
    ] = None,
    seed: Annotated[int, _model_option(metavar="N", help="For every random choice.")] = 0,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Make a task from labelled examples, from a question, labels or fields, or from both."""
    TASKS.check_output(output)
    job = _Job(
        examples=examples or (),
        columns=Columns(text=tuple(text_columns or ()), label=label_column),
        reading=ReadOptions(sheet, encoding, documents_in=documents_in),
        output=output,
        device=device,
        threads=threads,
    )
    model_flags = {
        "generator": generator,
        "backbone": backbone,
        "steps": int(steps) if steps.isdecimal() else steps,
        "control": control,
        "max_length": max_length,
        "seed": seed,
    }
    label_flags = _only_given(
        question=question,
        ordered=ordered,
        other=other,
        abstain_below=abstain_below,
        multi_label=multi_label,
        threshold=threshold,
    )
    if separator is not None and not (multi_label and separator):
        raise TaskfitError("--separator needs a character, and --multi-label beside it.")

    if fields or field:
        if labels or label or label_column:
            raise TaskfitError("A task has labels or fields, not both. Fit one task for each.")
        if label_flags or unlabelled:
            flag = next(iter(label_flags), "unlabelled").replace("_", "-")
            raise TaskfitError(f"--{flag} is for classifiers. Leave it out.")
        extractor_options = check_options(ExtractorOptions, model_flags | {"free_text": free_text})
        _fit_extractor(job, _read_fields(fields, field or (), encoding), extractor_options)
        return

    if free_text:
        raise TaskfitError("--free-text is for extraction. Add --field, or leave it out.")
    label_flags["clean"] = clean
    classifier_options = check_options(ClassifierOptions, model_flags | label_flags)
    declared = read_label_file(labels, encoding) if labels else []
    declared += map(parse_label, label or ())
    _fit_classifier(
        job,
        declared,
        classifier_options,
        unlabelled=unlabelled,
        separator=separator,
        estimate=estimate,
    )


def _only_given(**flags: object) -> dict[str, object]:
    """Return the flags that the user gave."""
    return {
        name: value for name, value in flags.items() if value is not None and value is not False
    }


def _read_fields(
    path: Path | None, flags: Sequence[str], encoding: str | None
) -> dict[str, object]:
    """Return each field's declaration, from a file and then from flags."""
    declarations: list[tuple[str, object]] = []
    if path is not None:
        declarations += read_fields_file(path, encoding).items()
    if flags:
        declarations += parse_fields(flags).items()
    checked_fields(declarations)  # Now, so that a mistake does not wait for torch.
    return dict(declarations)


def _fit_classifier(
    job: _Job,
    declared: Sequence[tuple[str, str]],
    fit_options: ClassifierOptions,
    *,
    unlabelled: Path | None,
    separator: str | None,
    estimate: bool,
) -> None:
    examples = read_examples(
        job.examples,
        declared,
        job.columns,
        job.reading,
        other=None if fit_options.other is None else str(fit_options.other),
        multi_label=fit_options.multi_label,
        separator=separator,
    )
    # The flag is text; the examples tell which of their labels it means, and of what type.
    fit_options = check_options(ClassifierOptions, dict(fit_options) | {"other": examples.other})
    unlabelled_texts = examples.unlabelled
    if unlabelled is not None:
        # --sheet and --encoding describe the examples, if there are any.
        reading = ReadOptions() if job.examples and unlabelled not in job.examples else job.reading
        choice = ColumnChoice(Columns(text=job.columns.text), examples.columns)
        unlabelled_texts = [*unlabelled_texts, *TextRows.read(unlabelled, choice, reading).texts]

    from taskfit.classify.fit import fit_classifier, warn_of_unused_rows
    from taskfit.cli.fit_summary import show_classifier

    with _fitting(job):
        result = fit_classifier(
            examples.texts,
            examples.labels,
            fit_options,
            declared=examples.declared,
            unlabelled=unlabelled_texts,
            columns=examples.columns,
            separator=examples.separator,
            device=job.device,
            estimate=estimate,
        )
        result.task.save(job.output)
    if result.unlabelled_rows:
        console.notice(f"Learned from {result.unlabelled_rows:,} unlabelled rows.")
    elif unlabelled_texts:
        warn_of_unused_rows(result)
    show_classifier(result, estimate_wanted=estimate)


def _fit_extractor(job: _Job, fields: Mapping[str, object], fit_options: ExtractorOptions) -> None:
    with_many = []
    for name, declaration in fields.items():
        if isinstance(declaration, Mapping) and declaration.get("many"):
            with_many.append(name)
    choice = ColumnChoice(job.columns, Columns())
    rows = read_values(job.examples, list(fields), choice, job.reading, many=with_many)

    from taskfit.cli.fit_summary import show_extractor
    from taskfit.extract.fit import fit_extractor

    with _fitting(job):
        task = fit_extractor(
            fields, rows.texts, rows.values, fit_options, columns=rows.columns, device=job.device
        )
        task.save(job.output)
    show_extractor(task.spec)


@contextmanager
def _fitting(job: _Job) -> Iterator[None]:
    """Show that a fit is under way and, once it is saved, how long it took."""
    options.limit_threads(job.threads)
    started = time.perf_counter()
    with console.progress("Fitting", total=None):
        yield
    console.notice(f"Saved the task to {job.output} ({time.perf_counter() - started:.1f} s).")
