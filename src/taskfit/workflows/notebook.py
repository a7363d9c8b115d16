"""`count` and `evaluate` for Python: the commands' results, which a notebook shows as tables."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, cast

from taskfit.errors import TaskfitError, brief
from taskfit.estimators.base import TaskEstimator
from taskfit.estimators.loading import load
from taskfit.metrics.evaluation import Evaluation
from taskfit.model.outputs.labels import LabelOutput
from taskfit.model.outputs.named import definitions_of
from taskfit.model.progress import ignore_progress
from taskfit.model.task import Task
from taskfit.model.validation import as_column, as_label_sets, as_labelled_rows, as_labels, as_texts
from taskfit.tables.labels import match_labels
from taskfit.tables.table import Table, cell_of
from taskfit.text.labels import Label, LabelSet
from taskfit.workflows.checked import warn_of_unknown_labels
from taskfit.workflows.count_columns import CountColumns
from taskfit.workflows.count_figures import tabulate_findings, tabulate_shares
from taskfit.workflows.count_results import counts_as_json
from taskfit.workflows.count_task import CountJob, count_with_tasks
from taskfit.workflows.evaluate import Goals, score_classifier, score_extractor
from taskfit.workflows.report import render_tables, tabulate_scores

log = logging.getLogger(__name__)

GivenTask = TaskEstimator | str | os.PathLike[str]
Answers = Mapping[int, Any]


class Result(dict[str, Any]):
    """The dictionary that a command prints with `--json`. A notebook shows it as tables."""

    _html = ""

    @classmethod
    def of(cls, document: Mapping[str, Any], html: str) -> "Result":
        result = cls(json.loads(json.dumps(document)))
        result._html = html
        return result

    def _repr_html_(self) -> str:
        return self._html


def evaluate(
    task: GivenTask,
    texts: Any,
    answers: Any,
    *,
    wanted_accuracy: float = 0.9,
    wanted_recall: float | None = None,
) -> dict[str, Any]:
    """Score a task on labelled texts that it was not fitted on. Empty texts are left out.

    Args:
        task: A fitted `Classifier` or `Extractor`, or what `load` takes.
        texts: A list or a column.
        answers: The truth for each text, as `fit` takes it.
        wanted_accuracy: The accuracy for which to find a cut-off.
        wanted_recall: The share of each label's rows for which to find one.

    Returns:
        What `taskfit evaluate --json` prints. A notebook shows it as a table.
    """
    fitted = _open(task)
    goals = Goals(accuracy=wanted_accuracy, recall=wanted_recall)
    goals.check(fitted.spec)
    texts = as_texts(texts)
    fields = fitted.spec.fields
    truth: Sequence[Any]
    if fields:
        rows = as_labelled_rows(texts, answers, definitions_of(fields))
        truth = [values or None for _, values in rows]
    else:
        truth = _as_truth(answers, fitted.spec.labelling())
        _check_length("answers", truth, texts)
    kept = [position for position in _find_texts(texts) if truth[position] is not None]
    if not kept:
        raise TaskfitError("No text has an answer. Give some to score against.")
    texts, truth = [texts[p] for p in kept], [truth[p] for p in kept]
    evaluation: Evaluation
    if fields:
        evaluation = score_extractor(fitted, texts, truth, ignore_progress)
    else:
        evaluation = score_classifier(fitted, texts, truth, goals, ignore_progress)
    for warning in evaluation.warnings():
        log.warning("%s", warning)
    html = render_tables(None, evaluation.summarise(), [tabulate_scores(evaluation)])
    return Result.of(evaluation.as_json(), html)


def count(
    task: GivenTask | Sequence[GivenTask],
    texts: Any,
    *,
    checked: Answers | Sequence[Answers] | None = None,
    labelled: Answers | Sequence[Answers] | None = None,
    by: Any = None,
    weights: Any = None,
    compare: Any = None,
    quotes: int = 0,
    date_order: str | None = None,
) -> dict[str, Any]:
    """Count the texts of each label. Empty ones are left out. A column is as long as `texts`.

    Args:
        task: A fitted `Classifier` or what `load` takes; or a list of them.
        texts: A list or a column.
        checked: By position, the true label or labels of rows that were drawn at random, which
            correct the counts. None is a row that was skipped. For several tasks, one for each.
        labelled: Likewise for rows that were chosen in any other way. They count exactly.
        by: A list of columns, or a mapping from names to columns, to count by.
        weights: A column of survey weights.
        compare: A column of waves. Each is compared with the one before.
        quotes: How many typical passages to give for each label.
        date_order: `"dmy"` or `"mdy"`, for dates such as 03/04/2026.

    Returns:
        What `taskfit count --json` prints. A notebook shows it as tables.

    Examples:
        >>> from taskfit import Classifier, count
        >>> topics = Classifier(["billing", "delivery"]).fit()
        >>> counts = count(topics, ["My parcel is late", "I was charged twice"], weights=[3, 1])
        >>> [(entry["label"], entry["share"]) for entry in counts["labels"]]
        [('delivery', 0.75), ('billing', 0.25)]
    """
    if not isinstance(quotes, Integral) or quotes < 0:
        raise TaskfitError(f"quotes is {brief(quotes)}. Use a whole number from 0 up.")
    given = list(task) if isinstance(task, list | tuple) else [cast(GivenTask, task)]
    if not given:
        raise TaskfitError("The list of tasks is empty. Give a classifier.")
    tasks = list(map(_open, given))
    texts = as_texts(texts)
    kept = _find_texts(texts)
    table, columns = _as_table(texts, kept, by, weights, compare, date_order)
    jobs = []
    for number, fitted in enumerate(tasks):
        output = fitted.spec.labelling("Use predict.")
        known, drawn = (
            _as_answers(what, _for_task(what, answers, number, len(tasks)), output, texts, kept)
            for what, answers in (("labelled", labelled), ("checked", checked))
        )
        source = given[number]
        job = CountJob.plan(
            f"task {number + 1}" if isinstance(source, TaskEstimator) else Path(source).name,
            [texts[position] for position in kept],
            table,
            columns,
            labelled={p: labels for p, labels in known.items() if labels is not None},
            checked=drawn,
        )
        jobs.append(job)
    results = count_with_tasks(tasks, jobs, quotes=quotes, on_progress=ignore_progress)
    html = ""
    for result in results:
        tables = [*tabulate_shares(result), *tabulate_findings(result)]
        html += render_tables(result.name if results[1:] else None, result.counts.notes(), tables)
    return Result.of(counts_as_json(results), html)


def _open(task: object) -> Task:
    if isinstance(task, str | os.PathLike):
        return load(task).task_
    if not isinstance(task, TaskEstimator):
        raise TaskfitError(f"The task is {brief(task)}. Give a fitted one, or its folder.")
    return task.task_


def _find_texts(texts: Sequence[str]) -> list[int]:
    """Return the positions of the texts that are not empty."""
    kept = [position for position, text in enumerate(texts) if text.strip()]
    if not kept:
        raise TaskfitError("No row has a text. Give some texts.")
    if len(kept) < len(texts):
        log.warning("Rows without a text are left out: %d.", len(texts) - len(kept))
    return kept


def _check_length(what: str, values: Sequence[object], texts: Sequence[str]) -> None:
    if len(values) != len(texts):
        raise TaskfitError(
            f"There are {len(texts):,} texts, and {what} has {len(values):,} values. Give one for "
            "each text."
        )


def _as_truth(answers: Any, output: LabelOutput) -> list[LabelSet | None]:
    """Return each answer's labels, spelled as the task knows them. A null is no answer."""
    values = as_column(answers, "answers")
    given = [value for value in values if value is not None]
    sets = as_label_sets(given) if output.multi_label else [[label] for label in as_labels(given)]
    every = iter(match_labels([str(label) for row in sets for label in row], output.labels))
    truth = iter([dict.fromkeys([next(every) for _ in row]) for row in sets])
    return [None if v is None else LabelSet.of(next(truth), output.separator) for v in values]


