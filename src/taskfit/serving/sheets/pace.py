"""About how long each size of model takes to read a sheet."""

import torch

from taskfit.labelling.sheet import Sheet
from taskfit.schema import Record

_CHARACTERS_A_SECOND = {"fast": 40_000, "accurate": 5_000}
"""For one question, on one thread of a recent server processor."""
_MOST_USEFUL_THREADS = 8


class ReadingTimes(Record):
    """For each column, the seconds that one task needs to read it in every row."""

    fast: list[float]
    accurate: list[float]


def estimate_pace(sheet: Sheet) -> ReadingTimes:
    """Return the seconds, which the page adds up for the columns and questions that are chosen."""
    table = sheet.upload.table
    threads = min(torch.get_num_threads(), _MOST_USEFUL_THREADS)
    sample = table.rows[:: len(table.rows) // 200 + 1]
    scale = len(table.rows) / len(sample) / threads
    sizes = [scale * sum(map(len, column)) for column in zip(*sample, strict=True)]
    return ReadingTimes(
        **{k: [size / rate for size in sizes] for k, rate in _CHARACTERS_A_SECOND.items()}
    )
