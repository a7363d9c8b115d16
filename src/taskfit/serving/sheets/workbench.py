"""The sheets of a server's workspace."""

import threading
from contextlib import suppress
from http import HTTPStatus
from pathlib import PureWindowsPath
from typing import Any, final

from taskfit.errors import TaskfitError
from taskfit.serving.errors import HttpError
from taskfit.serving.service import Service
from taskfit.serving.sheets.learner import Learner
from taskfit.serving.sheets.sheet import Sheet
from taskfit.serving.sheets.upload import receive_upload
from taskfit.serving.workspace import SHEET


@final
class Workbench:
    """Opens each sheet when it is first asked for, with a learner of its own."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self._lock = threading.RLock()
        self._learners: dict[str, Learner] = {}

    def names(self) -> list[str]:
        """Return the names of the sheets."""
        if not self.service.writable:
            return []
        workspace = self.service.workspace
        return [name for name in workspace.names() if workspace.path(name, SHEET).exists()]

    def open(self, name: str) -> Learner:
        """Return the learner of the sheet of this name, or raise 404."""
        with self._lock:
            if name not in self._learners:
                self._learners[name] = Learner(Sheet(self.service.workspace, name), self.service)
            return self._learners[name]

    def upload(self, name: str, file_name: str, data: bytes, **options: Any) -> None:
        """Make a sheet. The options are those of `receive_upload`."""
        self.service.check_changeable(name)
        received = receive_upload(PureWindowsPath(file_name).name, data, **options)
        with self._lock:
            if name in self.service.tasks or name in self.names():
                raise HttpError(
                    HTTPStatus.CONFLICT, f"There is already a task {name!r}. Use another name."
                )
            sheet = Sheet.create(self.service.workspace, name, received)
            self._learners[name] = Learner(sheet, self.service)

    def remove(self, name: str) -> None:
        """Remove a task, and its sheet if it has one. Call it through `Service.queue_change`."""
        with self._lock:
            if name not in self._learners:
                self.service.remove(name)
                return
            sheet = self._learners[name].sheet
            with sheet.lock:
                self.service.remove(name)
                sheet.is_removed = True
            del self._learners[name]

    def summarise(self, name: str) -> dict[str, Any]:
        """Return a sheet's line in the home list. It need not read the upload."""
        summary: dict[str, Any] = {"name": name, "title": name, "uploaded": None, "rows": None}
        with suppress(TaskfitError, OSError):  # Opening a damaged sheet says what is wrong.
            sheet = self.open(name).sheet
            with sheet.lock:
                summary["title"] = sheet.record.title
                summary["answered"] = _count_answered_by_people(sheet)
                summary["questions"] = [question.name for question in sheet.plan.active_questions]
                summary["uploaded"] = sheet.uploaded
                summary["rows"] = sheet.record.rows or len(sheet.upload.table.rows)
        return summary


def _count_answered_by_people(sheet: Sheet) -> int:
    rows = set()
    for question in sheet.plan.active_questions:
        for row, recorded in sheet.ledger.entries[question.id].items():
            values = recorded.entry.values
            if values is not None and question.accepts(values):
                rows.add(row)
    return len(rows)
