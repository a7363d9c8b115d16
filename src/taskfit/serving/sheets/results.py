"""The answer to a sheet's questions: counts with their margins, and how right the model is."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from taskfit.errors import TaskfitError
from taskfit.labelling.plan import PlanPart
from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.sheet import Sheet
from taskfit.labelling.suggestions import list_random_sample
from taskfit.metrics.intervals import wilson_by_rows
from taskfit.serving.sheets.learner import SheetLearner
from taskfit.serving.sheets.rows import find_result
from taskfit.serving.sheets.views import Accuracy, LabelResults, PartResults, ValueResults
from taskfit.workflows.count import count_labels
from taskfit.workflows.count_results import FEWEST_CHECKED
from taskfit.workflows.groups import group_names

Dates = Literal["", "no", "dmy", "mdy"]

_COMMONEST = 5
_WIDEST_USEFUL_INTERVAL = 0.4


def _estimate_accuracy(learner: SheetLearner, part: PlanPart) -> Accuracy | None:
    """Score the predictions for the random rows, once that is telling. Each field counts.

    A skipped row may be right or wrong, so it counts against both ends of the interval.
    """
    rows: dict[int, list[bool | None]] = defaultdict(list)
    for question in part.questions:
        for row, values in list_random_sample(learner.sheet, question).items():
            guess = learner.guess(question, learner.sheet.texts[row])
            if guess is not None:
                outcome = None if values is None else question.is_right(values, guess.values)
                rows[row].append(outcome)
    judged = [outcome for row in rows.values() for outcome in row if outcome is not None]
    if not judged or len(rows) < FEWEST_CHECKED:
        return None
    low, _ = wilson_by_rows([[outcome is True for outcome in row] for row in rows.values()])
    _, high = wilson_by_rows([[outcome is not False for outcome in row] for row in rows.values()])
    accuracy = Accuracy(accuracy=fmean(judged), interval=(low, high), rows=len(rows))
    return accuracy if high - low <= _WIDEST_USEFUL_INTERVAL else None


def describe_results(learner: SheetLearner, *, by: int | None, dates: Dates) -> list[PartResults]:
    """Return the counts and the accuracy of each part, split by a column if one is given."""
    sheet = learner.sheet
    rows = [row for row, text in enumerate(sheet.texts) if text]
    groups = None if by is None else _name_groups(sheet, rows, by, dates)
    results = []
    for part in sheet.plan.parts:
        counts: dict[str, LabelResults | ValueResults | None] = {}
        for question in part.questions:
            if question.kind == "field":
                counts[question.id] = _count_values(learner, question, rows)
            else:
                counts[question.id] = _count_labels(learner, question, rows, groups)
        estimate = _estimate_accuracy(learner, part)
        results.append(PartResults(part=part.key, counts=counts, estimate=estimate))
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


def _count_labels(
    learner: SheetLearner, question: PlanQuestion, rows: Sequence[int], groups: list[str] | None
) -> LabelResults | None:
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
    return LabelResults(
        total=counts.total,
        groups=counts.groups,
        is_corrected=counts.is_corrected,
        is_complete=is_complete,
        checks_needed=max(min(FEWEST_CHECKED, len(rows) - len(labelled)) - len(checked), 1),
    )


def _count_values(
    learner: SheetLearner, field: PlanQuestion, rows: Sequence[int]
) -> ValueResults | None:
    """Return how many rows have the field and its commonest values, once all are predicted."""
    values: Counter[str] = Counter()
    filled = 0
    for row in rows:
        result = find_result(learner, field, row)
        if result is None:
            return None
        values.update(set(result.values))
        filled += bool(result.values)
    return ValueResults(rows=len(rows), filled=filled, commonest=values.most_common(_COMMONEST))
