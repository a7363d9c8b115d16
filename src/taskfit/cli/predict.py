"""`taskfit predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.documents.readers import is_document_name
from taskfit.errors import TaskfitError
from taskfit.extras import require
from taskfit.model.locate import TaskLocation, bundled_backbone, find_tasks, read_spec
from taskfit.model.spec import TASKS
from taskfit.model.threads import limit_threads
from taskfit.runtimes.policy import Policy, state_policy
from taskfit.storage.atomic import check_output_file, list_files
from taskfit.tables.document_rows import holds_documents
from taskfit.tables.io import STANDARD_STREAM, ReadOptions
from taskfit.text.names import Columns
from taskfit.workflows.predict import PredictionJob, open_document_input, open_table_input


def predict(
    tasks: Annotated[list[Path], Argument(metavar="TASK", help="Folders, bundles or Hub ids.")],
    source: Annotated[
        Path,
        Argument(
            metavar="INPUT",
            help="A table of texts, or - for stdin; or a folder, a zip or one document.",
        ),
    ],
    output: options.Output = STANDARD_STREAM,
    text_columns: options.TextColumns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    documents: Annotated[
        bool,
        Option(
            "--documents",
            help="Read a .txt INPUT as one document, not as a text on each line.",
            rich_help_panel=options.READING,
        ),
    ] = False,
    raw: Annotated[
        bool, Option("--raw", help="CSV for programs: no guard against formulas, and no BOM.")
    ] = False,
    evidence: Annotated[
        bool, Option("--evidence", help="Add the passage that decided each answer.")
    ] = False,
    abstain_below: options.AbstainBelow = None,
    threshold: options.Threshold = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="The first N rows only.")] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on where an interrupted run with this -o stopped.")
    ] = False,
    cluster: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="Run on the workers of this Dask scheduler.",
            rich_help_panel=options.MACHINE,
        ),
    ] = None,
    runtime: options.Runtime = "auto",
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Add a label, or each field's value, and a confidence to every row or document."""
    limit_threads(threads)  # OCR runs before any task is opened.
    state_policy(Policy.AFTERWARDS)
    locations = find_tasks(tasks)
    specs = [read_spec(location.folder) for location in locations]
    specs = options.with_cutoff_flags(specs, abstain_below, threshold)
    if evidence:
        specs = [spec.with_evidence() for spec in specs]
    chosen_runtime = options.chosen_runtime(runtime, specs)
    if cluster is not None:
        require("cluster", "--cluster")
    if output != STANDARD_STREAM:
        check_output(output, source, locations)
    elif resume:
        raise TaskfitError("Standard output cannot be resumed. Give -o a file, or omit --resume.")

    if documents or holds_documents(source):
        _check_document_flags(source, has_table_flags=bool(text_columns or sheet))
        opening = open_document_input(
            source, specs, encoding=encoding, limit=limit, progress=console.progress
        )
    else:
        given = Columns(text=tuple(text_columns or ()))
        reading = ReadOptions(sheet, encoding)
        opening = open_table_input(source, specs, given=given, options=reading, limit=limit)
    with opening as rows:
        job = PredictionJob(
            locations=locations,
            specs=specs,
            input=rows,
            runtime=chosen_runtime,
            device=device,
            threads=threads,
            cluster=cluster,
            progress=console.progress,
        )
        if output == STANDARD_STREAM:
            tally = job.write_to_standard_output(raw=raw)
        else:
            further = job.further_files(output)
            for path in further:
                check_output(path, source, locations)
            tally = job.write_to_file(output, raw=raw, resume=resume)
            console.notice(f"Wrote {rows.table.count:,} rows to {output}.")
            for path in further:
                console.notice(f"Wrote the rows of a table to {path}.")
    for line in tally.summarise([location.name for location in locations]):
        console.notice(line)


def check_output(output: Path, source: Path, locations: list[TaskLocation]) -> None:
    """Refuse an output that cannot be written, or that is read: as the input, or for a task."""
    inputs = [source]
    if source.is_dir():  # An earlier table of results may lie among the documents.
        inputs = [path for path in list_files(source) if is_document_name(path.name)]
    for location in locations:
        inputs.append(location.folder / TASKS.file)
        for backbone in (head.backbone for head in read_spec(location.folder).heads):
            inputs += [Path(backbone.name), bundled_backbone(location.folder.parent, backbone)]
    check_output_file(output, inputs)


def _check_document_flags(source: Path, *, has_table_flags: bool) -> None:
    if source == STANDARD_STREAM:
        raise TaskfitError("--documents needs a file or a folder, not standard input. Name one.")
    if has_table_flags:
        raise TaskfitError(
            f"{source} is read as documents, which have no columns or sheets. Leave "
            "--text-column and --sheet out."
        )
