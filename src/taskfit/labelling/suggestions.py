"""Which rows a person is asked about, and which of them are the random sample."""

from collections.abc import Iterator, Sequence
from itertools import chain

from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.sheet import Sheet

_CHECK_EVERY = 5


def list_random_sample(sheet: Sheet, question: PlanQuestion) -> dict[int, Sequence[str] | None]:
    """Return the answers of the rows that were drawn at random, and None where there is none.

    A row that was skipped before the draw reached it was drawn all the same.
    """
    drawn = set(sheet.ledger.checks)
    if sheet.ledger.batches:
        drawn = _list_drawn_evenly(sheet)
    unreached = len(drawn)
    for row in sheet.upload.random_order:
        if not unreached:
            break
        unreached -= row in drawn
        if sheet.is_skipped(row):
            drawn.add(row)
    sample = {}
    for row in sorted(drawn):
        answer = sheet.answers(question).find(row)
        if sheet.texts[row] and (answer is None or (answer.check and answer.row == row)):
            sample[row] = None if answer is None else answer.values
    return sample


def _list_drawn_evenly(sheet: Sheet) -> set[int]:
    """Return the checks up to the first row that the draw has missed, as it does a new batch's.

    Those further on are no sample of all the rows, until the new batch has caught up.
    """
    drawn = set()
    for row in sheet.upload.random_order:
        if row in sheet.ledger.checks:
            drawn.add(row)
        elif sheet.texts[row] and not (sheet.is_skipped(row) or sheet.is_answered(row)):
            break
    return drawn


def list_upcoming(
    sheet: Sheet, suggested: Sequence[int], count: int, *, only_checks: bool
) -> dict[int, bool]:
    """Return the rows to ask about next, and whether each is a check.

    Rows that were answered before a question was added come first. Every fifth of the others is a
    check, drawn at random. The rest are the `suggested`, which the model would learn most from.
    """
    offered_texts: set[str] = set()

    def is_open(row: int) -> bool:
        text = sheet.texts[row]
        if not text or text in offered_texts or sheet.is_skipped(row):
            return False
        return not sheet.is_answered(row)

    order = sheet.upload.random_order
    random_rows = filter(is_open, order)
    incomplete_rows = filter(is_open, _list_answered_early(sheet))
    # From the other end, so that these rows have no greater chance to be in the random sample.
    useful_rows = filter(is_open, chain(suggested, reversed(order)))
    asked = len(sheet.ledger.asked_rows)
    checks = len(sheet.ledger.asked_rows & sheet.ledger.checks)
    upcoming: dict[int, bool] = {}
    while len(upcoming) < count:
        row = None if only_checks else next(incomplete_rows, None)
        if row is not None:
            check = row in sheet.ledger.checks
        else:
            asked += 1
            check = only_checks or checks < asked // _CHECK_EVERY
            checks += check
            row = next(random_rows if check else useful_rows, None)
        if row is None:
            break
        offered_texts.add(sheet.texts[row])
        upcoming[row] = check
    return upcoming


def _list_answered_early(sheet: Sheet) -> Iterator[int]:
    """Yield the rows that were answered singly before the newest question was added."""
    questions = sheet.plan.active_questions
    newest = max(sheet.ledger.added_at[question.id] for question in questions)
    for question in questions:
        for row, recorded in sheet.ledger.entries[question.id].items():
            is_answer = recorded.entry.values is not None and row in sheet.ledger.asked_rows
            if is_answer and recorded.revision < newest:
                yield row
