"""The sheets of a server's workspace."""

import gc
import threading
from pathlib import PureWindowsPath
from typing import final
from weakref import WeakValueDictionary

from taskfit.errors import TaskfitError
from taskfit.labelling.errors import Conflict
from taskfit.labelling.sheet import Sheet
from taskfit.labelling.upload import HowToRead, Received, receive_upload, store_rows
from taskfit.labelling.workspace import SHEET
from taskfit.serving.service import Service
from taskfit.serving.sheets.learner import SheetLearner
from taskfit.serving.sheets.views import SheetSummary

_SHEETS_IN_MEMORY = 4


@final
class Workbench:
    """Opens each sheet when it is first asked for, with a learner of its own.

    Only the latest few stay in memory, and any that a request or a queued step still uses.
    """

    def __init__(self, service: Service) -> None:
        self.service = service
        self.progress: dict[str, tuple[int, int]] = {}
        self._lock = threading.RLock()
        self._learners: WeakValueDictionary[str, SheetLearner] = WeakValueDictionary()
        self._latest: dict[str, SheetLearner] = {}

    def names(self) -> list[str]:
        """Return the names of the sheets."""
        if not self.service.writable:
            return []
        workspace = self.service.workspace
        return [name for name in workspace.names() if workspace.path(name, SHEET).exists()]

    def open(self, name: str) -> SheetLearner:
        """Return the learner of the sheet of this name, or raise 404."""
        with self._lock:
            learner = self._find(name)
            self._latest.pop(name, None)
            self._latest[name] = learner
            if len(self._latest) > _SHEETS_IN_MEMORY:
                del self._latest[next(iter(self._latest))]
                gc.collect()  # A learner and its trainer refer to each other.
            return learner

    def _find(self, name: str) -> SheetLearner:
        with self._lock:
            learner = self._learners.get(name)
            if learner is None:
                learner = SheetLearner(Sheet(self.service.workspace, name), self.service)
                self._learners[name] = learner
            return learner

    def receive(self, name: str, file_name: str, data: bytes, how: HowToRead) -> Received:
        """Read a file for the sheet of this name, and keep `progress` up to date."""

        def on_progress(done: int, total: int) -> None:
            self.progress[name] = done, total

        try:
            return receive_upload(PureWindowsPath(file_name).name, data, how, on_progress)
        finally:
            self.progress.pop(name, None)

    def reread(self, name: str, how: HowToRead) -> None:
        """Read the file of a sheet without questions in another way."""
        sheet = self.open(name).sheet
        how = how.model_copy(update={"worksheet": sheet.upload.table.sheet})
        received = self.receive(name, sheet.record.title, sheet.upload_path.read_bytes(), how)
        with self._lock, sheet.lock:
            sheet.require_no_plan()
            store_rows(self.service.workspace, name, received.record, received.table)
            sheet.is_removed = True
            self._learners.pop(name, None)
            self._latest.pop(name, None)

    def upload(self, name: str, file_name: str, data: bytes, how: HowToRead) -> None:
        """Make a sheet."""
        self.service.check_changeable(name)
        received = self.receive(name, file_name, data, how)
        with self._lock:
            if name in self.service.tasks or name in self.names():
                raise Conflict(f"There is already a task {name!r}. Use another name.")
            Sheet.create(self.service.workspace, name, received)

    def remove(self, name: str) -> None:
        """Remove a task, and its sheet if it has one. Call it through `Service.queue_change`."""
        with self._lock:
            learner = self._learners.get(name)
            if learner is None:
                self.service.remove(name)
                return
            with learner.sheet.lock:
                self.service.remove(name)
                learner.sheet.is_removed = True
            del self._learners[name]
            self._latest.pop(name, None)

    def summarise(self, name: str) -> SheetSummary:
        """Return a sheet's line in the home list. It need not read the upload."""
        try:
            sheet = self._find(name).sheet
        except (TaskfitError, OSError):  # Opening a damaged sheet says what is wrong.
            return SheetSummary(name=name, title=name)
        with sheet.lock:
            return SheetSummary(
                name=name,
                answered=_count_answered_by_people(sheet),
                questions=[question.name for question in sheet.plan.active_questions],
                rows=sum(batch.rows for batch in sheet.batches),
                **sheet.record.model_dump(include={"title", "uploaded"}),
            )


def _count_answered_by_people(sheet: Sheet) -> int:
    rows = set()
    for question in sheet.plan.active_questions:
        for row, recorded in sheet.ledger.entries[question.id].items():
            values = recorded.entry.values
            if values is not None and question.accepts(question.resolve(values)):
                rows.add(row)
    return len(rows)
