"""What the page is told of a sheet as a whole."""

from collections import Counter

from taskfit.labelling.ledger import SKIP
from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.sheet import Sheet
from taskfit.serving.sheets.learner import SheetLearner
from taskfit.serving.sheets.pace import estimate_pace
from taskfit.serving.sheets.views import (
    AnswerCounts,
    BatchSummary,
    LlmAddress,
    SheetFile,
    SheetState,
    Undoable,
)

_UNREAD_LISTED = 50


def describe_file(learner: SheetLearner) -> SheetFile:
    """Return what changes of a sheet only when a batch is added."""
    sheet, upload, llm = learner.sheet, learner.sheet.upload, learner.service.llm
    documents = upload.table.rows if sheet.record.holds_documents else ()
    unread = [(name, problem) for name, _, problem in documents if problem]
    label_column = None if sheet.record.holds_documents else upload.likely_label_column
    return SheetFile(
        **sheet.record.model_dump(exclude={"file", "rows"}),
        rows=len(upload.table.rows),
        has_header=upload.table.has_header,
        batches=[BatchSummary(title=batch.title, rows=batch.rows) for batch in sheet.batches],
        unread=unread[:_UNREAD_LISTED],
        unread_count=len(unread),
        pace=estimate_pace(sheet),
        llm=llm and LlmAddress(host=llm.host, model=llm.model),
        worksheet=upload.table.sheet,
        columns=upload.column_summaries,
        text_column=upload.likely_text_column,
        indicators=upload.indicators,
        label_column=label_column,
        offered=None if label_column is None else upload.offer_labels(label_column),
    )


def describe_state(learner: SheetLearner, client: str) -> SheetState:
    """Return the plan and the progress."""
    sheet = learner.sheet
    misread = []
    for fit in learner.trainer.ready_fits:
        if fit.misreads_language and fit.request.part in sheet.plan.parts:
            misread += fit.request.part.questions
    return SheetState(
        uploaded=sheet.record.uploaded,
        revision=sheet.ledger.revision,
        stamp=f"{sheet.ledger.revision}.{learner.steps_done}",
        plan=sheet.plan,
        plan_revision=sheet.ledger.plan_revision,
        earlier_plan=sheet.ledger.earlier_plan,
        batch_count=len(sheet.batches),
        borrowed=len(sheet.ledger.borrowed),
        llm=learner.llm.progress,
        answered=sheet.count_answered(),
        counts={question.id: _count_entries(sheet, question) for question in sheet.plan.questions},
        is_fitting=learner.trainer.is_fitting,
        is_busy=learner.is_busy,
        unswept=learner.count_unswept(),
        error=learner.trainer.error,
        misread=[question.name for question in misread],
        undo=_describe_undo(sheet, client),
    )


def _count_entries(sheet: Sheet, question: PlanQuestion) -> AnswerCounts:
    """Return the number of people's answers to a question, and with each label, removed or not."""
    entries = [recorded.entry for recorded in sheet.ledger.entries[question.id].values()]
    answers = [entry.values for entry in entries if entry.values is not None]
    ids = {label.id for label in question.labels}
    labels = Counter(value for values in answers for value in values if value in ids)
    set_aside = len(sheet.answers(question).set_aside)
    return AnswerCounts(answers=len(answers), labels=labels, set_aside=set_aside)


def _describe_undo(sheet: Sheet, client: str) -> Undoable | None:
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
    return Undoable(revision=revision, action=action, rows=len(rows), row=min(rows))
