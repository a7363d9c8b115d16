"""What a new plan would do to a sheet's answers, in words for the user to agree to."""

from collections import Counter

from taskfit.errors import listing
from taskfit.labelling.answers import Answers
from taskfit.labelling.plan import Plan
from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.sheet import Sheet
from taskfit.workflows.count_results import FEWEST_CHECKED


def describe_effects(sheet: Sheet, plan: Plan) -> list[str]:
    """Return a sentence for each way in which a prepared plan changes which answers count."""
    texts = sheet.upload.texts(plan.text_columns)
    effects = []
    answered_rows: set[int] = set()
    for question in sheet.plan.active_questions:
        before = sheet.answers(question)
        changed = plan.find(question.id)
        file_labels = changed.read_file(sheet.upload, texts)
        after = Answers(changed, sheet.ledger, texts, file_labels)
        effects += _describe_moves(question, changed, before, after)
        effects += _describe_losses(changed, before, after)
        effects += _describe_margins(changed, before, after)
        newly_unlearnable = 0
        for row, answer in after.by_row.items():
            if answer.source == "person":
                answered_rows.add(row)
            if texts[row] != sheet.texts[row]:
                newly_unlearnable += bool(question.find_unlearnable(texts[row], answer.values))
        if newly_unlearnable:
            effects.append(
                f"{changed.name}: the new text does not hold the value of "
                f"{_count(newly_unlearnable, 'answer')}. They are kept, but teach nothing."
            )
    if answered_rows and set(plan.text_columns) != set(sheet.plan.text_columns):
        columns = listing(sheet.upload.table.columns[column] for column in plan.text_columns)
        effects.append(
            f"You answered {_count(len(answered_rows), 'row')} while reading other columns. The "
            f"answers stay with their rows, and will be learned from {columns}."
        )
    return effects


def _describe_moves(
    old: PlanQuestion, question: PlanQuestion, before: Answers, after: Answers
) -> list[str]:
    restored = {label.id for label in old.labels} - {label.id for label in old.active_labels}
    moves: Counter[tuple[str, str]] = Counter()
    for row, answer in after.by_row.items() if question.has_labels else ():
        earlier = before.by_row.get(row)
        if row in before.set_aside and restored.isdisjoint(answer.values):
            moves["set aside", listing(question.spell(answer.values))] += 1
        for value in earlier.values if earlier else ():
            (now,) = question.resolve([value])
            if now != value:
                moves[listing(question.spell([value])), listing(question.spell([now]))] += 1
    return [
        f"{question.name}: {_count(rows, 'answer')} will go from {source} to {target}."
        for (source, target), rows in moves.items()
    ]


def _describe_margins(question: PlanQuestion, before: Answers, after: Answers) -> list[str]:
    earlier, left = len(before.checks), len(after.checks)
    if left >= earlier or earlier < FEWEST_CHECKED or question.removed:
        return []
    return [
        f"{question.name}: {earlier - left:,} of the {earlier:,} random rows will have no answer. "
        "The margins of the results are wider, or gone, until you answer them again."
    ]


def _describe_losses(question: PlanQuestion, before: Answers, after: Answers) -> list[str]:
    effects = []
    set_aside = len(after.set_aside - before.set_aside)
    if set_aside:
        effects.append(
            f"{question.name}: {_count(set_aside, 'answer')} will be set aside. Nothing is "
            "deleted: they count again if you change this back."
        )
    dropped = 0
    for row, answer in before.by_row.items():
        if answer.source == "file" and row not in after.by_row:
            dropped += 1
    if dropped:
        effects.append(
            f"{question.name}: the file's own label will no longer count in "
            f"{_count(dropped, 'row')}."
        )
    return effects


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
