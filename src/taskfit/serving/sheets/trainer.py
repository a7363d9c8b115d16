"""Keeping a sheet's tasks up to date with its answers.

An answer first reaches a draft, which takes a moment. The whole fit follows, and is given up if
another answer comes before it is done.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import final

from taskfit.errors import TaskfitError
from taskfit.labelling.sheet import Sheet
from taskfit.model.fit import FitStopped, TaskDrafter
from taskfit.model.task import Task
from taskfit.serving.errors import explain, log_fault
from taskfit.serving.service import Service, warm_up
from taskfit.serving.sheets.fit_requests import FitRequest, build_request
from taskfit.serving.sheets.starting import open_start

Step = Callable[[], None]

_UNLABELLED_CHARACTERS = 60_000
"""Of the rows without an answer, a classifier learns from a sample that takes some seconds."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """What came of a request: a task, or the reason why there is none.

    Attributes:
        number: Higher for a later fit.
        is_draft: Whether a better task is still to be made from the same request.
        misreads_language: Whether the task reads only English, which the sheet's texts are not.
    """

    request: FitRequest
    number: int
    task: Task | None = None
    error: str | None = None
    is_draft: bool = False
    drafter: TaskDrafter | None = None
    misreads_language: bool = False


@final
class Trainer:
    """One sheet's tasks. Hold the sheet's lock to call it, but not to run a step that it returns.

    Args:
        sheet: What is learned from.
        service: What fits and stores tasks.
        on_fit: Called, under the lock, whenever a part has a new fit.
    """

    def __init__(self, sheet: Sheet, service: Service, on_fit: Step) -> None:
        self._sheet = sheet
        self._service = service
        self._on_fit = on_fit
        self._numbers = count(1)
        self._requests: list[FitRequest] = []
        self._planned_revision = 0
        self._planning_error: str | None = None
        self._fits: dict[str, Fit] = {}
        self._stored: Fit | None = None
        self._storing_error: str | None = None

    @property
    def is_planned(self) -> bool:
        """Whether the requests are those of the sheet as it now stands."""
        return self._planned_revision == self._sheet.ledger.revision

    @property
    def is_fitting(self) -> bool:
        """Whether some answer or change of plan has reached no task yet, not even a draft."""
        return not self.is_planned or bool(self._list_due())

    @property
    def is_busy(self) -> bool:
        """Whether a task is still to be fitted or stored."""
        return self.is_fitting or self.find_finishing_step() is not None

    @property
    def fitting_error(self) -> str | None:
        errors = [fit.error for fit in self._fits.values()]
        return next(filter(None, errors), self._planning_error)

    @property
    def error(self) -> str | None:
        """Why a task cannot be fitted or stored."""
        return self.fitting_error or self._storing_error

    @property
    def ready_fits(self) -> list[Fit]:
        """The latest fits that gave a task, in the order of the plan."""
        fits = [self._fits.get(part.key) for part in self._sheet.plan.parts]
        return [fit for fit in fits if fit is not None and fit.task is not None]

    def plan(self) -> None:
        """Work out what each task is to be fitted from."""
        self._planned_revision = self._sheet.ledger.revision
        self._planning_error = None
        try:
            self._requests = [build_request(self._sheet, part) for part in self._sheet.plan.parts]
        except Exception as error:
            self._requests = []
            self._planning_error = explain(error)
        keys = {request.part.key for request in self._requests}
        self._fits = {key: fit for key, fit in self._fits.items() if key in keys}

    def forget_failures(self) -> None:
        """Let what failed be tried again, since its cause may be gone by now."""
        self._fits = {key: fit for key, fit in self._fits.items() if fit.error is None}
        if self._storing_error is not None:
            self._stored = None
            self._storing_error = None

    def fail(self, fit: Fit, error: Exception) -> None:
        """Note that a fit's task could not predict."""
        self._keep(Fit(request=fit.request, number=fit.number, error=explain(error)), over=fit)

    def find_draft_step(self) -> Step | None:
        """Return the making of a draft that has learned the latest answers, if one is due."""
        for request in self._list_due():
            if self._can_draft(request):
                return partial(self._draft, request, self._fits[request.part.key])
        return None

    def find_urgent_step(self) -> Step | None:
        """Return a fit for which no draft can stand in, if one is due."""
        for request in self._list_due():
            if not self._can_draft(request):
                return partial(self._fit, request)
        return None

    def find_finishing_step(self) -> Step | None:
        """Return the storing of the first part's task, or a fit that replaces a draft."""
        fits = self.ready_fits
        if fits and not fits[0].is_draft and fits[0] is not self._stored:
            return partial(self._store, fits[0])
        for fit in fits:
            if fit.is_draft:
                return partial(self._fit, fit.request)
        return None

    def _list_due(self) -> list[FitRequest]:
        """Return the requests that have no fit yet, with the longest waiting first."""
        due = {}
        for request in self._requests:
            fit = self._fits.get(request.part.key)
            if fit is None or fit.request.signature != request.signature:
                due[request] = 0 if fit is None else fit.number
        return sorted(due, key=due.__getitem__)

    def _can_draft(self, request: FitRequest) -> bool:
        fit = self._fits.get(request.part.key)
        return fit is not None and fit.drafter is not None and fit.request.asks_the_same(request)

    def _draft(self, request: FitRequest, base: Fit) -> None:
        assert base.drafter is not None
        try:
            task = base.drafter(request.examples())
        except Exception as error:  # The whole fit is next, and says what is wrong if it fails too.
            log_fault(error)
            self._keep(replace(base, drafter=None), over=base)
            return
        draft = replace(base, request=request, number=next(self._numbers), task=task, is_draft=True)
        self._keep(draft, over=base)

    def _fit(self, request: FitRequest) -> None:
        try:
            self._fit_in_stages(request)
        except FitStopped:
            pass
        except Exception as error:
            self._keep(Fit(request=request, number=next(self._numbers), error=explain(error)))

    def _fit_in_stages(self, request: FitRequest) -> None:
        with self._sheet.lock:
            rows = self._sheet.upload.sample_texts(request.text_columns, _UNLABELLED_CHARACTERS)
        fitter = self._service.fitter(request.definition, request.columns, size=request.size)
        examples = request.examples()

        def describe(task: Task, *, is_draft: bool = False) -> Fit:
            drafter = None
            with suppress(TaskfitError):  # A stored task's generator may be gone.
                drafter = fitter.drafter(warm_up(task), examples)
            return Fit(
                request=request,
                number=next(self._numbers),
                task=task,
                is_draft=is_draft,
                drafter=drafter,
                misreads_language=task.head.misreads(rows),
            )

        if request.start is not None:
            task = open_start(self._sheet, self._service, request.start)
            self._keep(Fit(request=request, number=next(self._numbers), task=task))
            return
        stored_task = self._find_stored_task(request)
        if stored_task is not None:
            fit = describe(stored_task)
            with self._sheet.lock:
                self._stored = fit
        else:
            result = fitter.fit(
                examples,
                unlabelled=rows,
                should_stop=partial(self._is_outdated, request),
                on_draft=lambda task: self._keep(describe(task, is_draft=True)),
            )
            fit = describe(result.task)
        self._keep(fit)

    def _is_outdated(self, request: FitRequest) -> bool:
        """Return whether nobody would use the request's task any more."""
        with self._sheet.lock:
            if self._sheet.is_removed or self._service.is_closed:
                return True
            for latest in self._requests:
                if latest.signature == request.signature:
                    return False
                if latest.asks_the_same(request):
                    # Without drafts, a stream of answers would keep any fit from ending.
                    return self._can_draft(latest)
            return True

    def _keep(self, fit: Fit, *, over: Fit | None = None) -> None:
        """Make a fit its part's latest, unless it is meant to replace one that no longer is."""
        with self._sheet.lock:
            key = fit.request.part.key
            is_wanted = any(request.part.key == key for request in self._requests)
            if is_wanted and over in (None, self._fits.get(key)):
                self._fits[key] = fit
                self._on_fit()

    def _find_stored_task(self, request: FitRequest) -> Task | None:
        """Return the served task if it was fitted from just this, as after a restart."""
        served = self._service.tasks.get(self._sheet.name)
        if served is None or self._stored is not None:
            return None
        stored = self._service.read_definition(self._sheet.name)
        if stored is None or served.task.spec.columns.text != request.columns.text:
            return None
        if request.size == "fast" and any(head.is_large for head in served.task.spec.heads):
            return None
        if (
            request.size != "fast"
            and self._sheet.ledger.plan_revision == self._sheet.ledger.revision
        ):
            return None  # The size may have changed just before the server stopped.
        # A task from before cleaning was the default stays, until an answer changes.
        stored = stored.model_copy(update={"clean": request.definition.clean})
        is_same = replace(request, definition=stored).signature == request.signature
        return served.task if is_same else None

    def _store(self, fit: Fit) -> None:
        """Serve a task under the sheet's name. If that fails, the page goes on."""
        assert fit.task is not None
        error = None
        try:
            self._service.store(self._sheet.name, fit.task, fit.request.definition)
        except Exception as failure:
            error = explain(failure)
        with self._sheet.lock:
            self._stored = fit
            self._storing_error = error
