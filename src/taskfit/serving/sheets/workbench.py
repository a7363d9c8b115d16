"""The sheets of a server's workspace."""

import gc
import threading
from contextlib import suppress
from http import HTTPStatus
from pathlib import PureWindowsPath
from typing import Any, final
from weakref import WeakValueDictionary

from taskfit.errors import TaskfitError
from taskfit.serving.errors import HttpError
from taskfit.serving.service import Service
from taskfit.serving.sheets.learner import Learner
from taskfit.serving.sheets.sheet import Sheet
from taskfit.serving.sheets.upload import receive_upload
from taskfit.serving.workspace import SHEET

_SHEETS_IN_MEMORY = 4


@final
class Workbench:
    """Opens each sheet when it is first asked for, with a learner of its own.

    Only the latest few stay in memory, and any that a request or a queued step still uses.
    """

    def __init__(self, service: Service) -> None:
        self.service = service
        self._lock = threading.RLock()
        self._learners: WeakValueDictionary[str, Learner] = WeakValueDictionary()
        self._latest: dict[str, Learner] = {}

    def names(self) -> list[str]:
        """Return the names of the sheets."""
        if not self.service.writable:
            return []
        workspace = self.service.workspace
        return [name for name in workspace.names() if workspace.path(name, SHEET).exists()]

    def open(self, name: str) -> Learner:
        """Return the learner of the sheet of this name, or raise 404."""
        with self._lock:
            learner = self._find(name)
            self._latest.pop(name, None)
            self._latest[name] = learner
            if len(self._latest) > _SHEETS_IN_MEMORY:
                del self._latest[next(iter(self._latest))]
                gc.collect()  # A learner and its trainer refer to each other.
            return learner

    def _find(self, name: str) -> Learner:
        with self._lock:
            learner = self._learners.get(name)
            if learner is None:
                learner = Learner(Sheet(self.service.workspace, name), self.service)
                self._learners[name] = learner
            return learner

    def upload(self, name: str, file_name: str, data: bytes, **options: Any) -> None:
        """Make a sheet. The options are those of `receive_upload`."""
        self.service.check_changeable(name)
        received = receive_upload(PureWindowsPath(file_name).name, data, **options)
        with self._lock:
            if name in self.service.tasks or name in self.names():
                raise HttpError(
                    HTTPStatus.CONFLICT, f"There is already a task {name!r}. Use another name."
                )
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

    def summarise(self, name: str) -> dict[str, Any]:
        """Return a sheet's line in the home list. It need not read the upload."""
        summary: dict[str, Any] = {"name": name, "title": name, "uploaded": None, "rows": None}
        with suppress(TaskfitError, OSError):  # Opening a damaged sheet says what is wrong.
            sheet = self._find(name).sheet
            with sheet.lock:
                summary["title"] = sheet.record.title
                summary["answered"] = _count_answered_by_people(sheet)
                summary["questions"] = [question.name for question in sheet.plan.active_questions]
                summary["uploaded"] = sheet.record.uploaded
                summary["rows"] = sheet.record.rows
        return summary


def _count_answered_by_people(sheet: Sheet) -> int:
    rows = set()
    for question in sheet.plan.active_questions:
        for row, recorded in sheet.ledger.entries[question.id].items():
            values = recorded.entry.values
            if values is not None and question.accepts(values):
                rows.add(row)
    return len(rows)
