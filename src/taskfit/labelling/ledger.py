"""Every change that was made to a sheet, in a file that only grows, and what they add up to.

A change is on the disk before it is acknowledged. One that takes an answer back is a further
change, so no answer ever leaves the file.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import final

from pydantic import NonNegativeInt, ValidationError

from taskfit.errors import TaskfitError
from taskfit.labelling.lessons import Borrowed, ModelAnswer
from taskfit.labelling.plan import Plan
from taskfit.labelling.upload import SheetRecord
from taskfit.schema import Record
from taskfit.storage.journal import DamagedLine, Journal

SKIP = "skip"
"""In place of a question's id: any answer to it says that the row is not to be asked about."""

Cell = tuple[str, int]
"""A question's id and a row."""


class Entry(Record):
    """One row's answer to one question.

    Attributes:
        values: Label ids, or a field's values. Empty: it has none. None: the answer is cleared.
        spans: For each of a field's values, where in the text it was selected, if it was.
        check: Whether the row was drawn at random. It is then held back, to measure the task.
        restores_file: With no `values`, whether the file's own label counts again.
    """

    row: NonNegativeInt
    question: str
    values: list[str] | None
    spans: list[tuple[int, int] | None] = []
    check: bool = False
    restores_file: bool = False

    @property
    def cell(self) -> Cell:
        return self.question, self.row


class SheetChange(Record):
    """Some entries, a new plan, or the undoing of an earlier change, given by its revision.

    Attributes:
        request: The client's name for it, so that one which is sent again counts once.
        client: The browser tab that made it.
        batch: A further file, whose rows were stored before this change was.
        start: By the key of each part of this plan, the folder of the saved task that it is from.
    """

    request: str = ""
    client: str = ""
    entries: list[Entry] = []
    plan: Plan | None = None
    undoes: int | None = None
    batch: SheetRecord | None = None
    borrowed: list[Borrowed] = []
    model_answers: list[ModelAnswer] = []
    start: dict[str, str] = {}


@dataclass(frozen=True)
class Recorded:
    """An entry that stands, with the revision that made it and the one that it replaced."""

    entry: Entry
    revision: int
    previous: "Recorded | None"


@final
class Ledger:
    """The state after some changes. Their number is its `revision`.

    Attributes:
        entries: By question id, then by row, with the latest last.
        added_at: By question id, the revision that brought the question in.
        asked_rows: The rows that were answered one at a time, and not in bulk.
        checks: The rows that were drawn at random, even if they were then skipped or cleared.
        earlier_plan: The plan before the latest change to it.
        model_answers: By question id, then by row.
        start: The change that took the plan from saved tasks, if one did.
    """

    def __init__(self, changes: Iterable[SheetChange] = ()) -> None:
        self.changes: list[SheetChange] = []
        self.plan = Plan()
        self.plan_revision = 0
        self.earlier_plan = Plan()
        self.batches: list[SheetRecord] = []
        self.borrowed: list[Borrowed] = []
        self.model_answers: dict[str, dict[int, ModelAnswer]] = defaultdict(dict)
        self.start: SheetChange | None = None
        self.entries: dict[str, dict[int, Recorded]] = defaultdict(dict)
        self.added_at: dict[str, int] = {}
        self.asked_rows: set[int] = set()
        self.checks: set[int] = set()
        self._requests: set[str] = set()
        self._last_touched: dict[Cell, int] = {}
        for change in changes:
            self.apply(change)

    @property
    def revision(self) -> int:
        return len(self.changes)

    def has_seen(self, request: str) -> bool:
        """Return whether a change of this name has been applied."""
        return bool(request) and request in self._requests

    def apply(self, change: SheetChange) -> None:
        """Add a change that has been checked and stored."""
        self.changes.append(change)
        self._requests.add(change.request)
        self.batches += [change.batch] if change.batch else []
        self.borrowed += change.borrowed
        self.start = change if change.start else self.start
        for answer in change.model_answers:
            self.model_answers[answer.question][answer.row] = answer
        if change.plan is not None:
            self.earlier_plan, self.plan = self.plan, change.plan
            self.plan_revision = self.revision
            for question in change.plan.questions:
                self.added_at.setdefault(question.id, self.revision)
        if change.undoes is not None:
            for recorded in self.find_standing(change.undoes):
                self._put(recorded.entry.cell, recorded.previous)
        for entry in change.entries:
            previous = self.entries[entry.question].get(entry.row)
            self._put(entry.cell, Recorded(entry, self.revision, previous))
        answered_rows = set()
        for entry in change.entries:
            if entry.values is not None and entry.question != SKIP:
                answered_rows.add(entry.row)
        if len(answered_rows) == 1:
            self.asked_rows |= answered_rows

    def find_standing(self, revision: int) -> list[Recorded]:
        """Return the entries of a change that have been neither replaced nor undone."""
        standing = []
        for entry in self.changes[revision - 1].entries:
            recorded = self.entries[entry.question].get(entry.row)
            if recorded is not None and recorded.revision == revision:
                standing.append(recorded)
        return standing

    def find_undoable(self, client: str) -> int | None:
        """Return the revision of the client's latest change of which anything stands."""
        for revision in range(self.revision, 0, -1):
            if self.changes[revision - 1].client == client and self.find_standing(revision):
                return revision
        return None

    def is_changed_by_another(self, cell: Cell, *, client: str, since: int) -> bool:
        """Return whether another client made the cell's last change, and after a revision."""
        revision = self._last_touched.get(cell, 0)
        return revision > since and self.changes[revision - 1].client != client

    def _put(self, cell: Cell, recorded: Recorded | None) -> None:
        question, row = cell
        self.entries[question].pop(row, None)
        if recorded is not None:
            self.entries[question][row] = recorded
        self._last_touched[cell] = self.revision
        self.checks.discard(row)
        if any(row in rows and rows[row].entry.check for rows in self.entries.values()):
            self.checks.add(row)


def read_changes(journal: Journal) -> Iterator[SheetChange]:
    """Yield a sheet's changes."""
    try:
        for line, change in journal.read():
            try:
                yield SheetChange.model_validate(change)
            except ValidationError:
                raise DamagedLine(journal.path, line) from None
    except OSError:
        raise TaskfitError(f"{journal.path} is missing or unreadable. Restore a copy.") from None
