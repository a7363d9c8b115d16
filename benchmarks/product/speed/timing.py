"""Measuring time and peak memory, in processes of their own."""

import logging
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Cost:
    """The seconds that some work took, and its process's peak memory."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def new_process(libraries: Path | None = None) -> ProcessPoolExecutor:
    """Return one fresh process, in which the folder `libraries` goes before the installed ones."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, initializer=_set_up, initargs=(libraries,))


def _set_up(libraries: Path | None) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Standard output is the table's alone.
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    if libraries is not None:
        sys.path.insert(0, str(libraries))


def call_in(process: ProcessPoolExecutor, work: Callable[..., Any], *arguments: object) -> Any:
    return process.submit(work, *arguments).result()


def call_apart(work: Callable[..., Any], *arguments: object) -> Any:
    """Return what `work` does in a process that ends with it."""
    with new_process() as process:
        return call_in(process, work, *arguments)


def time_call(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def measure_cost(work: Callable[..., object], *arguments: object) -> Cost:
    seconds = time_call(work, *arguments)
    # Not `ru_maxrss`, which starts at the parent's.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return Cost(seconds, int(peak[1]) * 1024 / 1e6)


def take_turns(timers: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Return each timer's seconds in each round. They take turns, so that noise hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            seconds[name].append(timer())
    return seconds
