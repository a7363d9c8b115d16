"""Keeping each sheet's task up to date with its corrections."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any, final

from taskfit.errors import TaskfitError, brief
from taskfit.serving.errors import HttpError
from taskfit.serving.schemas import Definition
from taskfit.serving.security import log_fault
from taskfit.serving.service import Served, Service
from taskfit.serving.sheet import Sheet, SheetRecord, distinct_cells
from taskfit.serving.workspace import EXAMPLES, SHEET
from taskfit.storage.atomic import atomic_file
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.io import extension, read_table, write_table
from taskfit.tables.table import Table
from taskfit.text.names import Columns
from taskfit.text.predictions import Answer, Prediction
from taskfit.workflows.suggest import suggest

_SUGGESTED, _LABELS_OFFERED, _SLICE = 10, 200, 128


@dataclass(frozen=True)
class _Outcome:
    """What came of fitting on `sheet`."""

    sheet: Sheet
    served: Served | None = None
    suggested: Sequence[int] = ()
    estimate: dict[str, Any] | None = None
    error: str | None = None


@final
class Teaching:
    """A correction is stored before it is acknowledged. The refit follows, for all that wait."""

    def __init__(self, service: Service) -> None:
        self._service, self._lock = service, threading.RLock()
        self._sheets: dict[str, Sheet] = {}
        self._outcomes: dict[str, _Outcome] = {}
        self._queued: set[str] = set()

    def names(self) -> list[str]:
        if not self._service.writable:
            return []
        workspace = self._service.workspace
        return [name for name in workspace.names() if workspace.path(name, SHEET).exists()]

    def upload(self, name: str, title: str, data: bytes) -> None:
        """The file is kept as it came, so that its cells keep their types in the download."""
        self._service.check_free(name)
        title = PureWindowsPath(title).name
        kind = extension(Path(title)) + ".gz" * title.lower().endswith(".gz")
        file = "upload" + (kind if kind.replace(".", "").isalnum() and len(kind) < 16 else "")
        with tempfile.TemporaryDirectory() as scratch:
            (path := Path(scratch, file)).write_bytes(data)
            table = _read(path, title)
        if not table.rows:
            raise TaskfitError(f"{title} has no rows. Choose a file with a text in each row.")
        workspace = self._service.workspace
        with self._lock:
            if name in self._service.tasks or name in self.names():
                raise HttpError(409, f"There is already a task {name!r}. Use another name.")
            with atomic_file(workspace.path(name, file)) as stored:
                stored.write(data)
            self._store(name, Sheet(SheetRecord(file=file, title=title), table))

    def change(self, name: str, change: Callable[[Sheet], Sheet]) -> None:
        with self._lock:
            self._store(name, change(self._sheet(name)))

    def remove(self, name: str) -> None:
        """Call it in the service's turn."""
        with self._lock:
            self._service.remove(name)
            self._sheets.pop(name, None)
            self._outcomes.pop(name, None)

    def state(self, name: str) -> dict[str, Any]:
        sheet, outcome = self._current(name)
        table = sheet.table
        state: dict[str, Any] = {"name": name, "title": sheet.record.title, "rows": len(table.rows)}
        state["columns"] = [
            {"name": column, "first": table.rows[0][number][:200]}
            | {"labels": distinct_cells(table, number, _LABELS_OFFERED)}
            for number, column in enumerate(table.columns)
        ]
        state["setup"] = sheet.record.setup and sheet.record.setup.model_dump()
        if sheet.record.setup is None:
            return state | {"text_column": _likely_text(table), "busy": False, "ready": False}
        state |= {"labelled": len(sheet.verdicts), "busy": outcome.sheet is not sheet}
        state |= {"ready": outcome.served is not None, "estimate": outcome.estimate}
        asked = sheet.next_row(outcome.suggested) if outcome.served else None
        row = asked and self.rows(name, [asked[0]])[0] | {"check": asked[1]}
        return state | {"error": outcome.error, "next": row}

    def rows(self, name: str, numbers: Sequence[int]) -> list[dict[str, Any]]:
        sheet, outcome = self._current(name)
        numbers = [number for number in numbers if number < len(sheet.texts)]
        texts, verdicts = [sheet.texts[number] for number in numbers], sheet.verdicts
        found = []
        if outcome.served:
            predictions = self._service.predict(outcome.served, texts).result()
            found = list(map(outcome.served.task.spec.describe_predictions, predictions))
        return [
            {"row": row, "text": text, "prediction": found[n] if found and text else None}
            | {"verdict": verdicts[row].model_dump() if row in verdicts else None}
            for n, (row, text) in enumerate(zip(numbers, texts, strict=True))
        ]

    def download(self, name: str) -> tuple[str, bytes]:
        """The file's name and contents, in the upload's format, after any refit that is due."""
        self._current(name)
        self._service.in_turn(lambda: None, always=True).result()
        outcome = self._current(name)[1]
        if outcome.served is None:
            raise TaskfitError(
                outcome.error or "This sheet has no task yet. Name its labels first."
            )
        sheet = outcome.sheet
        columns = [(c.value, c.confidence) for c in outcome.served.task.spec.output_columns]
        table = sheet.labelled(columns, self._answers(outcome.served, sheet.texts))
        kind = extension(Path(sheet.record.file))
        file = f"{name}-labelled{'.csv' if kind in ('', '.txt') else kind}"
        with tempfile.TemporaryDirectory() as scratch:
            write_table(table, path := Path(scratch, file))
            return file, path.read_bytes()

    def _sheet(self, name: str) -> Sheet:
        if name not in self._sheets:
            record = self._service.workspace.read(name, SHEET, SheetRecord)
            if record is None:
                raise HttpError(404, f"There is no sheet {brief(name)}.")
            path = self._service.workspace.path(name, Path(record.file).name)
            self._sheets[name] = Sheet(record, _read(path, record.title))
        return self._sheets[name]

    def _store(self, name: str, sheet: Sheet) -> None:
        self._service.workspace.write(name, SHEET, sheet.record)
        self._sheets[name] = sheet
        self._current(name)

    def _current(self, name: str) -> tuple[Sheet, _Outcome]:
        """Also starts the refit that is due, as after a restart."""
        with self._lock:
            sheet, outcome = self._sheet(name), self._outcomes.get(name)
            due = sheet.record.setup is not None and (outcome is None or outcome.sheet is not sheet)
            if due and name not in self._queued:
                self._service.in_turn(lambda: self._refit(name), always=True)
                self._queued.add(name)
            if outcome is None or outcome.sheet.record.setup != sheet.record.setup:
                outcome = _Outcome(replace(sheet))  # A task for other labels is of no use.
            return sheet, outcome

    def _refit(self, name: str) -> None:
        with self._lock:
            self._queued.discard(name)
            sheet, earlier = self._sheets.get(name), self._outcomes.get(name)
        if sheet is None or (earlier is not None and earlier.sheet is sheet):
            return
        try:
            outcome = self._fit(name, sheet)
        except TaskfitError as error:
            outcome = _Outcome(sheet, error=str(error))
        except Exception as error:
            log_fault(error)
            outcome = _Outcome(sheet, error="The fit failed. The server's log says where.")
        with self._lock:
            self._outcomes[name] = outcome

    def _fit(self, name: str, sheet: Sheet) -> _Outcome:
        service, served = self._service, self._service.tasks.get(name)
        text = (sheet.table.columns[sheet.setup.text_column],) if sheet.table.has_header else ()
        stored = service.workspace.read(name, EXAMPLES, Definition)
        # Compared as JSON, so that the order of the fields counts.
        same = stored is not None and stored.model_dump_json() == sheet.definition.model_dump_json()
        if served is None or not same or served.task.spec.columns.text != text:
            served = service.fit(name, sheet.definition, Columns(text=text))
        suggested = suggest(served.task, sheet.texts, sheet.verdicts, _SUGGESTED)
        answers = _as_answers(served.task.predict([sheet.texts[row] for row in sheet.checks]))
        return _Outcome(sheet, served, suggested, sheet.estimate(answers))

    def _answers(self, served: Served, texts: Sequence[str]) -> list[list[Answer]]:
        """A slice at a time, so that a long file does not fill the queue."""
        lane, answers = self._service.lane(served), []
        for start in range(0, len(texts), _SLICE):
            some = texts[start : start + _SLICE]
            answers += lane.submit(served.task.predict, some, always=True).result()
        return _as_answers(answers)


def _as_answers(rows: list[list[Prediction]]) -> list[list[Answer]]:
    return [[(p.value, p.confidence) for p in row] for row in rows]


def _read(path: Path, title: str) -> Table:
    try:
        return read_table(path)
    except TaskfitError as error:
        raise TaskfitError(str(error).replace(str(path), title)) from None


def _likely_text(table: Table) -> int:
    """By its name, or else the column with the most to read."""
    with suppress(TaskfitError):
        return ColumnChoice(Columns(), Columns()).text(table)[0]
    return max(range(len(table.columns)), key=lambda c: sum(len(r[c]) for r in table.rows[:100]))
