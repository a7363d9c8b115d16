"""`taskfit suggest`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.cli.count import LabelledFiles
from taskfit.cli.predict import check_output
from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.model.locate import TaskLocation, find_tasks, read_spec
from taskfit.model.spec import TaskSpec
from taskfit.storage.atomic import check_not_an_input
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
from taskfit.tables.labels import match_labels
from taskfit.tables.table import Table
from taskfit.text.labels import Label
from taskfit.text.names import Columns
from taskfit.text.predictions import log_warnings
from taskfit.workflows.inputs import TextRows
from taskfit.workflows.worksheet import Worksheet

_USUAL_ROWS = 10


def suggest(
    tasks: Annotated[
        list[Path], Argument(metavar="TASK", help="A folder or a Hub id. With --random, several.")
    ],
    source: Annotated[Path, Argument(metavar="INPUT", help="A table, or documents.")],
    wanted: Annotated[
        int | None, Option("-n", min=1, metavar="N", help="How many rows. By default 10.")
    ] = None,
    at_random: Annotated[
        bool, Option("--random", help="Draw them at random, to check for count --checked.")
    ] = False,
    most_likely: Annotated[
        str | None, Option(metavar="LABEL", help="Take those most likely to have this label.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, metavar="SHARE", help="With --most-likely: all this probable."),
    ] = None,
    labelled: LabelledFiles = None,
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
    locations = find_tasks(tasks)
    location = locations[0]
    if len(locations) > 1 and (not at_random or labelled or label_column):
        raise TaskfitError(
            "Several tasks go only with --random, and without --labelled or --label-column. Give "
            "one task."
        )
    if at_random and most_likely is not None:
        raise TaskfitError("--random and --most-likely both choose the rows. Leave one out.")
    if threshold is not None and most_likely is None:
        raise TaskfitError("--threshold is for --most-likely. Name the label, or leave it out.")
    spec = read_spec(location.folder)
    label = None if most_likely is None else _find_label(spec, most_likely)
    choice = ColumnChoice(Columns(text=tuple(text_columns or ()), label=label_column), spec.columns)
    if extension(output) == ".txt":
        raise TaskfitError(f"{output} has no room for the labels. Write CSV instead.")
    if output != STANDARD_STREAM:
        check_output(output, source, locations)
        check_not_an_input(output, labelled or ())
    if at_random or holds_documents(source):
        rows = TextRows.read(source, choice, ReadOptions(sheet, encoding))
        if len(locations) > 1:
            worksheet = _plan_for_several(locations, rows, choice)
        else:
            worksheet = Worksheet.plan(rows.table, spec, choice, rows.texts)
    else:
        table = read_table(source, ReadOptions(sheet, encoding, choice.names))
        worksheet = Worksheet.plan(table, spec, choice)
    for path in labelled or ():
        worksheet = _without_read_rows(worksheet, path, choice, source)
    count = wanted or _USUAL_ROWS
    if at_random:
        from taskfit.workflows.count import draw_random_rows

        drawn = draw_random_rows(len(worksheet.texts), set(worksheet.labelled), count, seed)
        _write_random_rows(worksheet.leave_blank(drawn), count, output)
        return
    if output != STANDARD_STREAM:
        first_rows = worksheet.table.rows[:count]
        check_format(output, replace(worksheet.table, columns=worksheet.columns, rows=first_rows))

    from taskfit.model.task import Task
    from taskfit.workflows.suggest import rank_by_label
    from taskfit.workflows.suggest import suggest as choose_rows

    options.limit_threads(threads)
    fitted = Task.open(location.folder, device, "auto")
    if label is not None:
        with console.progress("Predicting", total=1) as on_progress:
            ranked = rank_by_label(fitted, worksheet.texts, worksheet.labelled, label, on_progress)
        likely = [pair for pair in ranked if pair[1] >= (threshold or 0)]
        likely = likely[: count if threshold is None else wanted]
        write_table(worksheet.with_probabilities(likely), output)
        console.notice(
            f"These are the {len(likely):,} of {len(ranked):,} unread texts that are most likely "
            f"{label!r}. Label them. To bound what is left, give the file as --labelled to suggest "
            "--random, and then to count."
        )
        return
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


def _find_label(spec: TaskSpec, name: str) -> Label:
    labels = spec.labelling("Leave --most-likely out.").labels
    (label,) = match_labels([name], labels)
    if label not in labels:
        raise TaskfitError(
            f"The task has no label {name!r}.{suggestion(name, labels)} Give --most-likely one of "
            f"{listing(labels)}."
        )
    return label


def _plan_for_several(
    locations: list[TaskLocation], rows: TextRows, choice: ColumnChoice
) -> Worksheet:
    specs = [read_spec(location.folder) for location in locations]
    for spec in specs:
        spec.labelling("Draw its rows apart.")
    if not choice.given.text and len({spec.columns.text for spec in specs} - {()}) > 1:
        raise TaskfitError(
            "The tasks were fitted on different columns of text. Give --text-column, or draw for "
            "each apart and give count a --checked for each."
        )
    names = [location.name for location in locations]
    return Worksheet.plan_for_several(rows.table, names, specs, rows.texts)


def _without_read_rows(
    worksheet: Worksheet, path: Path, choice: ColumnChoice, source: Path
) -> Worksheet:
    from taskfit.workflows.checked import CheckedFile, read_screened

    reading = ReadOptions(documents_in=source if holds_documents(source) else None)
    file = CheckedFile(path=path, columns=choice, options=reading)
    read = read_screened(file, worksheet.spec.labelling("Leave --labelled out."), worksheet.texts)
    return replace(worksheet, labelled=sorted({*worksheet.labelled, *read}))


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
