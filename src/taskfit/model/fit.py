"""The one fit. The estimators, the command line, the server and the page all call this."""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, final

import numpy as np

from taskfit import limits
from taskfit.backbones.locate import is_text_to_text
from taskfit.errors import TaskfitError
from taskfit.generators.loading import generator_kind
from taskfit.metrics.classification import Scores
from taskfit.model.digests import digests
from taskfit.model.heads.base import FitInputs, HeadFitter
from taskfit.model.kinds import HEADS, MODELS
from taskfit.model.options import SIZES, FitOptions
from taskfit.model.outputs.base import Example, Output
from taskfit.model.spec import TaskSpec
from taskfit.model.task import AnyHead, Task
from taskfit.runtimes.select import RuntimeName
from taskfit.text.names import Columns

log = logging.getLogger(__name__)

TaskDrafter = Callable[[Sequence[Example]], Task]


class FitStopped(Exception):
    """A fit was given up, as its caller asked."""


@dataclass(frozen=True)
class FitResult:
    """A fitted task.

    Attributes:
        estimate: The first head's cross-validated scores, if they were asked for and possible.
            They do not show what unlabelled rows add.
        unlabelled_rows: How many of those it has learned from.
    """

    task: Task
    estimate: Scores | None = None
    unlabelled_rows: int = 0

    def warn_of_unused_rows(self) -> None:
        """If the task has not learned from the unlabelled rows that it was given, say why."""
        if not self.task.head.spec.learns_from_unlabelled:
            log.warning(
                "The unlabelled rows were not used: a question or a scale cannot learn so, nor can "
                "the accurate model."
            )
        elif not self.unlabelled_rows:
            log.warning(
                "The unlabelled rows were not used: that takes %d different texts beside the "
                "examples.",
                limits.FEWEST_UNLABELLED_ROWS,
            )


