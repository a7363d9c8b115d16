"""Rows as the page shows them: their contents, and searching and sorting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.sheet import Sheet
from taskfit.schema import Share
from taskfit.serving.sheets.excerpts import excerpt
from taskfit.serving.sheets.learner import SheetLearner
from taskfit.serving.sheets.splits import Split
from taskfit.serving.sheets.views import Giver, ShownCell, ShownRow, ShownRows
from taskfit.text.document import printed_layout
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
    places: Sequence[tuple[int, int] | None] = ()


class Search(Split):
    """Which rows to list. `label`, the confidence and the sorting go by `question`, or by all.

    `label` is a label's id; of a field it is `found` or `none`. `group` and `wave` are names in
    the results under the same split.
    """

    text: str = Field(default="", max_length=1_000)
    question: str = ""
    label: str = ""
    group: str | None = None
    wave: str | None = None
    status: Literal["", "answered", "unanswered", "skipped", "disagreed"] = ""
    least: Share = 0
    most: Share = 1
    sort: Literal["row", "least sure", "most sure", "answer", "text"] = "row"


def find_result(learner: SheetLearner, question: PlanQuestion, row: int) -> RowResult | None:
    """Return a row's answer if it has one, and else the model's latest guess."""
    answer = learner.sheet.answers(question).find(row)
    if answer is not None:
        source: Giver = answer.source if answer.row == row else "same text"
        return RowResult(answer.values, source, places=answer.spans)
    guess = learner.guess(question, learner.sheet.texts[row])
    if guess is None:
        return None
    if guess.is_llms:
        return RowResult(guess.values, "llm")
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
        described = {q.id: _describe_cell(learner, q, row) for q in sheet.plan.active_questions}
        if characters is not None and len(text) > characters:
            text, described = _shorten(text, described, characters)
        shown = ShownRow(
            row=row,
            revision=sheet.ledger.revision,
            text=text,
            has_pages=printed_layout(text) is not None,
            context=[cells[at][:_CONTEXT_CHARACTERS] for at in sheet.plan.context_columns],
            skipped=sheet.is_skipped(row),
            check=check,
            cells=described,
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
    if (search.group, search.wave, search.weight) != (None, None, None):
        rows = sorted(_find_counted(sheet, search).intersection(rows))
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


def find_feelings(learner: SheetLearner, question: PlanQuestion, text: str) -> dict[str, str]:
    """Return, by label id, the feeling toward each label that the model gives a text."""
    guess = learner.guess(question, text) if question.sentiment else None
    items = guess.prediction.items or () if guess else ()
    felt = [item for item in items if isinstance(item.parsed, str)]
    return {key: str(item.parsed) for item in felt for key in question.read_prediction(item)}


def find_passages(learner: SheetLearner, row: int) -> dict[str, dict[str, tuple[int, int]]]:
    """Return the passage behind each label that the model gives a row. Do not hold the lock."""
    with learner.sheet.lock:
        texts, fits = learner.sheet.texts[row : row + 1], learner.trainer.ready_fits
    passages: dict[str, dict[str, tuple[int, int]]] = {}
    for fit in fits:
        questions, task = fit.request.part.questions, fit.task
        if task is None or not any(texts) or not any(q.has_labels for q in questions):
            continue
        explaining = task.with_settings(task.spec.with_evidence(), task.runtime)
        (predictions,) = learner.service.predict(explaining, texts).result()
        for question, prediction in zip(questions, predictions, strict=True):
            for item in (prediction.items or [prediction]) if question.has_labels else ():
                if item.span is not None:
                    labels = dict.fromkeys(question.read_prediction(item), item.span)
                    passages.setdefault(question.id, {}).update(labels)
    return passages


def _find_counted(sheet: Sheet, search: Search) -> set[int]:
    rows, split = search.read(sheet)
    return {
        row
        for position, row in enumerate(rows)
        if (search.group is None or (split.groups and split.groups[position] == search.group))
        and (search.wave is None or (split.waves and split.waves[position] == search.wave))
        and (split.weights is None or split.weights[position])
    }


def _shorten(
    text: str, cells: Mapping[str, ShownCell | None], characters: int
) -> tuple[str, dict[str, ShownCell | None]]:
    spans = [span for cell in cells.values() if cell for span in cell.spans or ()]
    shown, move = excerpt(text, spans, characters)
    moved = dict(cells)
    for key, cell in cells.items():
        if cell is not None and cell.spans is not None:
            spans = [span for each in cell.spans for span in move(each)]
            moved[key] = cell.model_copy(update={"spans": spans})
    return shown, moved


def _describe_cell(learner: SheetLearner, question: PlanQuestion, row: int) -> ShownCell | None:
    result = find_result(learner, question, row)
    if result is None:
        return None
    text = learner.sheet.texts[row]
    is_answer = result.prediction is None
    spans = question.find_spans(text, result.values, result.prediction)
    if result.places:
        spans = []
        for value, place in zip(result.values, result.places, strict=True):
            is_there = place is not None and text[slice(*place)] == value
            spans += (
                [place] if place and is_there else question.find_spans(text, [value], None) or []
            )
    return ShownCell(
        values=result.values,
        source=result.source,
        confidence=result.confidence,
        spans=spans,
        feelings=find_feelings(learner, question, text),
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
