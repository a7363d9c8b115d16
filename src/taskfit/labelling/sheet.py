"""A sheet: an upload and its ledger. Each change is checked, stored, and only then applied."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, final

from taskfit.errors import TaskfitError, brief
from taskfit.labelling.answers import Answers
from taskfit.labelling.errors import Conflict, NotFound, writing_to_disk
from taskfit.labelling.file_labels import FileLabels
from taskfit.labelling.ledger import SKIP, Entry, Ledger, SheetChange, read_changes
from taskfit.labelling.lessons import Borrowed, ModelAnswer
from taskfit.labelling.plan import Plan, check_plan, merge_plan
from taskfit.labelling.questions import PlanQuestion, Values
from taskfit.labelling.stored_rows import dump_table, load_cell, load_table
from taskfit.labelling.upgrades import sheet_upgrades
from taskfit.labelling.upload import Received, SheetRecord, Upload, store_rows
from taskfit.labelling.workspace import JOURNAL, ROWS, SHEET, START, Workspace
from taskfit.storage.atomic import atomic_file
from taskfit.storage.journal import Journal
from taskfit.tables.table import Table


@final
class Sheet:
    """Hold `lock` to read a sheet that another thread may change. The changes take it themselves.

    A client says which revision it had `seen`. A change that would overwrite what another client
    has done since is refused.
    """

    def __init__(self, workspace: Workspace, name: str) -> None:
        upgrades = sheet_upgrades(workspace, name)
        record = workspace.read(name, SHEET, SheetRecord.model_validate, upgrades)
        if record is None:
            raise no_such_sheet(name)
        self.name = name
        self.record = record
        self.lock = threading.RLock()
        self.is_removed = False
        self._workspace = workspace
        self._journal = Journal(workspace.path(name, JOURNAL))
        self.ledger = Ledger(read_changes(self._journal))
        self._answers: dict[str, Answers] = {}
        self._file_labels: dict[str, FileLabels] = {}
        self._model_answers: dict[tuple[str, str], dict[str, Values]] = {}

    @classmethod
    def create(cls, workspace: Workspace, name: str, received: Received) -> Self:
        """Store what `receive_upload` returned as a new sheet."""
        table, record, data = received
        with writing_to_disk():
            with atomic_file(workspace.path(name, record.file)) as file:
                file.write(data)
            Journal(workspace.path(name, JOURNAL)).append([])
        store_rows(workspace, name, record, table)
        return cls(workspace, name)

    @property
    def upload_path(self) -> Path:
        return self.path_of_batch(0)

    @property
    def usual_context(self) -> list[int]:
        """The columns to show beside a text where nobody chose: a document's file and problem."""
        return [0, 2] if self.record.holds_documents else []

    @property
    def start_path(self) -> Path:
        return self._workspace.path(self.name, START)

    @property
    def batches(self) -> list[SheetRecord]:
        """The first file, and each that was added."""
        return [self.record, *self.ledger.batches]

    def path_of_batch(self, batch: int) -> Path:
        """Return where a batch's file is kept as it came."""
        return self._workspace.path(self.name, Path(self.batches[batch].file).name)

    @cached_property
    def upload(self) -> Upload:
        first, *others = (self._read_rows(batch) for batch in range(len(self.batches)))
        return Upload(first, others)

    @property
    def plan(self) -> Plan:
        return self.ledger.plan

    @property
    def texts(self) -> list[str]:
        return self.upload.texts(self.plan.text_columns)

    def answers(self, question: PlanQuestion) -> Answers:
        """Return the answers to one of the plan's questions."""
        if question.id not in self._answers:
            if question.id not in self._file_labels:
                self._file_labels[question.id] = question.read_file(self.upload, self.texts)
            file_labels = self._file_labels[question.id]
            self._answers[question.id] = Answers(question, self.ledger, self.texts, file_labels)
        return self._answers[question.id]

    def borrowed(self, question: PlanQuestion) -> dict[str, Values]:
        """Return, by text, the answers from another sheet that suit the question as it stands."""
        lessons = [lesson for lesson in self.ledger.borrowed if lesson.question == question.id]
        pairs = ((load_cell(lesson.text), question.resolve(lesson.values)) for lesson in lessons)
        return {text: values for text, values in pairs if question.accepts(values)}

    def model_answers(self, question: PlanQuestion, *, by: str) -> dict[str, Values]:
        """Return likewise what an LLM has said of its texts, or the task that it started from."""
        if (question.id, by) not in self._model_answers:
            given = (a for a in self.ledger.model_answers[question.id].values() if a.by == by)
            pairs = ((self.texts[answer.row], question.resolve(answer.values)) for answer in given)
            suited = {text: values for text, values in pairs if question.accepts(values)}
            self._model_answers[question.id, by] = suited
        return self._model_answers[question.id, by]

    def is_skipped(self, row: int) -> bool:
        recorded = self.ledger.entries[SKIP].get(row)
        return recorded is not None and recorded.entry.values is not None

    def is_answered(self, row: int) -> bool:
        """Return whether every question has an answer for the row."""
        return all(self.answers(question).find(row) for question in self.plan.active_questions)

    def select_open(self, question_id: str, rows: Sequence[int]) -> list[int]:
        """Return those of the rows that have a text, and no answer of their own to a question."""
        answered = () if question_id == SKIP else self.answers(self.plan.find(question_id)).by_row
        return [n for n in rows if n < len(self.texts) and self.texts[n] and n not in answered]

    def count_answered(self) -> int:
        """Return the number of rows that are `is_answered`."""
        texts = [set(self.answers(question).by_text) for question in self.plan.active_questions]
        return sum(map(set.intersection(*texts).__contains__, self.texts)) if texts else 0

    def check_is_upload(self, uploaded: str | None) -> None:
        """Refuse a change that was meant for an earlier file of this sheet's name."""
        if uploaded not in (None, self.record.uploaded):
            raise Conflict(
                "Nothing was saved: this file was deleted in another window, and another has taken "
                "its place."
            )

    def require_plan(self) -> None:
        if not self.plan.questions:
            raise TaskfitError("This sheet has no labels or fields yet. Name them first.")

    def require_no_plan(self) -> None:
        if self.plan.questions:
            raise Conflict("This file has questions already. Reload the page.")

    def prepare_plan(self, sent: Plan, over: Plan | None = None) -> Plan:
        """Return the plan that `change_plan` would store, or refuse it."""
        plan = merge_plan(over or self.plan, sent)
        check_plan(plan)
        self.upload.check_columns([*plan.text_columns, *plan.context_columns])
        for question in plan.questions:
            if question.file_column is not None:
                question.check_column(self.upload, question.file_column)
        if not any(self.upload.texts(plan.text_columns)):
            raise TaskfitError("The chosen columns are empty. Choose the one that holds the texts.")
        return plan

    def change_plan(
        self, sent: Plan, *, seen: int | None = None, client: str = "", request: str = ""
    ) -> None:
        """Replace the plan. Every answer is kept."""
        with self.lock:
            if self.ledger.has_seen(request):
                return
            if seen is not None and seen < self.ledger.plan_revision:
                raise Conflict(
                    "The questions were changed in another window, so this change was not saved. "
                    "Reload the page, and make it again."
                )
            self._commit(SheetChange(request=request, client=client, plan=self.prepare_plan(sent)))

    def start_from_sheet(self, plan: Plan, borrowed: list[Borrowed], **sender: Any) -> None:
        """Take another sheet's plan, with its ids, and that sheet's answers."""
        self._commit(SheetChange(plan=self.prepare_plan(plan, plan), borrowed=borrowed, **sender))

    def start_from_tasks(
        self, plan: Plan, tasks: bytes, folders: Mapping[str, str], answers: list[ModelAnswer]
    ) -> None:
        """Take a prepared plan, the zip of the tasks that it is from, and their answers."""
        with writing_to_disk(), atomic_file(self.start_path) as file:
            file.write(tasks)
        self._commit(SheetChange(plan=plan, start=dict(folders), model_answers=answers))

    def add_model_answers(self, answers: list[ModelAnswer]) -> None:
        """Store what an LLM has said."""
        with self.lock:
            self._commit(SheetChange(model_answers=answers))

    def add_batch(self, batch: Received, **sender: Any) -> None:
        """Add rows that are in this sheet's columns. Its files count once the change is stored."""
        number = len(self.batches)
        kept = f"batch-{number}{''.join(Path(batch.record.file).suffixes)}"
        with writing_to_disk(), atomic_file(self._workspace.path(self.name, kept)) as file:
            file.write(batch.data)
        self._workspace.write(self.name, _rows_file(number), dump_table(batch.table))
        record = batch.record.model_copy(update={"file": kept, "rows": len(batch.table.rows)})
        self._commit(SheetChange(batch=record, **sender))

    def answer(
        self,
        entries: Sequence[Entry],
        *,
        seen: int | None = None,
        client: str = "",
        request: str = "",
    ) -> None:
        """Store all of the entries, or none. No other cell is touched."""
        with self.lock:
            if self.ledger.has_seen(request):
                return
            self.require_plan()
            tidy_entries = {}
            for entry in entries:
                tidy_entries[entry.cell] = self._check_entry(entry)
                if seen is not None:
                    self._refuse_unseen_overwrite(tidy_entries[entry.cell], client, seen)
            if tidy_entries:
                self._commit(
                    SheetChange(request=request, client=client, entries=list(tidy_entries.values()))
                )

    def undo(self, revision: int, *, client: str = "", request: str = "") -> None:
        """Take back the answers of one change, but for those that were replaced since."""
        with self.lock:
            if self.ledger.has_seen(request):
                return
            if not 1 <= revision <= self.ledger.revision or not self.ledger.find_standing(revision):
                raise Conflict("That answer has been changed since, so nothing is undone.")
            self._commit(SheetChange(request=request, client=client, undoes=revision))

    def _check_entry(self, entry: Entry) -> Entry:
        if entry.row >= len(self.texts) or not self.texts[entry.row]:
            raise TaskfitError(f"Row {entry.row} has no text. Count the rows from 0.")
        if entry.row in self.ledger.checks:  # To correct a check leaves it one.
            entry = entry.model_copy(update={"check": True})
        if entry.question == SKIP:
            return entry
        # A removed question's answer is stored too, and counts if the question is restored.
        question = self.plan.find(entry.question)
        if entry.values is None:
            return entry
        values = question.tidy(entry.values)
        if not question.accepts(values):
            raise Conflict(
                f"Row {entry.row + 1} was not saved: the answer does not suit {question.name!r} "
                "as it now stands. Answer the row again."
            )
        longest = question.longest_answer()
        if sum(map(len, values)) > longest:
            raise TaskfitError(
                f"The value of {question.name!r} is over the limit of {longest:,} characters. "
                "Select less."
            )
        text, places = self.texts[entry.row], dict(zip(entry.values, entry.spans, strict=False))
        spans = [_place_if_right(text, value, places.get(value)) for value in values]
        tidy = {"values": values, "spans": spans if any(spans) else [], "restores_file": False}
        return entry.model_copy(update=tidy)

    def _read_rows(self, batch: int) -> Table:
        table = self._workspace.read(self.name, _rows_file(batch), load_table)
        if table is None:
            path = self.upload_path.with_name(_rows_file(batch))
            raise TaskfitError(f"{path} is missing. Restore a copy.")
        return table

    def _refuse_unseen_overwrite(self, entry: Entry, client: str, seen: int) -> None:
        if entry.question == SKIP:
            return
        recorded = self.ledger.entries[entry.question].get(entry.row)
        if recorded is None or recorded.entry.values in (None, entry.values):
            return
        if self.ledger.is_changed_by_another(entry.cell, client=client, since=seen):
            question = self.plan.find(entry.question)
            standing = ", ".join(question.spell(recorded.entry.values or ())) or "none"
            raise Conflict(
                f"Nothing was saved: row {entry.row + 1} has just been answered in another window "
                f"({question.name}: {standing}). Open the row to change that.",
            )

    def _commit(self, change: SheetChange) -> None:
        if self.is_removed:
            raise no_such_sheet(self.name)
        with writing_to_disk():
            # Not pydantic's JSON, which refuses a value that holds half of a surrogate pair.
            self._journal.append([change.model_dump(exclude_defaults=True)])
        self.ledger.apply(change)
        self._answers.clear()
        if change.batch is not None:
            vars(self).pop("upload", None)
        if not change.entries:
            self._file_labels.clear()
            self._model_answers.clear()


def _rows_file(batch: int) -> str:
    return f"batch-{batch}-rows.json" if batch else ROWS


def _place_if_right(text: str, value: str, span: tuple[int, int] | None) -> tuple[int, int] | None:
    return span if span and span[0] >= 0 and text[slice(*span)] == value else None


def no_such_sheet(name: str) -> NotFound:
    """Return the error for a sheet that does not exist, or no longer does."""
    return NotFound(f"There is no sheet {brief(name)}.")
