"""Keeping each sheet's task up to date with its corrections."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path, PureWindowsPath
from typing import Any, final

from taskfit.errors import TaskfitError, brief
from taskfit.serving.errors import HttpError, log_fault, writing_to_disk
from taskfit.serving.schemas import Definition, SheetRecord
from taskfit.serving.service import Service
from taskfit.serving.sheet import Sheet
from taskfit.serving.upload import Upload, write_download
from taskfit.serving.workspace import EXAMPLES, SHEET
from taskfit.storage.atomic import atomic_file
from taskfit.tasks.base import Task
from taskfit.text.names import Columns
from taskfit.text.predictions import Prediction
from taskfit.workflows.suggest import suggest

_SUGGESTIONS = 10
_TEXTS_AT_ONCE = 128
"""Of a download, so that a long file does not fill the queue."""


@dataclass(frozen=True)
class _Fit:
    """What came of fitting on `sheet`.

    Attributes:
        task: None if the fit failed.
        is_stored: Whether the task is on the disk. If not, the sheet goes on with it from memory.
        error: Why the fit failed, or why the task is not stored.
        is_error_shown: Whether a client has been told that the fit failed.
    """

    sheet: Sheet
    task: Task[Any] | None = None
    suggested: Sequence[int] = ()
    estimate: dict[str, Any] | None = None
    is_stored: bool = False
    error: str | None = None
    is_error_shown: bool = False


@final
class Teaching:
    """Holds the sheets. A correction is stored before it is acknowledged, and a refit follows.

    One refit serves all the corrections that came while it waited.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._lock = threading.RLock()
        self._sheets: dict[str, Sheet] = {}
        self._fits: dict[str, _Fit] = {}
        self._awaiting_refit: set[str] = set()

    def names(self) -> list[str]:
        """Return the names of the sheets."""
        if not self._service.writable:
            return []
        workspace = self._service.workspace
        return [name for name in workspace.names() if workspace.path(name, SHEET).exists()]

    def upload(self, name: str, file_name: str, data: bytes) -> None:
        """Make a sheet. Its file is kept as it came, so that its cells keep their types."""
        self._service.check_changeable(name)
        upload, record = Upload.receive(PureWindowsPath(file_name).name, data)
        with self._lock:
            if name in self._service.tasks or name in self.names():
                raise HttpError(
                    HTTPStatus.CONFLICT, f"There is already a task {name!r}. Use another name."
                )
            path = self._service.workspace.path(name, record.file)
            with writing_to_disk(), atomic_file(path) as file:
                file.write(data)
            self._store_sheet(name, Sheet(record, upload))

    def change(self, name: str, change: Callable[[Sheet], Sheet]) -> None:
        """Replace a sheet by what `change` makes of it."""
        with self._lock:
            self._store_sheet(name, change(self._open_sheet(name)))

    def remove(self, name: str) -> None:
        """Remove a task, and its sheet if it has one. Call it through `Service.queue_change`."""
        with self._lock:
            self._service.remove(name)
            self._sheets.pop(name, None)
            self._fits.pop(name, None)

    def describe(self, name: str) -> dict[str, Any]:
        """Return all that the page shows of a sheet, but for its rows."""
        with self._lock:
            self._retry_shown_failure(name)
            sheet, fit = self._bring_up_to_date(name)
            is_busy = fit is None or fit.sheet is not sheet
            if fit is not None and fit.task is None and not is_busy:
                self._fits[name] = replace(fit, is_error_shown=True)
        upload = sheet.upload
        state: dict[str, Any] = {
            "name": name,
            "title": sheet.record.title,
            "rows": len(upload.table.rows),
            "columns": upload.column_summaries,
        }
        if sheet.record.setup is None:
            text_column = upload.likely_text_column
            return state | {
                "setup": None,
                "text_column": text_column,
                "busy": False,
                "ready": False,
            }
        fit = fit or _Fit(sheet)
        return state | {
            "setup": sheet.setup.model_dump(),
            "labelled": len(sheet.verdicts),
            "busy": is_busy,
            "ready": fit.task is not None,
            "estimate": fit.estimate,
            "error": fit.error,
            "next": self._describe_next_row(sheet, fit),
        }

    def describe_rows(self, name: str, numbers: Sequence[int]) -> list[dict[str, Any]]:
        """Return those of the rows that exist, each with its prediction and its verdict."""
        sheet, fit = self._bring_up_to_date(name)
        existing = [number for number in numbers if number < len(sheet.texts)]
        return self._describe_rows(sheet, fit.task if fit else None, existing)

    def download(self, name: str) -> tuple[str, bytes]:
        """Return the name and the contents of the labelled file, after any refit that is due."""
        with self._lock:
            self._retry_shown_failure(name)
            self._bring_up_to_date(name)
        self._service.queue_change(lambda: None, even_if_full=True).result()  # Wait in line.
        _, fit = self._bring_up_to_date(name)
        if fit is None:
            raise TaskfitError("This sheet has no task yet. Name its labels first.")
        if fit.task is None:
            with self._lock:
                self._fits[name] = replace(fit, is_error_shown=True)
            raise TaskfitError(fit.error)
        sheet = fit.sheet
        table = sheet.add_results(fit.task.spec, self._predict(fit.task, sheet.texts))
        return write_download(table, f"{name}-labelled", sheet.record.file)

    def _open_sheet(self, name: str) -> Sheet:
        if name not in self._sheets:
            workspace = self._service.workspace
            record = workspace.read(name, SHEET, SheetRecord)
            if record is None:
                raise HttpError(HTTPStatus.NOT_FOUND, f"There is no sheet {brief(name)}.")
            upload = Upload.reopen(workspace.path(name, Path(record.file).name), record)
            self._sheets[name] = Sheet(record, upload)
        return self._sheets[name]

    def _store_sheet(self, name: str, sheet: Sheet) -> None:
        self._service.workspace.write(name, SHEET, sheet.record)
        self._sheets[name] = sheet
        self._bring_up_to_date(name)

    def _bring_up_to_date(self, name: str) -> tuple[Sheet, _Fit | None]:
        """Start the refit that is due, or store the task that could not be stored before.

        Return the sheet, and its latest fit for the present setup.
        """
        with self._lock:
            sheet = self._open_sheet(name)
            fit = self._fits.get(name)
            if sheet.record.setup is None:
                return sheet, None
            if fit is not None and fit.sheet is sheet:
                return sheet, self._keep_fit(name, fit)
            if name not in self._awaiting_refit:
                self._service.queue_change(lambda: self._refit(name), even_if_full=True)
                self._awaiting_refit.add(name)
            is_for_this_setup = fit is not None and fit.sheet.setup == sheet.setup
            return sheet, fit if is_for_this_setup else None

    def _retry_shown_failure(self, name: str) -> None:
        """Forget a failed fit that has been reported, since its cause may be gone by now."""
        if name in self._fits and self._fits[name].is_error_shown:
            del self._fits[name]

    def _refit(self, name: str) -> None:
        with self._lock:
            self._awaiting_refit.discard(name)
            sheet = self._sheets.get(name)
            earlier = self._fits.get(name)
        if sheet is None or (earlier is not None and earlier.sheet is sheet):
            return
        try:
            fit = self._fit(name, sheet)
        except TaskfitError as error:
            fit = _Fit(sheet, error=str(error))
        except Exception as error:
            log_fault(error)
            fit = _Fit(sheet, error="The fit failed. The server's log says where.")
        with self._lock:
            self._keep_fit(name, fit)

    def _fit(self, name: str, sheet: Sheet) -> _Fit:
        table = sheet.upload.table
        text_name = table.columns[sheet.setup.text_column]
        columns = Columns(text=(text_name,) if table.has_header else ())
        stored = self._find_stored_task(name, sheet.definition, columns)
        task = stored or self._service.fit(sheet.definition, columns)
        checked_texts = [sheet.texts[row] for row in sheet.checked_rows]
        return _Fit(
            sheet,
            task=task,
            suggested=suggest(task, sheet.texts, sheet.verdicts, _SUGGESTIONS),
            estimate=sheet.estimate_accuracy(task.predict(checked_texts)),
            is_stored=stored is not None,
        )

    def _find_stored_task(
        self, name: str, definition: Definition, columns: Columns
    ) -> Task[Any] | None:
        """Return the served task if it was fitted from just this, as after a restart or a check."""
        served = self._service.tasks.get(name)
        if served is None or served.task.spec.columns.text != columns.text:
            return None
        stored = self._service.workspace.read(name, EXAMPLES, Definition)
        # Compared as JSON, so that the order of the fields counts.
        if stored is None or stored.model_dump_json() != definition.model_dump_json():
            return None
        return served.task

    def _keep_fit(self, name: str, fit: _Fit) -> _Fit:
        """Make `fit` the sheet's latest, and try to store its task. Hold the lock."""
        if fit.task is not None and not fit.is_stored:
            try:
                self._service.store(name, fit.task, fit.sheet.definition)
            except TaskfitError as error:
                fit = replace(fit, error=str(error))
            else:
                fit = replace(fit, is_stored=True, error=None)
        self._fits[name] = fit
        return fit

    def _describe_next_row(self, sheet: Sheet, fit: _Fit) -> dict[str, Any] | None:
        choice = None if fit.task is None else sheet.choose_next_row(fit.suggested)
        if choice is None:
            return None
        number, is_check = choice
        (row,) = self._describe_rows(sheet, fit.task, [number])
        return row | {"check": is_check}

    def _describe_rows(
        self, sheet: Sheet, task: Task[Any] | None, numbers: Sequence[int]
    ) -> list[dict[str, Any]]:
        texts = [sheet.texts[number] for number in numbers]
        predicted = [] if task is None else self._predict(task, texts)
        rows = []
        for position, (number, text) in enumerate(zip(numbers, texts, strict=True)):
            row = {"row": number, "text": text, "prediction": None, "verdict": None}
            if task is not None and text:
                row["prediction"] = task.spec.describe_predictions(predicted[position])
            if number in sheet.verdicts:
                row["verdict"] = sheet.verdicts[number].model_dump()
            rows.append(row)
        return rows

    def _predict(self, task: Task[Any], texts: Sequence[str]) -> list[list[Prediction]]:
        predicted = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = texts[start : start + _TEXTS_AT_ONCE]
            predicted += self._service.predict(task, part, even_if_full=True).result()
        return predicted
