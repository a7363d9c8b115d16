"""Keeping a sheet's predictions up to date with its tasks, and scheduling all of its work.

Short steps run on the server's queue for sheets, the most urgent first: a draft, the rows that are
on a screen, the rows to ask about next, and last all the others. Whole fits run on the queue for
fitting. So a request never waits for a model: it is given the latest predictions that there are.
"""

import heapq
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, final

from taskfit.labelling.questions import PlanQuestion
from taskfit.labelling.sheet import Sheet, no_such_sheet
from taskfit.model.task import Task
from taskfit.serving.service import Service
from taskfit.serving.sheets.fit_requests import find_held_back
from taskfit.serving.sheets.llm import LlmRun
from taskfit.serving.sheets.trainer import Fit, Step, Trainer
from taskfit.text.labels import LabelSet
from taskfit.text.predictions import Prediction
from taskfit.workflows.suggest import suggest

_STEP_CHARACTERS = 6_000
"""About half a second of predicting, which is as long as a draft may have to wait."""
_STEP_TEXTS = 128
_SLOWER = 5
"""A step of the larger model reads so many times less."""
_SUGGESTIONS = 6
_CANDIDATES = 40
_WATCHED_SECONDS = 30
"""For so long after a page last asked, all of the rows are kept up to date."""


@dataclass(frozen=True)
class Guess:
    """A prediction, with its label ids or its field's values, and the `number` of its fit."""

    prediction: Prediction
    values: Sequence[str]
    fit_number: int
    is_llms: bool = False


@dataclass(eq=False)
class _Worker:
    """Runs the steps that `choose_step` returns on one of the server's queues, one at a time."""

    submit: Callable[[Step], Future[list[Any]]]
    choose_step: Callable[[], Step | None]
    is_queued: bool = False


