"""Reading what `count` is given, before any model loads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taskfit.errors import TaskfitError
from taskfit.model.spec import TaskSpec
from taskfit.tables.columns import ColumnChoice, column_named
from taskfit.tables.io import ReadOptions, read_table
from taskfit.tables.table import Table
from taskfit.text.labels import LabelSet
from taskfit.text.names import Columns
from taskfit.workflows.checked import CheckedFile, read_checked, read_input_labels, read_screened
from taskfit.workflows.count_columns import CountColumns
from taskfit.workflows.count_task import CountJob
from taskfit.workflows.inputs import TextRows
from taskfit.workflows.worksheet import name_label_columns


@dataclass(frozen=True, kw_only=True)
class CountFiles:
    """The files that the flags name, and how to read them.

    Attributes:
        options: For the input. The other files were saved apart from it.
        checked: One for all tasks, or one for each.
        labelled: Rows of the input that were read, and not drawn at random.
        report: A file that will be replaced, so none of these may name it as a document.
    """

    source: Path
    options: ReadOptions
    columns: Columns
    separator: str | None = None
    checked: Sequence[Path] = ()
    labelled: Sequence[Path] = ()
    report: Path | None = None


def plan_counts(
    names: Sequence[str], specs: Sequence[TaskSpec], files: CountFiles, columns: CountColumns
) -> list[CountJob]:
    """Return each task's job. In a file for several tasks, each has its own column of labels."""
    are_several = len(specs) > 1
    if len(files.checked) not in (0, 1, len(specs)):
        raise TaskfitError("Give --checked once, or once for each task, in their order.")
    if are_several and files.labelled:
        raise TaskfitError("--labelled is for one task. Put the labels in the input's own columns.")
    own_columns = name_label_columns(names, specs, files.columns)
    is_shared = are_several and len(files.checked) == 1
    header = read_table(files.checked[0], ReadOptions()) if is_shared else None
    inputs: dict[tuple[str, ...], TextRows] = {}
    jobs = []
    for number, (name, spec) in enumerate(zip(names, specs, strict=True)):
        output = spec.labelling()
        choice = ColumnChoice(files.columns, spec.columns)
        text_names = files.columns.text or spec.columns.text
        if text_names not in inputs:
            inputs[text_names] = TextRows.read(files.source, choice, files.options)
        rows = inputs[text_names]
        folder = files.source if rows.are_documents else None
        reading = ReadOptions(documents_in=folder, output=files.report)
        file = CheckedFile(path=Path(), columns=choice, options=reading, separator=files.separator)

        labelled: dict[int, LabelSet] = {}
        if own := _choose(choice, rows.table, own_columns[number]) if are_several else choice:
            labelled = read_input_labels(rows.table, own, output, files.separator)
        for path in files.labelled:
            labelled |= read_screened(replace(file, path=path), output, rows.texts)
        checked: dict[int, LabelSet | None] = {}
        if files.checked:
            own = choice if header is None else _choose(choice, header, own_columns[number])
            path = files.checked[0 if is_shared else number]
            if own is None:
                raise TaskfitError(
                    f"{path} has no column for the task {name!r}. Name one "
                    f"{own_columns[number][0]!r}, as suggest --random does when it is given all "
                    "the tasks. Or give --checked once for each task."
                )
            checked = read_checked(replace(file, path=path, columns=own), output, rows.texts)
        jobs.append(
            CountJob.plan(name, rows.texts, rows.table, columns, labelled=labelled, checked=checked)
        )
    return jobs


def _choose(choice: ColumnChoice, table: Table, names: Sequence[str]) -> ColumnChoice | None:
    """Return the choice with the first of these label columns that the table has, if any."""
    for name in names:
        if column_named(table, name) is not None:
            return replace(choice, given=Columns(text=choice.given.text, label=name))
    return None
