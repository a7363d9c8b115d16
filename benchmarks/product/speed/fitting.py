"""A fit's time and accuracy against SetFit's, and how its memory grows with the examples."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from statistics import mean
from time import perf_counter

from suite_tasks import SuiteTask

from speed.report import Row, format_ratios
from speed.rivals import WARM_UP, Fit, load_setfit
from speed.setting import Setting
from speed.timing import Cost, call_apart, call_in, measure_cost, new_process

_SHOTS = 5
_USUAL_TASKS = 3
"""SetFit takes minutes on each task, so it gets those whose examples have the least text."""
_EXAMPLES = (50, 500)


@dataclass(frozen=True)
class Outcome:
    """The seconds of one fit or more, and their mean accuracy in %."""

    seconds: float
    accuracy: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.accuracy:.1f}% right"


@cache
def load_taskfit() -> Fit:
    from taskfit import Classifier

    def fit(texts: list[str], labels: list[str]) -> Callable[[list[str]], Sequence[str]]:
        return Classifier(runtime="torch").fit(texts, labels).predict

    fit(WARM_UP, ["one", "two"])
    return fit


def measure_time(setting: Setting) -> Iterator[Row]:
    shots = 1 if setting.options.trial else _SHOTS
    tasks = sorted(setting.suite, key=lambda task: sum(map(len, task.examples(shots, 0)[0])))
    if not setting.options.all_tasks:
        tasks = tasks[: 1 if setting.options.trial else _USUAL_TASKS]
    ours = []
    theirs = []
    operations = []
    with new_process() as taskfit, new_process(setting.options.rivals / "setfit") as setfit:
        _load_side_by_side(taskfit, setfit)
        for task in tasks:
            tested = setting.size(len(task.test()[0]))
            ours.append(call_in(taskfit, _fit_and_test, load_taskfit, task, shots, tested))
            theirs.append(call_in(setfit, _fit_and_test, load_setfit, task, shots, tested))
            operations.append(call_in(taskfit, _count_operations, task, shots))
            what = f"A fit on {task.name} at {shots} shots, against SetFit"
            yield _compare(what, ours[-1:], theirs[-1:], operations[-1] / setting.ceiling.fp32)
    what = f"Those {len(tasks)} fits together"
    yield _compare(what, ours, theirs, sum(operations) / setting.ceiling.fp32, aim="50; 100")


def _load_side_by_side(taskfit: ProcessPoolExecutor, setfit: ProcessPoolExecutor) -> None:
    """Neither may still be starting while the other is timed."""
    for loading in (taskfit.submit(_load, load_taskfit), setfit.submit(_load, load_setfit)):
        loading.result()


def _load(load: Callable[[], Fit]) -> None:
    load()


def _fit_and_test(load: Callable[[], Fit], task: SuiteTask, shots: int, tested: int) -> Outcome:
    fit = load()
    examples = task.examples(shots, draw=0)
    start = perf_counter()
    predict = fit(*examples)
    seconds = perf_counter() - start
    texts, labels = task.test()
    pairs = zip(predict(texts[:tested]), labels[:tested], strict=True)
    return Outcome(seconds, 100 * sum(guess == label for guess, label in pairs) / tested)


def _count_operations(task: SuiteTask, shots: int) -> int:
    """Return the operations in the matrix products of the same fit, which is run again."""
    from torch.profiler import profile

    with profile(with_flops=True) as profiler:
        load_taskfit()(*task.examples(shots, draw=0))
    return sum(event.flops for event in profiler.key_averages() if event.key.endswith("mm"))


def _compare(
    what: str, ours: list[Outcome], theirs: list[Outcome], least_seconds: float, aim: str = ""
) -> Row:
    our_total, their_total = _add_up(ours), _add_up(theirs)
    return Row(
        what=what,
        ours=str(our_total),
        peer=str(their_total),
        ratio=format_ratios([their_total.seconds], [our_total.seconds], ".0f"),
        aim=aim,
        share=least_seconds / our_total.seconds,
    )


def _add_up(outcomes: Sequence[Outcome]) -> Outcome:
    seconds = sum(outcome.seconds for outcome in outcomes)
    return Outcome(seconds, mean(outcome.accuracy for outcome in outcomes))


def measure_memory(setting: Setting) -> Iterator[Row]:
    """The examples are texts of the whole suite, each labelled with the task that it is from."""
    rows = list(setting.sources.items())
    few, many = _EXAMPLES[0], max(setting.size(_EXAMPLES[1]), _EXAMPLES[0])
    small = call_apart(_measure_fit, dict(rows[:few]))
    large = call_apart(_measure_fit, dict(rows[:many]))
    yield Row(
        what=f"Peak memory of a fit on {many} examples, against {few}",
        ours=str(large),
        peer=str(small),
        ratio=format_ratios([large.megabytes], [small.megabytes]),
        aim="1.5; 1.2",
    )


def _measure_fit(labels_by_text: dict[str, str]) -> Cost:
    return measure_cost(load_taskfit(), list(labels_by_text), list(labels_by_text.values()))
