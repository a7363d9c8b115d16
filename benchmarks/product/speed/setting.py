"""What all parts share: the suite's texts, a saved task for each of its tasks, and the ceiling."""

import argparse
import csv
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median

from suite_tasks import SuiteTask, find_tasks

from speed.ceiling import Ceiling, count_operations, measure_ceiling
from speed.timing import call_in, new_process

_SAMPLED_TEXTS = 800
_TRIAL_SHRINKS_BY = 25


@dataclass(frozen=True, kw_only=True)
class Setting:
    """One run of the benchmark.

    Attributes:
        sources: The suite's different test texts, shuffled, each with the name of its task.
        folders: A saved task for each of `suite`, fitted on the labels' names.
    """

    options: argparse.Namespace
    scratch: Path
    suite: list[SuiteTask]
    sources: dict[str, str]
    folders: list[Path]
    ceiling: Ceiling

    @property
    def rounds(self) -> int:
        return 1 if self.options.trial else self.options.rounds

    @property
    def sample(self) -> list[str]:
        """The texts on which rates are measured."""
        return list(self.sources)[: self.size(_SAMPLED_TEXTS)]

    def size(self, full: int) -> int:
        """Return a number of rows or texts, which a trial makes smaller."""
        return max(full // _TRIAL_SHRINKS_BY, 2) if self.options.trial else full

    def share(self, texts: Sequence[str], rounds: Sequence[float], *, int8: bool = False) -> float:
        """Return the share of the ceiling that is reached by reading the texts in such a time."""
        ceiling = self.ceiling.int8 if int8 else self.ceiling.fp32
        return count_operations(texts) / median(rounds) / ceiling

    def write_csv(self, name: str, header: list[str], rows: Iterable[Sequence[object]]) -> Path:
        with (self.scratch / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerow(header)
            csv.writer(file).writerows(rows)
        return self.scratch / name

    def describe(self) -> str:
        return (
            f"With {self.options.threads} threads, torch {version('torch')} and ONNX Runtime "
            f"{version('onnxruntime')}. The ceiling is {self.ceiling.fp32 / 1e9:,.0f} GFLOP/s in "
            f"fp32, and {self.ceiling.int8 / 1e9:,.0f} GOP/s in int8."
        )


def prepare(options: argparse.Namespace, scratch: Path) -> Setting:
    """Fit the tasks, fill the cache of ONNX graphs, and measure the ceiling."""
    nested = options.suite / "classification"
    suite = find_tasks(nested if nested.is_dir() else options.suite)
    pairs = []
    for task in suite:
        pairs += [(text, task.name) for text in task.test()[0]]
    random.Random(0).shuffle(pairs)
    folders = [scratch / "tasks" / task.name for task in suite]
    with new_process() as process:
        call_in(process, _save_tasks, suite, folders)
        ceiling = call_in(process, measure_ceiling)
    return Setting(
        options=options,
        scratch=scratch,
        suite=suite,
        sources=dict(pairs),
        folders=folders,
        ceiling=ceiling,
    )


def _save_tasks(suite: list[SuiteTask], folders: list[Path]) -> None:
    from taskfit import Classifier, load

    for task, folder in zip(suite, folders, strict=True):
        Classifier(task.labels, device="cpu").fit().save(folder)
    for runtime in ("onnx", "onnx-int8"):
        load(folders[0], runtime=runtime).predict(["a"])


def number_texts(texts: Sequence[str], count: int) -> list[str]:
    """Return so many texts. A number makes each new, since a repeated one is not read again."""
    return [f"{texts[row % len(texts)]} {row // len(texts)}" for row in range(count)]
