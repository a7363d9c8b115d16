"""The answer to a sheet's questions: counts with their margins, and how right the model is."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean

from taskfit.labelling.plan import PlanPart
from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.suggestions import list_random_sample
from taskfit.metrics.intervals import wilson_by_rows
from taskfit.serving.sheets.learner import SheetLearner
from taskfit.serving.sheets.rows import find_feelings, find_result
from taskfit.serving.sheets.splits import Split
from taskfit.serving.sheets.views import Accuracy, LabelResults, PartResults, ValueResults
from taskfit.text.labels import Label
from taskfit.workflows.count import count_labels
from taskfit.workflows.count_columns import Breakdown
from taskfit.workflows.count_quotes import find_quotes
from taskfit.workflows.count_results import FEWEST_CHECKED, Counts, Quote

_COMMONEST = 5
_QUOTES = 3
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


def describe_results(learner: SheetLearner, split: Split) -> list[PartResults]:
    """Return the counts and the accuracy of each part."""
    rows, breakdown = split.read(learner.sheet)
    results = []
    for part in learner.sheet.plan.parts:
        counts: dict[str, LabelResults | ValueResults | None] = {}
        for question in part.questions:
            if question.has_labels:
                counts[question.id] = _describe_counts(learner, question, rows, breakdown)
            else:
                counts[question.id] = _count_values(learner, question, rows)
        estimate = _estimate_accuracy(learner, part)
        results.append(PartResults(part=part.key, counts=counts, estimate=estimate))
    return results


def count_question(
    learner: SheetLearner,
    question: PlanQuestion,
    rows: Sequence[int],
    breakdown: Breakdown,
    spell: Callable[[Sequence[str]], Sequence[str]] = list,
) -> Counts | None:
    """Return the counts, or None until the model has read every row that they need.

    `spell` turns label ids into what the counts call them.
    """
    sheet = learner.sheet
    answers = sheet.answers(question)
    is_complete = all(map(answers.find, rows))
    sample = list_random_sample(sheet, question)
    predicted: list[Sequence[str]] = []
    feelings: list[Mapping[Label, str]] = []
    labelled = {}
    checked = {}
    for position, row in enumerate(rows):
        answer = answers.find(row)
        if row in sample and not is_complete:
            drawn = sample[row]
            checked[position] = None if drawn is None else spell(drawn)
        elif answer is not None:
            labelled[position] = spell(answer.values)
        guess = learner.guess(question, sheet.texts[row])
        if guess is None and position not in labelled:
            return None
        predicted.append(() if guess is None else spell(guess.values))
        felt = find_feelings(learner, question, sheet.texts[row])
        feelings.append({spell([key])[0]: feeling for key, feeling in felt.items()})
    return count_labels(
        spell([label.id for label in question.active_labels]),
        predicted,
        labelled=labelled,
        checked=checked,
        groups=breakdown.groups,
        multi_label=question.many,
        weights=breakdown.weights,
        waves=breakdown.waves,
        feelings=feelings,
        allow_unchecked_waves=True,
    )


def quote_labels(learner: SheetLearner, question_id: str) -> dict[str, list[Quote]]:
    """Return typical passages by label name, once a task can find them. Do not hold the lock."""
    with learner.sheet.lock:
        sheet, fits = learner.sheet, learner.trainer.ready_fits
        question, texts = sheet.plan.find(question_id), sheet.texts
        task = next((fit.task for fit in fits if fit.request.part.key == question_id), None)
        results = (find_result(learner, question, row) for row in range(len(texts)))
        names = [question.spell(result.values) if result else [] for result in results]
    if task is None:
        return {}
    known = {str(label): label for label in task.spec.labelling().labels}
    labels = [[known[name] for name in row if name in known] for row in names]
    find = partial(find_quotes, task, texts, labels, _QUOTES)
    return {str(k): each for k, each in learner.service.queue_change(find).result()[0].items()}


def _describe_counts(
    learner: SheetLearner, question: PlanQuestion, rows: Sequence[int], breakdown: Breakdown
) -> LabelResults | None:
    counts = count_question(learner, question, rows, breakdown)
    if counts is None:
        return None
    total = counts.total
    unread = total.rows - total.labelled + total.checked
    return LabelResults(
        total=total,
        groups=counts.groups,
        waves=counts.waves,
        changes=counts.changes,
        feelings=counts.feelings,
        effective_rows=counts.effective_rows,
        is_corrected=counts.is_corrected,
        is_complete=total.labelled == total.rows,
        checks_needed=max(min(FEWEST_CHECKED, unread) - total.checked - total.skipped, 1),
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
        values.update(set(field.spell(result.values)))
        filled += bool(result.values)
    return ValueResults(rows=len(rows), filled=filled, commonest=values.most_common(_COMMONEST))
