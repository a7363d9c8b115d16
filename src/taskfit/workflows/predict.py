"""Turning parts of a file into their result cells, in order."""

import hashlib
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, final

from taskfit.classify.task import ClassifierTask
from taskfit.extract.generative.task import ExtractorTask
from taskfit.tables.output import result_cells
from taskfit.tasks.cut_texts import Limit, warn_of_cut_texts
from taskfit.workflows.together import Answered, answer_together

Texts = Sequence[Sequence[str]]
"""By task, then row."""
_REMEMBERED_CELLS = 100_000


class Workers(Protocol):
    @property
    def ahead(self) -> int:
        """How many parts to keep under way."""

    def submit(self, texts: Texts) -> Callable[[], Answered]:
        """The result waits for the answers."""


@final
@dataclass(frozen=True)
class ThisProcess:
    """`on_progress` gets the share of the current part."""

    tasks: Sequence[ClassifierTask | ExtractorTask]
    on_progress: Callable[[float], object]
    ahead: int = 1

    def submit(self, texts: Texts) -> Callable[[], Answered]:
        return partial(answer_together, self.tasks, texts, self.on_progress)


def label_parts(parts: Iterable[Texts], workers: Workers) -> Iterator[list[list[str]]]:
    """Each part's result cells, by row. Texts that were seen lately are not computed again."""
    recent: OrderedDict[bytes, list[str]] = OrderedDict()
    cut: Counter[Limit] = Counter()

    def start(texts: Texts) -> Callable[[], list[list[str]]]:
        rows = list(zip(*texts, strict=True))
        keys = [hashlib.blake2b(repr(row).encode(), digest_size=16).digest() for row in rows]
        known = {key: recent[key] for key in keys if key in recent}
        new = {key: row for key, row in zip(keys, rows, strict=True) if key not in known}
        result = workers.submit([[row[n] for row in new.values()] for n in range(len(texts))])

        def finish() -> list[list[str]]:
            found = result()
            cut.update(found.cut)
            for (key, row), *answers in zip(new.items(), *found.answers, strict=True):
                known[key] = [cell for own in map(result_cells, row, answers) for cell in own]
            for key, cells in known.items():
                recent[key] = cells
                recent.move_to_end(key)
                if len(recent) * len(cells) > _REMEMBERED_CELLS:
                    recent.popitem(last=False)
            return [known[key] for key in keys]

        return finish

    waiting: deque[Callable[[], list[list[str]]]] = deque()
    for texts in parts:
        waiting.append(start(texts))
        while len(waiting) >= workers.ahead:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()
    for limit, count in cut.items():
        warn_of_cut_texts(count, limit)
