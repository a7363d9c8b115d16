"""`taskfit discover`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from taskfit import limits
from taskfit.cli import console, options
from taskfit.cli.predict import check_output
from taskfit.errors import TaskfitError, brief
from taskfit.model.locate import find_task, read_spec
from taskfit.model.outputs.labels import LabelOutput
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.io import STANDARD_STREAM, ReadOptions, check_format, extension, write_table
from taskfit.tables.table import EMPTY, Table, cell_of
from taskfit.text.names import Columns
from taskfit.workflows.inputs import TextRows

if TYPE_CHECKING:
    from taskfit.workflows.discover import Category

_COLUMNS = ["label", "description", "rows", "typical_1", "typical_2", "typical_3"]
_LONGEST_TYPICAL = 500
_LONGEST_SHOWN = 70


def discover(
    source: Annotated[
        Path, Argument(metavar="INPUT", help="A table of texts, or a folder or zip of documents.")
    ],
    count: Annotated[
        int | None,
        Option(
            "-n",
            min=1,
            max=limits.DISCOVERED_CATEGORIES,
            metavar="N",
            help="How many categories. By default it is chosen.",
        ),
    ] = None,
    themes: Annotated[
        bool | None,
        Option(
            "--themes/--no-themes",
            help="Group clauses, so that a text may have several. By default, for reviews.",
            show_default=False,
        ),
    ] = None,
    task: Annotated[
        Path | None,
        Option("--task", metavar="TASK", help="Group only the rows that fit none of its labels."),
    ] = None,
    output: options.Output = STANDARD_STREAM,
    text_columns: options.TextColumns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    generator: Annotated[
        str | None,
        Option(
            metavar="NAME", help="fast, accurate, or a generator.", rich_help_panel=options.MODEL
        ),
    ] = None,
    backbone: Annotated[
        str | None,
        Option(metavar="NAME", help="Or with this model.", rich_help_panel=options.MODEL),
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="For every random choice.")] = 0,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Propose categories for texts, as a file of labels to edit and give to fit --labels."""
    location = None if task is None else find_task(task)
    spec = None if location is None else read_spec(location.folder)
    labelling = None if spec is None else spec.labelling()
    if spec is not None and (generator or backbone):
        raise TaskfitError("--task has its own backbone. Leave --generator and --backbone out.")
    if output != STANDARD_STREAM:
        check_output(output, source, [location] if location else [])
        check_format(output, Table(output.name, _COLUMNS, rows=[], lines=()))
    given = Columns(text=tuple(text_columns or ()))
    choice = ColumnChoice(given, spec.columns if spec else Columns())
    texts = TextRows.read(source, choice, ReadOptions(sheet, encoding)).texts

    from taskfit.model.task import Task
    from taskfit.workflows.discover import propose

    options.limit_threads(threads)
    with console.progress("Finding categories", total=1) as on_progress:
        proposal = propose(
            texts,
            count=count,
            themes=themes,
            task=None if location is None else Task.open(location.folder, device),
            generator=generator,
            backbone=backbone,
            device=device,
            seed=seed,
            on_progress=on_progress,
        )
    categories = proposal.categories
    table = _tabulate(categories, labelling)
    write_table(_as_lines(table) if extension(output) == ".txt" else table, output)
    if output != STANDARD_STREAM and categories:
        _show(categories, len(texts))
    if proposal.sampled:
        console.notice(f"The sizes are estimated from {proposal.sampled:,} random rows.")
    if proposal.themes:
        console.notice(
            "These are themes: a text counts once for each that it has, so fit with --multi-label. "
            "For one category a text, give --no-themes."
        )
    if spec is not None:
        console.notice(f"{proposal.size:,} of {len(texts):,} rows fit none of the task's labels.")
    elif len(categories) == 1 and count != 1:
        console.notice("The texts are all alike, so there is only one category.")
    if output != STANDARD_STREAM:
        console.notice(
            f"Wrote {output}. Rename, merge or delete categories there, then give it to fit as "
            f"--labels, with --unlabelled {source}."
        )


def _tabulate(categories: Sequence["Category"], labelling: LabelOutput | None) -> Table:
    """Return the file of labels. The task's own come first, so that it declares them all."""
    rows = []
    if labelling is not None:
        for entry in labelling.classes:
            rows.append([str(entry.label), entry.description])
    for category in categories:
        typical = [_shorten(quote, _LONGEST_TYPICAL) for quote in category.quotes]
        rows.append([category.name, category.description, cell_of(category.size), *typical])
    for row in rows:
        row += [EMPTY] * (len(_COLUMNS) - len(row))
    return Table("labels", _COLUMNS, rows=rows, lines=())


def _as_lines(table: Table) -> Table:
    """Return the labels as lines of NAME=DESCRIPTION."""
    rows = []
    for name, description, *_ in table.rows:
        if "=" in name:
            raise TaskfitError(f"A .txt file cannot hold the label {brief(name)}. Write CSV.")
        rows.append([f"{name}={description}"])
    return Table(table.source, ["label"], rows=rows, lines=())


def _show(categories: Sequence["Category"], total: int) -> None:
    rows = [["label", "rows", "share", "most typical"]]
    for category in categories:
        typical = _shorten(category.quotes[0], _LONGEST_SHOWN)
        share = category.size / total
        rows.append([category.name, f"{category.size:,}", f"{share:.1%}", typical])
    console.table(rows, "<>><")


def _shorten(text: str, most: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 3] + "..."
