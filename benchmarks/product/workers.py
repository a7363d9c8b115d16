"""Running a benchmark's jobs side by side."""

import multiprocessing
from collections.abc import Callable, Iterable
from typing import Any

import torch


def run_all(work: Callable[..., Any], jobs: Iterable[tuple[Any, ...]], processes: int) -> list[Any]:
    """One thread a process: more would fight for the same cores."""
    if processes == 1:
        return [work(*job) for job in jobs]
    context = multiprocessing.get_context("spawn")
    with context.Pool(processes, torch.set_num_threads, (1,)) as pool:
        return pool.starmap(work, jobs, chunksize=1)
