"""The answer to a sheet's questions: counts with their margins, and how right the model is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

from taskfit.errors import TaskfitError
from taskfit.metrics.extraction import matches
from taskfit.metrics.intervals import wilson
from taskfit.serving.sheets.fit_requests import find_held_back
from taskfit.serving.sheets.learner import Learner
from taskfit.serving.sheets.plan import Part, Question
from taskfit.serving.sheets.rows import find_result
from taskfit.serving.sheets.sheet import Sheet
from taskfit.workflows.count import FEWEST_CHECKED, count_labels
from taskfit.workflows.groups import group_names

Dates = Literal["", "no", "dmy", "mdy"]

_COMMONEST_VALUES = 5
_WIDEST_USEFUL_INTERVAL = 0.4


def estimate_accuracy(learner: Learner, part: Part) -> dict[str, Any] | None:
    """Score the predictions for the rows that are held back. In an extractor, each field counts."""
    outcomes = []
    rows = set()
    for question in part.questions:
        for answer in learner.sheet.answers(question).checks:
            guess = learner.guess(question, learner.sheet.texts[answer.row])
            if guess is None:
                continue
            rows.add(answer.row)
            if question.kind == "field":
                outcomes.append(matches(list(answer.values), list(guess.values)))
            else:
                outcomes.append(set(answer.values) == set(guess.values))
    if not outcomes:
        return None
    return {
        "accuracy": sum(outcomes) / len(outcomes),
        "interval": wilson(sum(outcomes), len(outcomes)),
        "rows": len(rows),
    }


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
                held_back = find_held_back(sheet, part)
                counts[question.id] = _count_labels(learner, question, rows, groups, held_back)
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
    learner: Learner,
    question: Question,
    rows: Sequence[int],
    groups: list[str] | None,
    held_back: set[str],
) -> dict[str, Any] | None:
    """Return the counts, corrected by the random rows, or None until every row is predicted.

    A row that the task has learned is predicted as its answer. One that is held back is predicted
    by the task, so that it shows how the task errs on the rows that nobody has answered.
    """
    sheet = learner.sheet
    answers = sheet.answers(question)
    is_complete = all(map(answers.find, rows))
    predicted = []
    for row in rows:
        answer = answers.find(row)
        if answer is not None and (is_complete or sheet.texts[row] not in held_back):
            predicted.append(tuple(answer.values))
            continue
        guess = learner.guess(question, sheet.texts[row])
        if guess is None:
            return None
        predicted.append(tuple(guess.values))
    checked = _list_random_sample(learner, question, rows)
    counts = count_labels(
        [label.id for label in question.active_labels],
        predicted,
        checked=checked,
        groups=groups,
        multi_label=question.many,
    )
    return {
        "total": asdict(counts.total),
        "groups": [asdict(group) for group in counts.groups],
        "is_corrected": counts.is_corrected,
        "is_complete": is_complete,
        "checks_needed": max(FEWEST_CHECKED - len(checked), 1),
    }


def _list_random_sample(
    learner: Learner, question: Question, rows: Sequence[int]
) -> dict[int, tuple[str, ...]]:
    """Return, by position in `rows`, the answers up to the first open row of the random order."""
    sheet = learner.sheet
    positions = {row: position for position, row in enumerate(rows)}
    sample = {}
    for row in filter(positions.__contains__, sheet.upload.random_order):
        answer = sheet.answers(question).find(row)
        if answer is not None:
            sample[positions[row]] = tuple(answer.values)
        elif not sheet.is_skipped(row):
            break
    return sample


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
