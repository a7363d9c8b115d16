"""Giving a sheet back: the user's own file with columns of results, and its tasks."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from taskfit.errors import TaskfitError, brief
from taskfit.labelling.errors import writing_to_disk
from taskfit.labelling.sheet import Sheet
from taskfit.labelling.upload import temporary_path
from taskfit.model.task import Task
from taskfit.serving.sheets.learner import SheetLearner
from taskfit.serving.sheets.results import count_question, quote_labels
from taskfit.serving.sheets.rows import RowResult, find_feelings, find_problem, find_result
from taskfit.serving.sheets.splits import BATCH, Split, name_batches, name_column
from taskfit.serving.sheets.trainer import Fit
from taskfit.tables.document_rows import TEXT_COLUMN
from taskfit.tables.formats.xlsx_append import append_columns
from taskfit.tables.io import check_format, output_extension, read_table, write_nested, write_table
from taskfit.tables.nested import NestedRows
from taskfit.tables.output import new_names
from taskfit.tables.table import EMPTY, Stream, Table
from taskfit.text.labels import LabelSet
from taskfit.text.predictions import Prediction
from taskfit.workflows.count_results import TaskCounts
from taskfit.workflows.count_workbook import render_workbook
from taskfit.workflows.problem_column import ProblemColumn
from taskfit.workflows.report import render_counts
from taskfit.workflows.results import result_cells

_WORKBOOKS = (".xlsx", ".xlsm", ".xltx", ".xltm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods")


def wait_for_tasks(learner: SheetLearner, *, part: str | None = None) -> dict[str, Task]:
    """Return the tasks once they have learned every answer, by their folders in a download."""
    with _when_fitted(learner, with_predictions=False):
        fits = [fit for fit in learner.trainer.ready_fits if part in (None, fit.request.part.key)]
    if not fits:
        raise TaskfitError(f"The sheet has no task {brief(part)}. Reload the page.")
    return _name_tasks(fits, learner.sheet.name)


@contextmanager
def _when_fitted(learner: SheetLearner, *, with_predictions: bool) -> Iterator[None]:
    """Hold the sheet's lock at a moment when its tasks have every answer, or raise why not."""
    learner.sheet.require_plan()
    learner.retry()

    def is_done() -> bool:
        if not with_predictions:
            return not learner.trainer.is_busy
        learner.watch()
        return learner.count_unswept() == 0

    while True:
        learner.wait_until(is_done)
        with learner.sheet.lock:
            if is_done():  # Else an answer has come in between.
                if learner.trainer.fitting_error is not None:
                    raise TaskfitError(learner.trainer.fitting_error)
                yield
                return


def _name_tasks(fits: Sequence[Fit], sheet_name: str) -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    for number, fit in enumerate(fits, start=1):
        name = "".join(char if char.isalnum() else "_" for char in fit.request.part.name)[:40]
        if len(fits) == 1:
            name = sheet_name
        elif name.casefold() in map(str.casefold, tasks):
            name = f"{name}-{number}"
        if fit.task is not None:
            tasks[name] = fit.task
    return tasks


def write_results(learner: SheetLearner) -> tuple[str, bytes]:
    """Return the extension and the contents of the file, with results from the latest tasks."""
    sheet = learner.sheet
    with _when_fitted(learner, with_predictions=True):
        names, cells = _list_results(learner)
        table = _with_own_types(sheet)
        if sheet.ledger.batches:
            titles = name_batches(sheet)
            names = [*new_names([*table.columns, *names], [BATCH]), *names]
            cells = [[titles[sheet.upload.batch_of(n)], *row] for n, row in enumerate(cells)]
        fits = learner.trainer.ready_fits
    output = ProblemColumn.choose(
        [*table.columns, *names],
        of_documents=sheet.record.holds_documents,
        is_needed=any(row[-1] for row in cells),
    )
    rows = [output.columns, *map(output.fill, table.rows, cells)]
    with writing_to_disk():
        is_whole = table.sheet is not None and table.has_header and not sheet.ledger.batches
        if is_whole and sheet.upload_path.suffix not in _OTHER_WORKBOOKS:
            names, *cells = (list(map(_flattened, row[len(table.columns) :])) for row in rows)
            suffix = sheet.upload_path.suffix
            with temporary_path("results") as path:
                append_columns(sheet.upload_path, path, table=table, names=names, cells=cells)
                return suffix if suffix in _WORKBOOKS else ".xlsx", path.read_bytes()
        if sheet.record.holds_documents:  # Their texts are left out, as `predict` does.
            for row in rows:
                del row[TEXT_COLUMN]
        inner = [
            c.nested for fit in fits if fit.task for c in fit.task.spec.output_columns if c.nested
        ]
        filled = next((row for row in rows[1:] if any(isinstance(c, NestedRows) for c in row)), [])
        positions = [n for n, cell in enumerate(filled) if isinstance(cell, NestedRows)]
        table = replace(table, columns=rows[0], rows=rows[1:], has_header=True)
        return _write_table(sheet, table, dict(zip(positions, inner, strict=False)))


