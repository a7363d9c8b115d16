"""`taskfit fit`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.cli.fit_llm import USUAL_ROWS, Teaching, read_all_texts, read_without_label
from taskfit.errors import TaskfitError
from taskfit.model.options import FitOptions, check_options
from taskfit.model.outputs.base import Example, Output
from taskfit.model.outputs.fields import declare_fields
from taskfit.model.outputs.labels import LabellingOptions
from taskfit.model.outputs.named import NamedOutput, definitions_of
from taskfit.model.spec import TASKS
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import read_examples
from taskfit.tables.fields import parse_fields, read_answers
from taskfit.tables.fields_file import read_fields_file
from taskfit.tables.io import ReadOptions
from taskfit.tables.labels import parse_label, read_label_file
from taskfit.text.fields import checked_fields
from taskfit.text.names import Columns
from taskfit.workflows.inputs import TextRows

if TYPE_CHECKING:
    from taskfit.model.fit import FitResult


def _label_option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=options.LABELS, **settings)


def _field_option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=options.FIELDS, **settings)


def _model_option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=options.MODEL, **settings)


def _llm_option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="An LLM as the teacher", **settings)


@dataclass(frozen=True, kw_only=True)
class _Job:
    """What fitting a task of any kind needs: its examples, its folder and the machine."""

    examples: Sequence[Path]
    unlabelled: Path | None
    teaching: Teaching | None
    columns: Columns
    reading: ReadOptions
    output: Path
    options: FitOptions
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
    sentiment: Annotated[
        bool,
        _label_option("--sentiment", help="With --multi-label: the feeling toward each label."),
    ] = False,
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
    llm: Annotated[
        str | None,
        _llm_option(
            metavar="URL",
            help="Send unlabelled rows to this OpenAI-compatible server, and learn from its "
            "answers. Its key is read from OPENAI_API_KEY.",
        ),
    ] = None,
    llm_model: Annotated[
        str | None, _llm_option(metavar="NAME", help="The model that the server is to use.")
    ] = None,
    llm_rows: Annotated[
        int | None,
        _llm_option(min=1, metavar="N", help=f"The most rows to send; {USUAL_ROWS} if not given."),
    ] = None,
    llm_answers: Annotated[
        Path | None,
        _llm_option(metavar="FILE", help="Write its answers there, marked as the model's."),
    ] = None,
    text_columns: options.TextColumns = None,
    label_column: options.LabelColumn = None,
    separator: options.Separator = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    documents_in: options.DocumentsIn = None,
    generator: Annotated[
        str | None,
        _model_option(
            metavar="NAME", help="fast or accurate; or a shipped name, a folder or a Hub id."
        ),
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
    model_flags = {
        "generator": generator,
        "backbone": backbone,
        "steps": int(steps) if steps.isdecimal() else steps,
        "control": control,
        "max_length": max_length,
        "seed": seed,
        "free_text": free_text,
    }
    inputs = filter(None, [*(examples or ()), unlabelled, labels, fields])
    job = _Job(
        examples=examples or (),
        unlabelled=unlabelled,
        teaching=Teaching.from_flags(llm, llm_model, llm_rows, llm_answers, inputs=inputs),
        columns=Columns(text=tuple(text_columns or ()), label=label_column),
        reading=ReadOptions(sheet, encoding, documents_in=documents_in),
        output=output,
        options=check_options(FitOptions, model_flags),
        device=device,
        threads=threads,
    )
    label_flags = _only_given(
        question=question,
        ordered=ordered,
        other=other,
        abstain_below=abstain_below,
        multi_label=multi_label,
        threshold=threshold,
        sentiment=sentiment,
    )
    if separator is not None and not (multi_label and separator):
        raise TaskfitError("--separator needs a character, and --multi-label beside it.")

    if fields or field:
        if labels or label or label_column:
            raise TaskfitError("A task has labels or fields, not both. Fit one task for each.")
        if label_flags:
            flag = next(iter(label_flags)).replace("_", "-")
            raise TaskfitError(f"--{flag} is for classifiers. Leave it out.")
        if unlabelled and job.teaching is None:
            raise TaskfitError("--unlabelled is for classifiers, and for --llm. Leave it out.")
        _fit_extractor(job, _read_fields(fields, field or (), encoding))
        return

    if free_text:
        raise TaskfitError("--free-text is for extraction. Add --field, or leave it out.")
    label_flags["clean"] = clean
    labelling = check_options(LabellingOptions, label_flags)
    declared = read_label_file(labels, encoding) if labels else []
    declared += map(parse_label, label or ())
    _fit_classifier(job, declared, labelling, separator=separator, estimate=estimate)


def _only_given(**flags: object) -> dict[str, object]:
    """Return the flags that the user gave."""
    return {
        name: value for name, value in flags.items() if value is not None and value is not False
    }


def _read_fields(
    path: Path | None, flags: Sequence[str], encoding: str | None
) -> list[NamedOutput]:
    """Return the fields, from a file and then from flags."""
    declarations: list[tuple[str, object]] = []
    if path is not None:
        declarations += read_fields_file(path, encoding).items()
    if flags:
        declarations += parse_fields(flags).items()
    return declare_fields(checked_fields(declarations))


def _fit_classifier(
    job: _Job,
    declared: Sequence[tuple[str, str]],
    labelling: LabellingOptions,
    *,
    separator: str | None,
    estimate: bool,
) -> None:
    examples = read_examples(
        job.examples,
        declared,
        job.columns,
        job.reading,
        other=None if labelling.other is None else str(labelling.other),
        multi_label=labelling.multi_label,
        separator=separator,
    )
    unlabelled = [*examples.unlabelled, *_read_unlabelled(job, examples.columns)]
    if job.teaching is not None:
        choice = ColumnChoice(job.columns, examples.columns)
        unlabelled += read_without_label(job.examples, choice, job.reading, labelling.multi_label)

    from taskfit.cli.fit_summary import show_classifier
    from taskfit.model.declare import declare_labels, labelled_examples

    rows = labelled_examples(examples.texts, examples.labels, multi_label=labelling.multi_label)
    # --other is text; the examples tell which of their labels it means, and of what type.
    keys = dict(labelling) | {"other": examples.other, "separator": examples.separator or ""}
    output = declare_labels(examples.declared, rows, **keys)
    is_taught = job.teaching is not None
    # Held out, an LLM's answers would count as checks.
    estimate = estimate and not is_taught
    result = _fit_and_save(job, [output], rows, unlabelled, examples.columns, estimate=estimate)
    if result.unlabelled_rows:
        console.notice(f"Learned from {result.unlabelled_rows:,} unlabelled rows.")
    elif unlabelled and not is_taught:
        result.warn_of_unused_rows()
    show_classifier(result, estimate_wanted=estimate)
    if is_taught:
        console.result(
            "Model-labelled rows check nothing, so there is no estimate of the accuracy. Label "
            "some rows from suggest --random, and give them to evaluate."
        )


def _fit_extractor(job: _Job, fields: Sequence[NamedOutput]) -> None:
    definitions = definitions_of(fields)
    names = list(definitions)
    choice = ColumnChoice(job.columns, Columns())
    rows = read_answers(job.examples, definitions, choice, job.reading)
    texts = []
    if job.teaching is not None:
        choice = ColumnChoice(job.columns, rows.columns)
        texts = [*rows.texts, *read_all_texts(job.examples, choice, job.reading, fields=names)]
        texts += _read_unlabelled(job, rows.columns)

    from taskfit.cli.fit_summary import show_extractor
    from taskfit.model.validation import as_labelled_rows

    examples = as_labelled_rows(rows.texts, rows.values, definitions)
    show_extractor(_fit_and_save(job, fields, examples, texts, rows.columns).task.spec.fields)


def _read_unlabelled(job: _Job, columns: Columns) -> list[str]:
    """Return the texts of --unlabelled. `columns` are those of the examples."""
    if job.unlabelled is None:
        return []
    # --sheet and --encoding describe the examples, if there are any.
    reading = ReadOptions() if job.examples and job.unlabelled not in job.examples else job.reading
    choice = ColumnChoice(Columns(text=job.columns.text), columns)
    return TextRows.read(job.unlabelled, choice, reading).texts


def _fit_and_save(
    job: _Job,
    outputs: Sequence[Output],
    examples: Sequence[Example],
    unlabelled: Sequence[str],
    columns: Columns,
    *,
    estimate: bool = False,
) -> "FitResult":
    """Have any LLM teach, fit, and say how long it all took."""
    from taskfit.model.fit import TaskFitter

    options.limit_threads(job.threads)
    started = time.perf_counter()
    fitter = TaskFitter(outputs, job.options, columns=columns, device=job.device)
    if job.teaching is not None:
        examples = [*job.teaching.run(fitter, outputs, unlabelled, examples, columns), *examples]
    with console.progress("Fitting", total=None):
        result = fitter.fit(examples, unlabelled=unlabelled, estimate=estimate)
        result.task.save(job.output)
    console.notice(f"Saved the task to {job.output} ({time.perf_counter() - started:.1f} s).")
    return result