@final
class TaskFitter:
    """Fits the same outputs to any examples.

    Args:
        columns: The columns that the examples came from, for the task to remember.
        device: A torch device.
        runtime: What the task will predict with. Fitting is always in torch.
    """

    def __init__(
        self,
        outputs: Sequence[Output],
        options: FitOptions,
        *,
        columns: Columns | None = None,
        device: str | None = None,
        runtime: RuntimeName = "torch",
    ) -> None:
        self._outputs = outputs
        self._options = options
        self._columns = columns or Columns()
        self._device = device
        self._runtime = runtime

    def fit(
        self,
        examples: Sequence[Example] = (),
        *,
        unlabelled: Sequence[str] = (),
        estimate: bool = False,
        should_stop: Callable[[], bool] = lambda: False,
        on_draft: Callable[[Task], object] = lambda task: None,
    ) -> FitResult:
        """Fit on the outputs' own words, and on any examples.

        Args:
            examples: Texts with their answers.
            unlabelled: The texts that the task is to label.
            estimate: Whether to cross-validate too, which up to doubles the time.
            should_stop: Asked between steps. If it holds, `FitStopped` is raised.
            on_draft: Given a task that is usable already, before a slow step that improves it.
        """

        def stop_if_asked() -> None:
            if should_stop():
                raise FitStopped

        fitters = self._plan(self._outputs, self._options, bool(examples))
        inputs = FitInputs(
            examples=examples, unlabelled=unlabelled, estimate=estimate, on_step=stop_if_asked
        )
        if len(fitters) == 1:
            inputs = replace(inputs, on_draft=lambda head: on_draft(self._join([head], examples)))
        fitted = [fitter.fit(inputs) for fitter in fitters]
        first = fitted[0]
        size = self._options.generator if self._options.generator in SIZES else None
        follow_ups = self._plan(first.head.outputs[0].follow_ups(), FitOptions(generator=size))
        fitted += [fitter.fit(FitInputs()) for fitter in follow_ups]
        task = self._join([entry.head for entry in fitted], examples, first.generator)
        return FitResult(task, first.estimate, first.unlabelled_rows)

    def drafter(self, task: Task, examples: Sequence[Example]) -> TaskDrafter:
        """Return what brings a task, fitted on `examples`, up to date with a few more at once.

        A draft stands in only until the whole fit is done.
        """
        heads = {head.spec.outputs: head for head in task.heads}
        drafters = []
        for fitter in self._plan(self._outputs, task.spec.fitted_with, bool(examples)):
            head = heads[tuple(output.name for output in fitter.outputs)]
            if not isinstance(fitter, resolve_name(HEADS[head.spec.kind].fitter)):
                raise TaskfitError("The task is of a model that is no longer the default. Fit it.")
            drafters.append(fitter.drafter(head, examples))
        generator = task.spec.fitted_with.generator
        follow_ups = task.heads[len(drafters) :] if task.spec.follow_ups else ()
        return lambda rows: self._join([*(d(rows) for d in drafters), *follow_ups], rows, generator)

    def _plan(
        self, outputs: Sequence[Output], task_options: FitOptions, has_examples: bool = False
    ) -> list[HeadFitter[Any, Any]]:
        """Return a fitter for each head, with its outputs and the name of its generator."""
        groups: dict[Hashable, tuple[Any, list[Output], FitOptions]] = {}
        for output in outputs:
            options = output.own_options(task_options)
            kind, options = _choose_head(output, options, has_examples)
            fitter = resolve_name(HEADS[kind].fitter)
            key = (kind, options) if fitter.shares_outputs else output.name
            groups.setdefault(key, (fitter, [], options))[1].append(output)
        may_choose = task_options.generator in (None, *SIZES) and task_options.backbone is None
        return [
            fitter(outputs, options, self._device, may_choose)
            for fitter, outputs, options in groups.values()
        ]

    def _join(
        self, heads: Sequence[AnyHead], examples: Sequence[Example], generator: str | None = None
    ) -> Task:
        heads = _share_adapters(heads)
        by_name = {output.name: output for head in heads for output in head.outputs}
        chosen = {"generator": generator or self._options.generator}
        spec = TaskSpec(
            outputs=[by_name.pop(output.name).counting(examples) for output in self._outputs],
            follow_ups=list(by_name.values()),
            heads=[head.spec for head in heads],
            columns=self._columns,
            fitted_with=self._options.model_copy(update=chosen),
        )
        task = Task(spec, heads, np.unique(digests(text for text, _ in examples)))
        return task.with_settings(spec, self._runtime)


def _share_adapters(heads: Sequence[AnyHead]) -> list[AnyHead]:
    """Return the heads with their prefixes. Those that have one adapter hold and save it once."""
    firsts: dict[Hashable, AnyHead] = {}
    placed = []
    for number, head in enumerate(heads):
        key = (type(head), head.adapter.digest if head.adapter and len(heads) > 1 else number)
        base = firsts.get(key)
        place = {"prefix": f"head{number}." if number else "", "base": base and base.spec.prefix}
        spec = head.spec.model_copy(update=place)
        placed.append(replace(head, spec=spec, adapter=(base or head).adapter))
        firsts.setdefault(key, placed[-1])
    return placed


def _choose_head(output: Output, options: FitOptions, has_examples: bool) -> tuple[str, FitOptions]:
    """Return the kind of head for an output, and the options with a size replaced by a name.

    A generator that suits none of its heads is refused by the first, with one that does.
    """
    models = MODELS[output.role]
    name = options.generator
    is_bare = name is None and options.backbone is not None
    is_writer = is_bare and "writing" in models.heads and is_text_to_text(options.backbone or "")
    if options.free_text or is_writer:
        return "writing", options.model_copy(update={"generator": None if name in SIZES else name})
    if is_bare:
        return models.heads[0], options
    if name is None or name in SIZES:
        name = models.choose(name, has_examples=has_examples)
    kinds = {HEADS[kind].generator: kind for kind in models.heads}
    kind = kinds.get(generator_kind(name), models.heads[0])
    return kind, options.model_copy(update={"generator": name})
