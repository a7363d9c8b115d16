"""The routes under /v1/sheets. They are the page's own, and may change with any release."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field, NonNegativeInt

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.labelling.effects import describe_effects
from taskfit.labelling.ledger import Entry
from taskfit.labelling.plan import Plan
from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.sheet import Sheet
from taskfit.labelling.suggestions import list_upcoming
from taskfit.labelling.upload import OfferedLabels
from taskfit.schema import Record
from taskfit.serving.errors import JsonResponse
from taskfit.serving.sheets import views
from taskfit.serving.sheets.model_routes import add_model_routes
from taskfit.serving.sheets.results import describe_results
from taskfit.serving.sheets.rows import Search, describe_rows, find_rows
from taskfit.serving.sheets.sent import Sent, reading
from taskfit.serving.sheets.splits import Split
from taskfit.serving.sheets.state import describe_file, describe_state
from taskfit.serving.sheets.transfer import add_transfer_routes
from taskfit.serving.sheets.workbench import Workbench
from taskfit.text.document import Document

_UPCOMING_ROWS = 4
_ROWS_AT_ONCE = 200
_UNMATCHED_LISTED = 50


class SentPlan(Sent):
    """`seen` is the revision that the client last saw. A plan changed since then gives 409."""

    plan: Plan
    seen: NonNegativeInt | None = None


class SentAnswer(Record):
    """The same `values` for some rows: label ids or texts, [] for none, null to clear."""

    rows: list[NonNegativeInt]
    question: str
    values: list[str] | None
    spans: list[tuple[int, int] | None] = []


class SentAnswers(Sent):
    """A row that another client answered after the revision `seen` gives 409.

    With `only_open`, rows that have an answer or no text are left as they are.
    """

    answers: Annotated[list[SentAnswer], Field(max_length=limits.REQUEST_TEXTS)]
    seen: NonNegativeInt | None = None
    check: bool = False
    only_open: bool = False


class SentUndo(Sent):
    """The `revision` of the change to take back."""

    revision: int


def build_sheet_routes(workbench: Workbench) -> APIRouter:
    """Return the routes that bring a sheet in, change it, show it and give it back."""
    routes = APIRouter(default_response_class=JsonResponse)
    add_transfer_routes(routes, workbench)
    _add_change_routes(routes, workbench)
    _add_view_routes(routes, workbench)
    add_model_routes(routes, workbench)
    return routes


def _add_change_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.put("/{name}/plan")
    def change_plan(name: str, body: SentPlan) -> views.SheetState:
        with reading(workbench, name, body) as learner:
            learner.sheet.change_plan(
                body.plan, seen=body.seen, client=body.client, request=body.request
            )
            return describe_state(learner, body.client)

    @routes.post("/{name}/plan/effects")
    def preview_plan(name: str, body: Plan) -> views.PlanEffects:
        """What a plan would do to the answers. Nothing is changed."""
        with reading(workbench, name) as learner:
            plan = learner.sheet.prepare_plan(body)
            return views.PlanEffects(effects=describe_effects(learner.sheet, plan))

    @routes.post("/{name}/plan/spellings")
    def match_spellings(name: str, body: PlanQuestion) -> views.SpellingReport:
        """How many rows a question's `file_column` labels, and its spellings that are no label."""
        with reading(workbench, name) as learner:
            if body.file_column is None:
                raise TaskfitError("Give the file_column whose spellings are to be matched.")
            learner.sheet.upload.check_answer_column(body.file_column)
            labels = body.match_labels(learner.sheet.upload, body.file_column)
        return views.SpellingReport(
            matched=len(labels.answers),
            unmatched=labels.unmatched.most_common(_UNMATCHED_LISTED),
            unmatched_spellings=len(labels.unmatched),
        )

    @routes.post("/{name}/answers")
    def answer(name: str, body: SentAnswers) -> views.SheetState:
        with reading(workbench, name, body) as learner:
            entries = _list_entries(learner.sheet, body)
            learner.sheet.answer(entries, seen=body.seen, client=body.client, request=body.request)
            return describe_state(learner, body.client)

    @routes.post("/{name}/undo")
    def undo(name: str, body: SentUndo) -> views.SheetState:
        with reading(workbench, name, body) as learner:
            learner.sheet.undo(body.revision, client=body.client, request=body.request)
            return describe_state(learner, body.client)


def _add_view_routes(routes: APIRouter, workbench: Workbench) -> None:
    @routes.get("/{name}/file")
    def show_file(name: str) -> views.SheetFile:
        with reading(workbench, name) as learner:
            return describe_file(learner)

    @routes.get("/{name}/labels")
    def offer_labels(name: str, column: NonNegativeInt) -> OfferedLabels:
        with reading(workbench, name) as learner:
            learner.sheet.upload.check_answer_column(column)
            return learner.sheet.upload.offer_labels(column)

    @routes.get("/{name}/state")
    def show_state(name: str, client: str = "") -> views.SheetState:
        """Asking for it keeps all rows predicted."""
        with reading(workbench, name) as learner:
            learner.watch()
            return describe_state(learner, client)

    @routes.get("/{name}/search")
    def search_rows(name: str, search: Annotated[Search, Query()]) -> views.FoundRows:
        with reading(workbench, name) as learner:
            learner.sheet.require_plan()
            return views.FoundRows(rows=find_rows(learner, search))

    @routes.get("/{name}/table")
    def show_rows(
        name: str,
        row: Annotated[list[NonNegativeInt], Query(max_length=_ROWS_AT_ONCE)],
        characters: Annotated[int | None, Query(ge=1)] = None,
    ) -> views.ShownRows:
        """Rows with their answers or latest predictions, at once. Stale ones are renewed next."""
        with reading(workbench, name) as learner:
            sheet = learner.sheet
            sheet.require_plan()
            checks = {at: at in sheet.ledger.checks for at in row if at < len(sheet.texts)}
            return describe_rows(learner, "table" if characters else "row", checks, characters)

    @routes.get("/{name}/words")
    def show_words(name: str, row: NonNegativeInt) -> views.PageWords:
        """Where the words of a row's document stand. A text without pages has none."""
        with reading(workbench, name) as learner:
            text = learner.sheet.texts[row] if row < len(learner.sheet.texts) else ""
        document = text if isinstance(text, Document) else Document()
        words = [(word.start, word.end, word.page, word.box) for word in document.words]
        return views.PageWords(sizes=document.page_sizes, words=words)

    @routes.get("/{name}/upcoming")
    def show_upcoming(name: str, only_checks: bool = False) -> views.ShownRows:
        with reading(workbench, name) as learner:
            sheet = learner.sheet
            sheet.require_plan()
            rows = list_upcoming(sheet, learner.suggested, _UPCOMING_ROWS, only_checks=only_checks)
            return describe_rows(learner, "upcoming", rows)

    @routes.get("/{name}/results")
    def show_results(name: str, split: Annotated[Split, Query()]) -> views.SheetResults:
        with reading(workbench, name) as learner:
            return views.SheetResults(parts=describe_results(learner, split))


def _list_entries(sheet: Sheet, body: SentAnswers) -> list[Entry]:
    if sum(len(answer.rows) for answer in body.answers) > limits.SHEET_ROWS:
        raise TaskfitError(f"One change may hold {limits.SHEET_ROWS:,} answers. Choose fewer rows.")
    return [
        Entry(
            row=row, question=sent.question, values=sent.values, spans=sent.spans, check=body.check
        )
        for sent in body.answers
        for row in (sheet.select_open(sent.question, sent.rows) if body.only_open else sent.rows)
    ]
