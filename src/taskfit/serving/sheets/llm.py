"""Having an LLM answer some of a sheet's rows. Only the server's owner can name one."""

import threading
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, final

from taskfit.errors import TaskfitError
from taskfit.labelling.errors import Conflict
from taskfit.labelling.lessons import ModelAnswer
from taskfit.labelling.plan import PlanPart
from taskfit.labelling.sheet import Sheet
from taskfit.model.fit import FitStopped
from taskfit.serving.errors import explain
from taskfit.serving.service import Service
from taskfit.serving.sheets.fit_requests import build_request

if TYPE_CHECKING:
    from collections.abc import Callable

    from taskfit.teaching.server import ChatServer


@dataclass(frozen=True)
class LlmProgress:
    """`done` of `wanted` requests are answered. `note` says how the last run ended."""

    is_running: bool = False
    done: int = 0
    wanted: int = 0
    note: str = ""


@final
class LlmRun:
    """One sheet's requests to the LLM, on a thread of their own, as they mostly wait."""

    def __init__(self, sheet: Sheet, service: Service, on_answers: "Callable[[], None]") -> None:
        self.progress = LlmProgress()
        self._sheet = sheet
        self._service = service
        self._on_answers = on_answers
        self._is_stopped = False

    def start(self, server: "ChatServer", rows: int) -> None:
        """Send up to `rows` further texts for each of the sheet's tasks. Hold the sheet's lock."""
        if self.progress.is_running:
            raise Conflict("The LLM is answering already. Wait for it, or stop it.")
        parts = self._sheet.plan.parts
        self.progress, self._is_stopped = LlmProgress(True, 0, rows * len(parts)), False
        threading.Thread(target=self._run, args=(server, parts, rows), daemon=True).start()

    def stop(self) -> None:
        """Send nothing more. What was answered is cached, so it is never paid for again."""
        self._is_stopped = True

    def _run(self, server: "ChatServer", parts: list[PlanPart], rows: int) -> None:
        try:
            answered = sum(self._teach(server, part, rows) for part in parts)
            note = f"The LLM gave {answered:,} answers."
        except FitStopped:
            note = "Stopped. The answers so far are used, unpaid, if you ask again."
        except Exception as error:
            note = explain(error)
        self.progress = LlmProgress(note=note)

    def _teach(self, server: "ChatServer", part: PlanPart, rows: int) -> int:
        from taskfit.teaching.teach import find_open_rows, teach

        sheet, before = self._sheet, self.progress.done
        with sheet.lock:
            request, texts, revision = (
                build_request(sheet, part),
                sheet.texts,
                sheet.ledger.revision,
            )
            guessed = sheet.model_answers(part.questions[0], by="task").keys()
            answered = sheet.answers(part.questions[0]).by_text.keys()
        fitter = self._service.fitter(request.definition, request.columns, size="fast")
        outputs = request.definition.outputs()
        # The random rows stay among the open ones, so that their checks hold for the LLM's too.
        known = [row for row in request.examples() if row[0] in answered or row[0] not in guessed]
        open_rows = find_open_rows(outputs, texts, known)

        def on_row(done: int) -> None:
            self.progress = replace(self.progress, done=before + done)
            if self._is_stopped or self._service.is_closed or sheet.is_removed:
                raise FitStopped

        taught = teach(fitter, server, open_rows, known, rows=rows, on_row=on_row)
        numbers = {text: row for row, text in enumerate(texts)}
        answers = [
            ModelAnswer(
                row=numbers[text], question=q.id, values=q.read_taught(given[o.name]), by="llm"
            )
            for text, given in taught.examples
            for q, o in zip(part.questions, outputs, strict=True)
            if o.name in given
        ]
        with sheet.lock:
            if sheet.ledger.plan_revision > revision:
                raise TaskfitError("The questions changed while the LLM was answering. Ask again.")
            sheet.add_model_answers(answers)
            self._on_answers()
        return len(taught.examples)