def _for_task(what: str, answers: Any, number: int, tasks: int) -> Mapping[Any, Any]:
    if answers is None:
        return {}
    each = answers if isinstance(answers, list | tuple) else [answers]
    if len(each) != tasks or not hasattr(each[number], "items"):
        raise TaskfitError(
            f"Give {what} as a mapping from a text's position to its label, such as "
            "{0: 'billing'}. For several tasks, give a list with one for each."
        )
    return dict(each[number].items())


def _as_answers(
    what: str, answers: Mapping[Any, Any], output: LabelOutput, texts: list[str], kept: list[int]
) -> dict[int, Sequence[Label] | None]:
    """Return the answers by position among the `kept` texts."""
    for position in answers:
        if not isinstance(position, Integral) or not 0 <= int(position) < len(texts):
            raise TaskfitError(
                f"{what} has the row {brief(position)}. Rows are positions from 0 to "
                f"{len(texts) - 1}, not a data frame's index: reset_index makes them the same."
            )
    truth = dict(zip(answers, _as_truth(list(answers.values()), output), strict=True))
    warn_of_unknown_labels(what, filter(None, truth.values()), output)
    return {number: truth[position] for number, position in enumerate(kept) if position in truth}


def _as_table(
    texts: list[str], kept: list[int], by: Any, weights: Any, compare: Any, date_order: str | None
) -> tuple[Table, CountColumns]:
    """Return the columns' `kept` rows as the command would read them from a file."""
    cells: dict[str, list[str]] = {}

    def add(column: Any, what: str, name: object = None) -> str:
        values = as_column(column, f"values of {what}")
        _check_length(what, values, texts)
        title = str(name or getattr(column, "name", None) or what)
        while title in cells:
            title += "'"
        cells[title] = [cell_of(values[position]) for position in kept]
        return title

    if hasattr(by, "columns"):
        by = {name: by[name] for name in getattr(by, "column_names", by.columns)}
    if isinstance(by, Mapping):
        names = [add(column, "by", name) for name, column in by.items()]
    elif isinstance(by, list | tuple) and all(map(_is_column, by)):
        names = [add(column, "by") for column in by]
    else:
        names = [] if by is None else [add(by, "by")]
    columns = CountColumns(
        by=names,
        compare=None if compare is None else add(compare, "compare"),
        weight=None if weights is None else add(weights, "weights"),
        date_order=date_order,
    )
    rows = list(map(list, zip(*cells.values(), strict=True)))
    return Table("The columns", list(cells), rows, kept, unit="position"), columns


def _is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)
