"""What the page is told of a sheet as a whole."""

from collections import Counter
from typing import Any

from taskfit import limits
from taskfit.serving.sheets.learner import Learner
from taskfit.serving.sheets.ledger import SKIP
from taskfit.serving.sheets.sheet import Sheet

LIMITS = {
    "upload_bytes": limits.UPLOAD_BYTES,
    "rows": limits.SHEET_ROWS,
    "labels": limits.CLASSES,
    "label_characters": limits.LABEL_CHARACTERS,
    "question_characters": limits.QUESTION_CHARACTERS,
    "questions": limits.REQUEST_FIELDS,
    "label_sets": limits.SHEET_TASKS - 1,
    "document_pages": limits.DOCUMENT_PAGES,
}
"""For the page to state before the user meets them."""


def describe_file(sheet: Sheet) -> dict[str, Any]:
    """Return what never changes of a sheet."""
    upload = sheet.upload
    label_column = None if sheet.record.holds_documents else upload.likely_label_column
    return {
        "title": sheet.record.title,
        "uploaded": sheet.record.uploaded,
        "worksheet": upload.table.sheet,
        "holds_documents": sheet.record.holds_documents,
        "rows": len(upload.table.rows),
        "columns": upload.column_summaries,
        "text_column": upload.likely_text_column,
        "indicators": upload.indicators,
        "label_column": label_column,
        "offered": None if label_column is None else upload.offer_labels(label_column),
    }


def describe_state(learner: Learner, client: str) -> dict[str, Any]:
    """Return the plan and the progress. `stamp` changes whenever any row may have."""
    sheet = learner.sheet
    counts = {}
    for question in sheet.plan.questions:
        answers = sheet.answers(question)
        counts[question.id] = _count_entries(sheet, question.id) | {
            "set_aside": len(answers.set_aside)
        }
    return {
        "uploaded": sheet.record.uploaded,
        "revision": sheet.ledger.revision,
        "stamp": f"{sheet.ledger.revision}.{learner.steps_done}",
        "plan": sheet.plan.model_dump(),
        "plan_revision": sheet.ledger.plan_revision,
        "answered": sheet.count_answered(),
        "counts": counts,
        "is_fitting": learner.trainer.is_fitting,
        "is_busy": learner.is_busy,
        "unswept": learner.count_unswept(),
        "error": learner.trainer.error,
        "language": _describe_language(learner),
        "undo": _describe_undo(sheet, client),
    }


def _describe_language(learner: Learner) -> dict[str, Any]:
    """Return the questions whose model cannot read the texts, and whether another could."""
    plan = learner.sheet.plan
    questions = []
    for fit in learner.trainer.ready_fits:
        if fit.misreads_language and fit.request.part in plan.parts:
            questions += fit.request.part.questions
    can_switch = not plan.multilingual and any(question.has_categories for question in questions)
    return {"misread": [question.name for question in questions], "can_switch": can_switch}


def _count_entries(sheet: Sheet, question_id: str) -> dict[str, Any]:
    """Return the number of people's answers to a question, and with each label, removed or not."""
    total = 0
    labels: Counter[str] = Counter()
    has_labels = sheet.plan.find(question_id).kind != "field"
    for recorded in sheet.ledger.entries[question_id].values():
        if recorded.entry.values is not None:
            total += 1
            if has_labels:
                labels.update(recorded.entry.values)
    return {"answers": total, "labels": labels}


def _describe_undo(sheet: Sheet, client: str) -> dict[str, Any] | None:
    revision = sheet.ledger.find_undoable(client)
    if revision is None:
        return None
    entries = [recorded.entry for recorded in sheet.ledger.find_standing(revision)]
    action = "answer"
    if all(entry.question == SKIP for entry in entries):
        action = "skip"
    elif all(entry.values is None for entry in entries):
        action = "clearing"
    rows = {entry.row for entry in entries}
    return {"revision": revision, "action": action, "rows": len(rows), "row": min(rows)}
