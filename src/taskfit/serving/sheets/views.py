"""What the page's routes answer. `make lint` checks the page's JavaScript against these."""

from collections.abc import Sequence
from typing import Any, Literal

from taskfit import limits
from taskfit.labelling.plan import Plan
from taskfit.labelling.upload import ColumnSummary, OfferedLabels
from taskfit.metrics.intervals import Interval
from taskfit.schema import Record
from taskfit.serving.schemas import TaskDescription
from taskfit.serving.sheets.llm import LlmProgress
from taskfit.serving.sheets.pace import ReadingTimes
from taskfit.text.document import Box
from taskfit.workflows.count_results import Change, GroupCounts, Quote

Giver = Literal["person", "file", "same text", "model", "llm"]


class PageLimits(Record):
    upload_bytes: int = limits.UPLOAD_BYTES
    rows: int = limits.SHEET_ROWS
    labels: int = limits.CLASSES
    label_characters: int = limits.LABEL_CHARACTERS
    question_characters: int = limits.QUESTION_CHARACTERS
    questions: int = limits.REQUEST_FIELDS
    label_sets: int = limits.SHEET_TASKS - 1
    llm_rows: int = limits.LLM_ROWS
    document_pages: int = limits.DOCUMENT_PAGES


class SheetSummary(Record):
    name: str
    title: str
    uploaded: str = ""
    rows: int | None = None  # None if the sheet cannot be read.
    answered: int = 0
    questions: list[str] = []


class SheetList(Record):
    sheets: list[SheetSummary]
    limits: PageLimits = PageLimits()


class BatchSummary(Record):
    title: str
    rows: int


class LlmAddress(Record):
    host: str
    model: str


class SheetFile(Record):
    title: str
    uploaded: str
    worksheet: str | None
    holds_documents: bool
    rows: int
    columns: list[ColumnSummary]
    text_column: int
    indicators: list[int]
    label_column: int | None
    offered: OfferedLabels | None
    has_header: bool
    batches: list[BatchSummary]
    unread: list[tuple[str, str]]  # The first documents with a problem.
    unread_count: int
    pace: ReadingTimes
    llm: LlmAddress | None
    limits: PageLimits = PageLimits()


class AnswerCounts(Record):
    answers: int
    labels: dict[str, int]
    set_aside: int


class Undoable(Record):
    revision: int
    action: str
    rows: int
    row: int


class SheetState(Record):
    uploaded: str
    revision: int
    stamp: str  # It changes whenever any row may have.
    plan: Plan
    plan_revision: int
    earlier_plan: Plan
    batch_count: int
    borrowed: int
    llm: LlmProgress
    answered: int
    counts: dict[str, AnswerCounts]
    is_fitting: bool
    is_busy: bool
    unswept: int | None
    error: str | None
    misread: list[str]  # The questions whose model cannot read the texts' language.
    undo: Undoable | None


class ShownCell(Record):
    values: Sequence[str]
    source: Giver
    confidence: float
    spans: list[tuple[int, int]] | None
    unlearnable: list[str] | None
    feelings: dict[str, str]


class ShownRow(Record):
    row: int
    revision: int
    text: str
    has_pages: bool
    context: list[str]
    skipped: bool
    check: bool
    cells: dict[str, ShownCell | None]
    problem: str


class ShownRows(Record):
    rows: list[ShownRow]
    revision: int
    is_current: bool


class FoundRows(Record):
    rows: list[int]


class LabelResults(Record):
    total: GroupCounts
    groups: list[GroupCounts]
    waves: Sequence[GroupCounts]
    changes: Sequence[Change]
    feelings: list[str]
    effective_rows: float | None
    is_corrected: bool
    is_complete: bool
    checks_needed: int


class ValueResults(Record):
    rows: int
    filled: int
    commonest: list[tuple[str, int]]


class Accuracy(Record):
    accuracy: float
    interval: Interval
    rows: int


class PartResults(Record):
    part: str
    counts: dict[str, LabelResults | ValueResults | None]
    estimate: Accuracy | None


class SheetResults(Record):
    parts: list[PartResults]


class PlanEffects(Record):
    effects: list[str]


class SpellingReport(Record):
    matched: int
    unmatched: list[tuple[str, int]]
    unmatched_spellings: int


class Proposal(Record):
    name: str
    description: str
    share: float
    typical: str


class TriedTask(TaskDescription):
    prediction: dict[str, Any]


class DocumentsRead(Record):
    done: int
    total: int


class BatchPreview(Record):
    columns: list[str]
    match: list[int | None]
    rows: int
    known: int


class PageWords(Record):
    sizes: list[tuple[float, float]]
    words: list[tuple[int, int, int, Box]]  # A start, an end, a page and a box.


class Passages(Record):
    row: int
    spans: dict[str, dict[str, tuple[int, int]]]  # By question, then by label.


class Quotes(Record):
    quotes: dict[str, list[Quote]]
