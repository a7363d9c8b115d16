"""The answer to a sheet's questions: counts with their margins, and how right the model is."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any, Literal

from taskfit.errors import TaskfitError
from taskfit.metrics.extraction import matches
from taskfit.metrics.intervals import wilson_by_rows
from taskfit.serving.sheets.learner import Learner
from taskfit.serving.sheets.plan import Part, Question
from taskfit.serving.sheets.rows import find_result, list_random_sample
from taskfit.serving.sheets.sheet import Sheet
from taskfit.workflows.count import FEWEST_CHECKED, count_labels
from taskfit.workflows.groups import group_names

Dates = Literal["", "no", "dmy", "mdy"]

_COMMONEST_VALUES = 5
_WIDEST_USEFUL_INTERVAL = 0.4


def estimate_accuracy(learner: Learner, part: Part) -> dict[str, Any] | None:
    """Score the predictions for the random rows. In an extractor, each field counts.

    A skipped row may be right or wrong, so it counts against both ends of the interval.
    """
    rows: dict[int, list[bool | None]] = defaultdict(list)
    for question in part.questions:
        is_right = matches if question.kind == "field" else lambda a, b: set(a) == set(b)
        for row, values in list_random_sample(learner.sheet, question).items():
            guess = learner.guess(question, learner.sheet.texts[row])
            if guess is not None:
                rows[row].append(None if values is None else is_right(values, guess.values))
    judged = [outcome for row in rows.values() for outcome in row if outcome is not None]
    if not judged:
        return None
    low, _ = wilson_by_rows([[outcome is True for outcome in row] for row in rows.values()])
    _, high = wilson_by_rows([[outcome is not False for outcome in row] for row in rows.values()])
    return {"accuracy": fmean(judged), "interval": (low, high), "rows": len(rows)}


def describe_results(learner: Learner, *, by: int | None, dates: Dates) -> list[dict[str, Any]]:
    """Return the counts and the accuracy of each part, split by a column if one is given."""
    sheet = learner.sheet
    rows = [row for row, text in enumerate(sheet.texts) if text]
    groups = None if by is None else _name_groups(sheet, rows, by, dates)
    results = []
    for part in sheet.plan.parts:
        counts = {}
        for question in part.questions:
            if question.kind == "field":
                counts[question.id] = _count_values(learner, question, rows)
            else:
                counts[question.id] = _count_labels(learner, question, rows, groups)
        estimate = _keep_if_telling(estimate_accuracy(learner, part))
        results.append({"part": part.key, "counts": counts, "estimate": estimate})
    return results


def _name_groups(sheet: Sheet, rows: Sequence[int], column: int, dates: Dates) -> list[str]:
    sheet.upload.check_columns([column])
    cells = [sheet.upload.table.rows[row][column] for row in rows]
    if dates == "no":
        return group_names(cells, by_month=False)
    try:
        return group_names(cells, date_order=dates or None)
    except TaskfitError as error:
        message = str(error).replace("Add --date-order dmy or mdy", "Say which under 'Dates'")
        raise TaskfitError(message) from None


def _keep_if_telling(estimate: dict[str, Any] | None) -> dict[str, Any] | None:
    if estimate is None or estimate["rows"] < FEWEST_CHECKED:
        return None
    low, high = estimate["interval"]
    return estimate if high - low <= _WIDEST_USEFUL_INTERVAL else None


def _count_labels(
    learner: Learner, question: Question, rows: Sequence[int], groups: list[str] | None
) -> dict[str, Any] | None:
    """Return the counts, or None until the model has read every row that they need."""
    sheet = learner.sheet
    answers = sheet.answers(question)
    is_complete = all(map(answers.find, rows))
    sample = list_random_sample(sheet, question)
    predicted: list[Sequence[str]] = []
    labelled = {}
    checked = {}
    for position, row in enumerate(rows):
        answer = answers.find(row)
        if row in sample and not is_complete:
            checked[position] = sample[row]
        elif answer is not None:
            labelled[position] = answer.values
        guess = learner.guess(question, sheet.texts[row])
        if guess is None and position not in labelled:
            return None
        predicted.append(() if guess is None else guess.values)
    counts = count_labels(
        [label.id for label in question.active_labels],
        predicted,
        labelled=labelled,
        checked=checked,
        groups=groups,
        multi_label=question.many,
    )
    return {
        "total": asdict(counts.total),
        "groups": [asdict(group) for group in counts.groups],
        "is_corrected": counts.is_corrected,
        "is_complete": is_complete,
        "checks_needed": max(min(FEWEST_CHECKED, len(rows) - len(labelled)) - len(checked), 1),
    }


def _count_values(learner: Learner, field: Question, rows: Sequence[int]) -> dict[str, Any] | None:
    """Return how many rows have the field and its commonest values, once all are predicted."""
    values: Counter[str] = Counter()
    filled = 0
    for row in rows:
        result = find_result(learner, field, row)
        if result is None:
            return None
        values.update(set(result.values))
        filled += bool(result.values)
    return {"rows": len(rows), "filled": filled, "commonest": values.most_common(_COMMONEST_VALUES)}
