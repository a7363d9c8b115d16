"""Rows as the page shows them: their contents, searching and sorting, and which to ask next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from pydantic import Field

from taskfit.schema import Record, Share
from taskfit.serving.sheets.answers import find_unlearnable
from taskfit.serving.sheets.learner import Learner
from taskfit.serving.sheets.plan import Question
from taskfit.serving.sheets.sheet import Sheet
from taskfit.serving.sheets.upload import natural_order
from taskfit.text.names import label_key
from taskfit.text.predictions import Prediction, problem_of
from taskfit.values.spelling import find_value

_CHECK_EVERY = 5
_CONTEXT_CHARACTERS = 300
_SORTED_CHARACTERS = 100

Source = Literal["person", "file", "same text", "model"]


@dataclass(frozen=True)
class Result:
    """What stands for a row and a question, on the screen and in the download alike."""

    values: Sequence[str]
    source: Source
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


def find_result(learner: Learner, question: Question, row: int) -> Result | None:
    """Return a row's answer if it has one, and else the model's latest guess."""
    answer = learner.sheet.answers(question).find(row)
    if answer is not None:
        return Result(answer.values, answer.source if answer.row == row else "same text")
    guess = learner.guess(question, learner.sheet.texts[row])
    if guess is None:
        return None
    return Result(guess.values, "model", guess.prediction.confidence, guess.prediction)


def find_problem(learner: Learner, row: int) -> str:
    """Return why the model could not read a row whose results it gave, or else nothing."""
    results = [find_result(learner, q, row) for q in learner.sheet.plan.active_questions]
    return problem_of(result.prediction for result in results if result and result.prediction)


def describe_row(learner: Learner, row: int, *, characters: int | None = None) -> dict[str, Any]:
    """Return a row with its text, or only so many `characters` of it, and each question's cell."""
    sheet = learner.sheet
    text = sheet.texts[row]
    cells = {}
    for question in sheet.plan.active_questions:
        cells[question.id] = _describe_cell(learner, question, row)
    table_row = sheet.upload.table.rows[row]
    return {
        "row": row,
        "revision": sheet.ledger.revision,
        "text": text[:characters],
        "is_cut": characters is not None and len(text) > characters,
        "context": [table_row[at][:_CONTEXT_CHARACTERS] for at in sheet.plan.context_columns],
        "skipped": sheet.is_skipped(row),
        "check": is_check(sheet, row),
        "cells": cells,
        "problem": find_problem(learner, row),
    }


def is_check(sheet: Sheet, row: int) -> bool:
    """Return whether the row was answered or skipped as one that was drawn at random."""
    return row in sheet.ledger.checks


def list_random_sample(sheet: Sheet, question: Question) -> dict[int, Sequence[str] | None]:
    """Return the answers of the rows that were drawn at random, and None where there is none.

    A row that was skipped before the draw reached it was drawn all the same.
    """
    drawn = set(sheet.ledger.checks)
    unreached = len(drawn)
    for row in sheet.upload.random_order:
        if not unreached:
            break
        unreached -= row in sheet.ledger.checks
        if sheet.is_skipped(row):
            drawn.add(row)
    sample = {}
    for row in sorted(drawn):
        answer = sheet.answers(question).find(row)
        if sheet.texts[row] and (answer is None or (answer.check and answer.row == row)):
            sample[row] = None if answer is None else answer.values
    return sample


def find_rows(learner: Learner, search: Search) -> list[int]:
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
        if is_match and _has_label(chosen[0], results[0], search.label):
            confidence = _find_lowest_confidence(results)
            if confidence is None and (search.least > 0 or search.most < 1):
                continue
            if confidence is None or search.least <= confidence <= search.most:
                keys[row] = _choose_sort_key(search, sheet.texts[row], chosen[0], results)
    return sorted(keys, key=keys.__getitem__)


def list_upcoming(learner: Learner, count: int, *, only_checks: bool) -> list[tuple[int, bool]]:
    """Return the rows to ask about next, and whether each is a check.

    Rows that were answered before a question was added come first. Every fifth of the others is a
    check, drawn at random. The rest are those that the model would learn most from.
    """
    sheet = learner.sheet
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
    useful_rows = filter(is_open, chain(learner.suggested, reversed(order)))
    asked = len(sheet.ledger.asked_rows)
    checks = sum(is_check(sheet, row) for row in sheet.ledger.asked_rows)
    upcoming: list[tuple[int, bool]] = []
    while len(upcoming) < count:
        row = None if only_checks else next(incomplete_rows, None)
        if row is not None:
            check = is_check(sheet, row)
        else:
            asked += 1
            check = only_checks or checks < asked // _CHECK_EVERY
            checks += check
            row = next(random_rows if check else useful_rows, None)
        if row is None:
            break
        offered_texts.add(sheet.texts[row])
        upcoming.append((row, check))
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


def _describe_cell(learner: Learner, question: Question, row: int) -> dict[str, Any] | None:
    result = find_result(learner, question, row)
    if result is None:
        return None
    cell: dict[str, Any] = {
        "values": result.values,
        "source": result.source,
        "confidence": result.confidence,
    }
    text = learner.sheet.texts[row]
    if question.kind == "field":
        cell["spans"] = _find_spans(text, result)
        if result.prediction is None:
            cell["unlearnable"] = find_unlearnable(text, result.values)
    return cell


def _find_spans(text: str, result: Result) -> list[tuple[int, int]]:
    """Return where the values are: as the model says, or else where the text first spells them."""
    if result.prediction is not None:
        items = result.prediction.items or [result.prediction]
        return [item.span for item in items if item.span is not None]
    spans = []
    for value in result.values:
        spans += find_value(text, value)[:1]
    return spans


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


def _has_status(learner: Learner, row: int, questions: Sequence[Question], status: str) -> bool:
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


def _has_label(question: Question, result: Result | None, label: str) -> bool:
    if not label:
        return True
    if result is None:
        return False
    if label == "none":
        return not result.values
    return bool(result.values) if question.kind == "field" else label in result.values


def _find_lowest_confidence(results: Sequence[Result | None]) -> float | None:
    confidences = [result.confidence for result in results if result is not None]
    return min(confidences) if len(confidences) == len(results) else None


def _choose_sort_key(
    search: Search, text: str, question: Question, results: Sequence[Result | None]
) -> tuple[bool, Any]:
    """Return a key under which the rows that lack what is sorted by come last."""
    if search.sort == "row":
        return False, 0
    if search.sort == "text":
        return not text, natural_order(text[:_SORTED_CHARACTERS])
    if search.sort == "answer":
        values = [] if results[0] is None else results[0].values
        if question.kind == "field":
            return not values, list(map(natural_order, values))
        return not values, [at for at, label in enumerate(question.labels) if label.id in values]
    confidence = _find_lowest_confidence(results)
    if confidence is None:
        return True, 0
    return False, confidence if search.sort == "least sure" else -confidence
