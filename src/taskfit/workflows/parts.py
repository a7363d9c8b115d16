"""Turning the parts of a file into their result cells, in order, here or on other machines."""

import logging
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, final

from taskfit.model.progress import OnProgress
from taskfit.model.spec import TaskSpec
from taskfit.model.task import PredictionsByTask, Task, predict_together
from taskfit.text.document import fingerprint
from taskfit.text.predictions import Prediction, count_warnings, format_warnings, problem_of
from taskfit.workflows.results import result_cells

log = logging.getLogger(__name__)

TextsByTask = Sequence[Sequence[str]]
"""A part of a file: by task, then by row."""

_REMEMBERED_CELLS = 100_000


class Workers(Protocol):
    """What computes the parts."""

    @property
    def parts_ahead(self) -> int:
        """How many parts to keep under way."""

    def submit(self, texts_by_task: TextsByTask) -> Callable[[], PredictionsByTask]:
        """Start on a part, and return a function that waits for its predictions."""


@final
@dataclass(frozen=True)
class ThisProcess:
    """Computes each part when it is asked for. `on_progress` gets the share of that part."""

    tasks: Sequence[Task]
    on_progress: OnProgress
    parts_ahead: int = 1

    def submit(self, texts_by_task: TextsByTask) -> Callable[[], PredictionsByTask]:
        return partial(predict_together, self.tasks, texts_by_task, self.on_progress)


def predict_parts(
    parts: Iterable[TextsByTask], specs: Sequence[TaskSpec], workers: Workers
) -> Iterator[list[list[str]]]:
    """Yield each part's result cells, by row. A row's last cell is its problem, or empty.

    At the end, log each kind of warning once.
    """
    predictor = _PartPredictor(specs, workers)
    under_way: deque[_StartedPart] = deque()
    for part in parts:
        under_way.append(predictor.start(part))
        while len(under_way) >= workers.parts_ahead:
            yield predictor.finish(under_way.popleft())
    while under_way:
        yield predictor.finish(under_way.popleft())
    for message in format_warnings(predictor.warnings):
        log.warning("%s", message)


@dataclass(frozen=True)
class _StartedPart:
    """A part whose new rows have been submitted.

    Attributes:
        keys: A digest of each row's texts.
        cells: By key, the results of the rows that were seen lately.
        new_rows: By key, the texts of the others, one for each task.
    """

    keys: list[bytes]
    cells: dict[bytes, list[str]]
    new_rows: dict[bytes, tuple[str, ...]]
    wait: Callable[[], PredictionsByTask]


@final
class _PartPredictor:
    """Remembers the latest rows' results, so that a repeated text is not computed again."""

    def __init__(self, specs: Sequence[TaskSpec], workers: Workers) -> None:
        self.warnings: Counter[str] = Counter()
        self._specs = specs
        self._workers = workers
        self._recent: OrderedDict[bytes, list[str]] = OrderedDict()

    def start(self, part: TextsByTask) -> _StartedPart:
        keys = []
        cells = {}
        new_rows = {}
        for row in zip(*part, strict=True):
            key = fingerprint(row)
            keys.append(key)
            if key in self._recent:
                cells[key] = self._recent[key]
            else:
                new_rows[key] = row
        texts_by_task = []
        for number in range(len(part)):
            texts_by_task.append([row[number] for row in new_rows.values()])
        wait = self._workers.submit(texts_by_task)
        return _StartedPart(keys=keys, cells=cells, new_rows=new_rows, wait=wait)

    def finish(self, part: _StartedPart) -> list[list[str]]:
        cells = dict(part.cells)
        predictions_by_row = zip(*part.wait(), strict=True)
        for (key, texts), by_task in zip(part.new_rows.items(), predictions_by_row, strict=True):
            cells[key] = []
            whole_row: list[Prediction] = []
            for spec, text, predictions in zip(self._specs, texts, by_task, strict=True):
                cells[key] += result_cells(spec, text, predictions)
                whole_row += predictions
            cells[key].append(problem_of(whole_row))
            self.warnings.update(count_warnings([whole_row]))
        for key, row_cells in cells.items():
            self._remember(key, row_cells)
        return [cells[key] for key in part.keys]

    def _remember(self, key: bytes, cells: list[str]) -> None:
        self._recent[key] = cells
        self._recent.move_to_end(key)
        if len(self._recent) * len(cells) > _REMEMBERED_CELLS:
            self._recent.popitem(last=False)
