"""How time and memory grow with tasks, rows and examples. Each size runs in a process of its own.

python benchmarks/product/scaling.py tasks|rows|examples TABLE [--runtime torch]

TABLE has 5,000 or more rows of `text` and `label`. The memory figures need Linux.
"""

import argparse
import csv
import logging
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from taskfit import Classifier, load
from taskfit.cli.app import app
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import read_labelled
from taskfit.tables.io import ReadOptions
from taskfit.text.names import Columns

Rows = list[tuple[str, str]]
Work = Callable[[], object]


def tasks(count: int, rows: Rows, scratch: Path, runtime: str) -> Work:
    """Every task is loaded, used and kept."""
    texts, loaded = [text for text, _ in rows[:64]], []

    def work() -> None:
        for _ in range(count):
            loaded.append(load(scratch / "task", runtime=runtime))
            loaded[-1].predict(texts)

    return work


def predict_rows(count: int, rows: Rows, scratch: Path, runtime: str) -> Work:
    """The command, from CSV to CSV. The number makes each text new, so that none is skipped."""
    with (scratch / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(["id", "text"])
        csv.writer(file).writerows(
            (n, f"{rows[n % len(rows)][0]} {n // len(rows)}") for n in range(count)
        )
    load(scratch / "task", runtime=runtime).predict(["The backbone is loaded beforehand."])
    command = ["predict", scratch / "task", scratch / "in.csv", "-o", scratch / "out.csv"]
    return lambda: app([*map(str, command), "--runtime", runtime], standalone_mode=False)


def examples(count: int, rows: Rows, scratch: Path, runtime: str) -> Work:
    load(scratch / "task")
    return lambda: Classifier().fit(*zip(*rows[:count], strict=True))


PARTS = {
    "tasks": (tasks, (1, 100)),
    "rows": (predict_rows, (20_000, 200_000)),
    "examples": (examples, (500, 5_000)),
}


def measure(part: str, count: int, rows: Rows, scratch: Path, runtime: str) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    work = PARTS[part][0](count, rows, scratch, runtime)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 976_563


def prepare(rows: Rows, scratch: Path, runtime: str) -> None:
    model = Classifier(runtime=runtime).fit(*zip(*rows[:40], strict=True))
    model.predict(["ONNX graphs are made once for a backbone."])
    model.save(scratch / "task")


def apart(work: Callable[..., object], *arguments: object) -> object:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("table", type=Path)
    parser.add_argument("--runtime", default="torch")
    options = parser.parse_args()
    labelled, _ = read_labelled(options.table, ColumnChoice(Columns(), Columns()), ReadOptions())
    rows = list({row.text: str(row.cell) for row in labelled}.items())
    random.Random(0).shuffle(rows)
    counts = PARTS[options.part][1]
    with tempfile.TemporaryDirectory() as scratch:
        shared = (rows, Path(scratch), options.runtime)
        apart(prepare, *shared)
        results = [apart(measure, options.part, count, *shared) for count in counts]
    print(f"| {options.part} | seconds | peak memory, GB |\n| --- | --- | --- |")
    for count, (seconds, memory) in zip(counts, results, strict=True):
        print(f"| {count:,} | {seconds:.1f} | {memory:.2f} |")
    print("| ratio | {:.1f} | {:.2f} |".format(*(b / a for a, b in zip(*results, strict=True))))


if __name__ == "__main__":
    main()