def write_report(learner: SheetLearner, split: Split, kind: str) -> bytes:
    """Return the counts of every question with labels, as a page or as a workbook."""
    sheet = learner.sheet
    with _when_fitted(learner, with_predictions=True):
        rows, breakdown = split.read(sheet)
        questions = [question for question in sheet.plan.active_questions if question.has_labels]
        counted = [count_question(learner, q, rows, breakdown, q.spell) for q in questions]
    if not questions:
        raise TaskfitError("A report counts labels, and this file has only fields. Download it.")
    by = [name_column(sheet, column) for column in (split.by, split.also_by)]
    tasks = [
        TaskCounts(
            name=question.name,
            counts=replace(counts, quotes=dict(quote_labels(learner, question.id).items())),
            by=" / ".join(filter(None, by)) or None,
            compare=name_column(sheet, split.compare),
            weight=name_column(sheet, split.weight),
        )
        for question, counts in zip(questions, counted, strict=True)
        if counts is not None
    ]
    return render_workbook(tasks) if kind == "xlsx" else render_counts(tasks, sheet.record.title)


def _flattened(cell: str) -> str:
    return str(cell) if isinstance(cell, NestedRows) else cell


def _list_results(learner: SheetLearner) -> tuple[list[str], list[list[str]]]:
    """Return the new columns' names, and each row's results, who gave them, and its problem."""
    sheet = learner.sheet
    taken = sheet.upload.table.columns
    names: list[str] = []
    source_names: list[str] = []
    cells: list[list[str]] = [[] for _ in sheet.texts]
    sources: list[list[str]] = [[] for _ in sheet.texts]
    for fit in learner.trainer.ready_fits:
        assert fit.task is not None
        spec = fit.task.spec
        questions = fit.request.part.questions
        for question, columns in zip(questions, spec.output_columns, strict=True):
            wanted = question.name_columns(columns.names())
            *result_names, source_name = new_names([*taken, *names, *source_names], wanted)
            names += result_names
            source_names.append(source_name)
        for row, text in enumerate(sheet.texts):
            results = [find_result(learner, question, row) for question in questions]
            felt = find_feelings(learner, questions[0], text)
            cells[row] += result_cells(spec, text, _to_predictions(fit, results, felt))
            sources[row] += [_name_giver(result) for result in results]
    for row, row_sources in enumerate(sources):
        cells[row] += [*row_sources, find_problem(learner, row)]
    return names + source_names, cells


def _name_giver(result: RowResult | None) -> str:
    """An LLM's answer is marked as the model's, so that nothing takes it for the truth."""
    return EMPTY if result is None else "model" if result.source == "llm" else result.source


def _to_predictions(
    fit: Fit, results: Sequence[RowResult | None], felt: Mapping[str, str]
) -> list[Prediction]:
    """Return each result as a prediction. An answer is one of confidence 1."""
    separator = getattr(fit.task and fit.task.spec.outputs[0], "separator", LabelSet.separator)
    predictions = []
    for question, result in zip(fit.request.part.questions, results, strict=True):
        if result is None:
            predictions.append(Prediction(None, 0.0))
        elif result.prediction is not None:
            predictions.append(result.prediction)
        else:
            prediction = question.as_prediction(result.values, separator)
            if felt:
                keys = question.identify(question.spell(result.values))
                items = (Prediction(question.spell([k])[0], 1.0, parsed=felt.get(k)) for k in keys)
                prediction = replace(prediction, items=tuple(items))
            predictions.append(prediction)
    return predictions


def _with_own_types(sheet: Sheet) -> Table:
    """Return the rows with the types that JSON and Parquet gave them, which are not stored."""
    table = sheet.upload.table
    if table.delimiter is None and table.sheet is None and not sheet.record.holds_documents:
        with suppress(TaskfitError):
            reread = read_table(sheet.upload_path)
            if (reread.columns, reread.rows) == (table.columns, table.rows):
                return reread
    return table


def _write_table(
    sheet: Sheet, table: Table, nested: Mapping[int, Sequence[str]]
) -> tuple[str, bytes]:
    is_workbook = sheet.record.holds_documents or table.sheet is not None
    suffix = ".xlsx" if is_workbook else output_extension(sheet.record.file)
    try:
        check_format(Path(f"results{suffix}"), table)
    except TaskfitError:  # Such as a cell that is too long for a workbook.
        suffix = ".csv"
    if table.delimiter is not None:  # In a delimited file, a title is only some further rows.
        rows = [*table.above_header, table.columns, *table.rows]
        table = replace(table, columns=rows[0], rows=rows[1:], lines=())
    with temporary_path(f"results{suffix}") as path:
        if suffix == ".xlsx":
            key = 0 if sheet.record.holds_documents else None
            write_nested(Stream.of(table), path, nested, key=key, raw=False)
        else:
            write_table(table, path, delimiter=table.delimiter)
        return suffix, path.read_bytes()
