"""Rows as the page shows them: their contents, and searching and sorting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.sheet import Sheet
from taskfit.schema import Record, Share
from taskfit.serving.sheets.learner import SheetLearner
from taskfit.serving.sheets.views import Giver, ShownCell, ShownRow, ShownRows
from taskfit.text.names import label_key, natural_order
from taskfit.text.predictions import Prediction, problem_of

_CONTEXT_CHARACTERS = 300
_SORTED_CHARACTERS = 100


@dataclass(frozen=True)
class RowResult:
    """What stands for a row and a question, on the screen and in the download alike."""

    values: Sequence[str]
    source: Giver
    confidence: float = 1.0
    prediction: Prediction | None = None


class Search(Record):
    """Which rows to list. `label`, the confidence and the sorting go by `question`, or by all.

    `label` is a label's id; of a field it is `found` or `none`.
    """

    text: str = Field(default="", max_length=1_000)
    question: str = ""
    label: str = ""
    status: Literal["", "answered", "unanswered", "skipped", "disagreed"] = ""
    least: Share = 0
    most: Share = 1
    sort: Literal["row", "least sure", "most sure", "answer", "text"] = "row"


def find_result(learner: SheetLearner, question: PlanQuestion, row: int) -> RowResult | None:
    """Return a row's answer if it has one, and else the model's latest guess."""
    answer = learner.sheet.answers(question).find(row)
    if answer is not None:
        return RowResult(answer.values, answer.source if answer.row == row else "same text")
    guess = learner.guess(question, learner.sheet.texts[row])
    if guess is None:
        return None
    return RowResult(guess.values, "model", guess.prediction.confidence, guess.prediction)


def find_problem(learner: SheetLearner, row: int) -> str:
    """Return why the model could not read a row whose results it gave, or else nothing."""
    results = [find_result(learner, q, row) for q in learner.sheet.plan.active_questions]
    return problem_of(result.prediction for result in results if result and result.prediction)


def describe_rows(
    learner: SheetLearner, screen: str, checks: Mapping[int, bool], characters: int | None = None
) -> ShownRows:
    """Return a screen's rows, given with whether each is a check, and have them predicted next."""
    sheet = learner.sheet
    learner.show(screen, list(checks))
    rows = []
    for row, check in checks.items():
        text = sheet.texts[row]
        cells = sheet.upload.table.rows[row]
        shown = ShownRow(
            row=row,
            revision=sheet.ledger.revision,
            text=text[:characters],
            is_cut=characters is not None and len(text) > characters,
            context=[cells[at][:_CONTEXT_CHARACTERS] for at in sheet.plan.context_columns],
            skipped=sheet.is_skipped(row),
            check=check,
            cells={q.id: _describe_cell(learner, q, row) for q in sheet.plan.active_questions},
            problem=find_problem(learner, row),
        )
        rows.append(shown)
    is_current = learner.is_current(checks)
    return ShownRows(rows=rows, revision=sheet.ledger.revision, is_current=is_current)


def find_rows(learner: SheetLearner, search: Search) -> list[int]:
    """Return the numbers of the rows that match, in the order that is asked for."""
    sheet = learner.sheet
    questions = sheet.plan.active_questions
    chosen = [question for question in questions if question.id == search.question] or questions
    rows = _find_text(sheet, search.text)
    if search.model_copy(update={"text": "", "question": ""}) == Search():
        return rows
    keys: dict[int, Any] = {}
    for row in rows:
        results = [find_result(learner, question, row) for question in chosen]
        is_match = _has_status(learner, row, chosen, search.status)
        if is_match and _has_label(results[0], search.label):
            confidence = _find_lowest_confidence(results)
            if confidence is None and (search.least > 0 or search.most < 1):
                continue
            if confidence is None or search.least <= confidence <= search.most:
                keys[row] = _choose_sort_key(search, sheet.texts[row], chosen[0], results)
    return sorted(keys, key=keys.__getitem__)


def _describe_cell(learner: SheetLearner, question: PlanQuestion, row: int) -> ShownCell | None:
    result = find_result(learner, question, row)
    if result is None:
        return None
    text = learner.sheet.texts[row]
    is_answer = result.prediction is None
    return ShownCell(
        values=result.values,
        source=result.source,
        confidence=result.confidence,
        spans=question.find_spans(text, result.values, result.prediction),
        unlearnable=question.find_unlearnable(text, result.values) if is_answer else None,
    )


def _find_text(sheet: Sheet, words: str) -> list[int]:
    """Return the rows whose text or context holds every one of the words, in any case."""
    wanted = label_key(words).split()
    if not wanted:
        return list(range(len(sheet.texts)))
    rows = []
    for row, (text, cells) in enumerate(zip(sheet.texts, sheet.upload.table.rows, strict=True)):
        context = [cells[column] for column in sheet.plan.context_columns]
        searched = label_key("\n".join([text, *context]))
        if all(word in searched for word in wanted):
            rows.append(row)
    return rows


def _has_status(
    learner: SheetLearner, row: int, questions: Sequence[PlanQuestion], status: str
) -> bool:
    sheet = learner.sheet
    if not status:
        return True
    if status == "skipped":
        return sheet.is_skipped(row)
    answers = [sheet.answers(question).find(row) for question in questions]
    if status == "answered":
        return all(answers)
    if status == "unanswered":
        return bool(sheet.texts[row]) and not all(answers)
    for question, answer in zip(questions, answers, strict=True):
        guess = learner.guess(question, sheet.texts[row])
        if answer is not None and guess is not None and set(answer.values) != set(guess.values):
            return True
    return False


def _has_label(result: RowResult | None, label: str) -> bool:
    if not label:
        return True
    if result is None:
        return False
    if label == "none":
        return not result.values
    return bool(result.values) if label == "found" else label in result.values


def _find_lowest_confidence(results: Sequence[RowResult | None]) -> float | None:
    confidences = [result.confidence for result in results if result is not None]
    return min(confidences) if len(confidences) == len(results) else None


def _choose_sort_key(
    search: Search, text: str, question: PlanQuestion, results: Sequence[RowResult | None]
) -> tuple[bool, Any]:
    """Return a key under which the rows that lack what is sorted by come last."""
    if search.sort == "row":
        return False, 0
    if search.sort == "text":
        return not text, natural_order(text[:_SORTED_CHARACTERS])
    if search.sort == "answer":
        values = [] if results[0] is None else results[0].values
        return not values, question.sort_key(values)
    confidence = _find_lowest_confidence(results)
    if confidence is None:
        return True, 0
    return False, confidence if search.sort == "least sure" else -confidence