@final
class SheetLearner:
    """One sheet's tasks and predictions. The sheet's lock guards them, but no model runs under it.

    Attributes:
        suggested: The rows most worth answering, as of some recent fit.
        steps_done: Changes whenever there is something new to show.
    """

    def __init__(self, sheet: Sheet, service: Service) -> None:
        self.sheet = sheet
        self.service = service
        self.trainer = Trainer(sheet, service, on_fit=self.wake)
        self.llm = LlmRun(sheet, service, on_answers=self.wake)
        self.suggested: list[int] = []
        self.steps_done = 0
        self._guesses: dict[str, dict[str, Guess]] = defaultdict(dict)
        self._unswept: dict[Fit, deque[str]] = {}
        self._screens: dict[str, Sequence[int]] = {}
        self._suggested_for: Fit | None = None
        self._watched_until = 0.0
        self._workers = [
            _Worker(service.queue_sheet_step, self._choose_short_step),
            _Worker(partial(service.queue_change, even_if_full=True), self._choose_long_step),
        ]

    @property
    def is_busy(self) -> bool:
        """Whether a task is still to be fitted or stored, or the next rows to be chosen."""
        return self.trainer.is_busy or self._find_suggesting_step() is not None

    def guess(self, question: PlanQuestion, text: str) -> Guess | None:
        """Return the latest prediction for a text, unless the question has outgrown it.

        An LLM's answer stands in for it.
        """
        if (values := self.sheet.model_answers(question, by="llm").get(text)) is not None:
            return Guess(question.as_prediction(values, LabelSet.separator), values, 0, True)
        guess = self._guesses[question.id].get(text)
        return guess if guess is not None and question.accepts(guess.values) else None

    def is_current(self, rows: Iterable[int]) -> bool:
        """Return whether the rows' predictions have learned from every answer."""
        if self.trainer.is_fitting:
            return False
        texts = [self.sheet.texts[row] for row in rows]
        return not any(self._select_stale(fit, texts) for fit in self.trainer.ready_fits)

    def count_unswept(self) -> int | None:
        """Return how many texts the tasks have still to predict, or None until they are fitted."""
        if self.trainer.is_busy:
            return None
        return max((len(self._list_unswept(fit)) for fit in self.trainer.ready_fits), default=0)

    def watch(self) -> None:
        """Keep every row up to date for a while."""
        self._watched_until = time.monotonic() + _WATCHED_SECONDS
        self.wake()

    def show(self, screen: str, rows: Sequence[int]) -> None:
        """Note the rows that a screen shows, which are then predicted before the others."""
        self._screens.pop(screen, None)
        self._screens[screen] = rows
        self.wake()

    def retry(self) -> None:
        """Try again what failed."""
        with self.sheet.lock:
            self.trainer.forget_failures()
            self.wake()

    def wake(self) -> None:
        """Queue the next steps, unless they are queued. Each step queues the ones after it."""
        with self.sheet.lock:
            if self.service.is_closed:
                return
            for worker in self._workers:
                if not worker.is_queued and self._choose_step(worker) is not None:
                    worker.submit(partial(self._run_step, worker))
                    worker.is_queued = True

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        """Return once `is_done` holds, or no work is left. Do not hold the lock."""
        while True:
            with self.sheet.lock:
                if self.sheet.is_removed:
                    raise no_such_sheet(self.sheet.name)
                if is_done():
                    return
                self.wake()
                waited_for = [worker for worker in self._workers if worker.is_queued]
                if not waited_for and not self.service.is_closed:
                    return
            (waited_for or self._workers)[0].submit(lambda: None).result()  # Wait in line.

    def _run_step(self, worker: _Worker) -> None:
        try:
            with self.sheet.lock:
                step = self._choose_step(worker)
            if step is not None:
                step()
        finally:
            with self.sheet.lock:
                worker.is_queued = False
                self.steps_done += 1
        self.wake()

    def _choose_step(self, worker: _Worker) -> Step | None:
        if self.sheet.is_removed or not self.sheet.plan.questions:
            return None
        return worker.choose_step()

    def _choose_short_step(self) -> Step | None:
        step = self._find_pressing_step()
        if step is not None or self.trainer.is_busy or time.monotonic() > self._watched_until:
            return step
        for fit in self.trainer.ready_fits:
            if self._list_unswept(fit):
                return partial(self._attempt, fit, self._sweep)
        return None

    def _choose_long_step(self) -> Step | None:
        if not self.trainer.is_planned:
            return None
        step = self.trainer.find_urgent_step()
        if step is None and self._find_pressing_step() is None:  # They share the processor.
            return self.trainer.find_finishing_step()
        return step

    def _find_pressing_step(self) -> Step | None:
        """Return the next short step that the user is waiting for."""
        if not self.trainer.is_planned:
            return self._plan
        draft = self.trainer.find_draft_step()
        if draft is not None:
            return partial(self._draft_and_show, draft)
        return self._find_showing_step() or self._find_suggesting_step()

    def _find_showing_step(self) -> Step | None:
        for fit in self.trainer.ready_fits:
            if self._select_stale(fit, self._list_shown_texts()):
                return partial(self._attempt, fit, self._predict_shown)
        return None

    def _find_suggesting_step(self) -> Step | None:
        latest = max(self.trainer.ready_fits, key=lambda fit: fit.number, default=None)
        if latest is None or latest is self._suggested_for:
            return None
        return partial(self._attempt, latest, self._suggest)

    def _plan(self) -> None:
        with self.sheet.lock:
            self.trainer.plan()
            self._unswept.clear()  # Which rows come first, and even their texts, may have changed.

    def _draft_and_show(self, draft: Step) -> None:
        """Predict right after a draft, or a stream of answers would leave no time for it."""
        draft()
        with self.sheet.lock:
            show = self._find_showing_step()
        if show is not None:
            show()

    def _attempt(self, fit: Fit, work: Callable[[Fit, Task], None]) -> None:
        """Do some work with a fit's task. If it fails, so has the fit."""
        assert fit.task is not None
        try:
            work(fit, fit.task)
        except Exception as error:
            self.trainer.fail(fit, error)

    def _suggest(self, fit: Fit, task: Task) -> None:
        """Choose among the rows that earlier tasks were least sure of, and some others."""
        with self.sheet.lock:
            texts = self.sheet.texts
            question = fit.request.part.questions[0]
            answered = self.sheet.answers(question).by_text
            open_rows = []
            for row in reversed(self.sheet.upload.random_order):
                if texts[row] and texts[row] not in answered and not self.sheet.is_skipped(row):
                    open_rows.append(row)

        def confidence(row: int) -> float:
            guess = self._guesses[question.id].get(texts[row])
            return 1.0 if guess is None else guess.prediction.confidence

        unsure = heapq.nsmallest(_CANDIDATES // 2, open_rows, key=confidence)
        start = fit.number * _CANDIDATES % max(len(open_rows) - _CANDIDATES, 1)
        rows = list(dict.fromkeys([*unsure, *open_rows[start : start + _CANDIDATES]]))
        candidates = _take_one_step((texts[row] for row in rows[:_CANDIDATES]), task)
        chosen = suggest(task, candidates, (), _SUGGESTIONS)
        with self.sheet.lock:
            self.suggested = [rows[position] for position in chosen]
            self._suggested_for = fit

    def _list_shown_texts(self) -> list[str]:
        texts = []
        for rows in reversed(self._screens.values()):
            texts += [self.sheet.texts[row] for row in rows]
        return texts

    def _select_stale(self, fit: Fit, texts: Iterable[str]) -> list[str]:
        guesses = self._guesses[fit.request.part.questions[0].id]
        stale = []
        for text in dict.fromkeys(texts):
            if text and (text not in guesses or guesses[text].fit_number != fit.number):
                stale.append(text)
        return stale

    def _list_unswept(self, fit: Fit) -> deque[str]:
        """Return the texts to predict: first those that are held back, then the longest waiting."""
        if fit not in self._unswept:
            guesses = self._guesses[fit.request.part.questions[0].id]
            held_back = find_held_back(self.sheet, fit.request.part)

            def urgency(text: str) -> tuple[bool, int]:
                guess = guesses.get(text)
                return text not in held_back, 0 if guess is None else guess.fit_number

            stale = self._select_stale(fit, self.sheet.texts)
            self._unswept[fit] = deque(sorted(stale, key=urgency))
        return self._unswept[fit]

    def _predict_shown(self, fit: Fit, task: Task) -> None:
        with self.sheet.lock:
            texts = _take_one_step(self._select_stale(fit, self._list_shown_texts()), task)
        self._predict(fit, task, texts)

    def _sweep(self, fit: Fit, task: Task) -> None:
        with self.sheet.lock:
            waiting = self._list_unswept(fit)
            texts = _take_one_step(waiting, task)
        self._predict(fit, task, self._select_stale(fit, texts))
        with self.sheet.lock:
            for _ in texts:
                waiting.popleft()

    def _predict(self, fit: Fit, task: Task, texts: Sequence[str]) -> None:
        predicted = task.predict(texts) if texts else []
        with self.sheet.lock:
            for text, predictions in zip(texts, predicted, strict=True):
                pairs = zip(fit.request.part.questions, predictions, strict=True)
                for question, prediction in pairs:
                    values = question.read_prediction(prediction)
                    self._guesses[question.id][text] = Guess(prediction, values, fit.number)


def _take_one_step(texts: Iterable[str], task: Task) -> list[str]:
    """Return the first text, and as many more as make a short step."""
    taken: list[str] = []
    characters = 0
    most = _STEP_CHARACTERS // (_SLOWER if any(head.is_large for head in task.spec.heads) else 1)
    for text in islice(texts, _STEP_TEXTS):
        characters += len(text)
        if taken and characters > most:
            break
        taken.append(text)
    return taken
