"""A sheet: an upload and its ledger. Each change is checked, stored, and only then applied."""

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self, final

from taskfit import limits
from taskfit.errors import TaskfitError, brief
from taskfit.labelling.answers import Answers
from taskfit.labelling.errors import Conflict, NotFound, writing_to_disk
from taskfit.labelling.file_labels import FileLabels
from taskfit.labelling.ledger import SKIP, Entry, Ledger, SheetChange, read_changes
from taskfit.labelling.plan import Plan, check_plan, merge_plan
from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.stored_rows import load_table
from taskfit.labelling.upgrades import sheet_upgrades
from taskfit.labelling.upload import SheetRecord, Upload, store_rows
from taskfit.labelling.workspace import JOURNAL, ROWS, SHEET, Workspace
from taskfit.storage.atomic import atomic_file
from taskfit.storage.journal import Journal
from taskfit.tables.table import Table
from taskfit.text.names import trimmed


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

    @classmethod
    def create(
        cls, workspace: Workspace, name: str, received: tuple[Table, SheetRecord, bytes]
    ) -> Self:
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
        return self._workspace.path(self.name, Path(self.record.file).name)

    @cached_property
    def upload(self) -> Upload:
        table = self._workspace.read(self.name, ROWS, load_table)
        if table is None:
            raise TaskfitError(f"{self.upload_path.with_name(ROWS)} is missing. Restore a copy.")
        return Upload(table)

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

    def prepare_plan(self, sent: Plan) -> Plan:
        """Return the plan that `change_plan` would store, or refuse it."""
        plan = merge_plan(self.plan, sent)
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
        values = list(dict.fromkeys(filter(None, map(trimmed, entry.values))))
        if not question.accepts(values):
            raise Conflict(
                f"Row {entry.row + 1} was not saved: the answer does not suit {question.name!r} "
                "as it now stands. Answer the row again."
            )
        if sum(map(len, values)) > limits.ANSWER_CHARACTERS:
            raise TaskfitError(
                f"The value of {question.name!r} is over the limit of "
                f"{limits.ANSWER_CHARACTERS:,} characters. Select less."
            )
        return entry.model_copy(update={"values": values, "restores_file": False})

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
        if change.plan is not None:
            self._file_labels.clear()


def no_such_sheet(name: str) -> NotFound:
    """Return the error for a sheet that does not exist, or no longer does."""
    return NotFound(f"There is no sheet {brief(name)}.")
