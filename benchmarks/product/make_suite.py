"""Lays out labelled sets as a suite, to make decisions on tasks other than the published ones.

python benchmarks/product/make_suite.py DATA OUTPUT SET...
"""

import argparse
import random
from pathlib import Path

from taskfit.tables.io import write_table
from taskfit.tables.table import Table
from taskfit.training.amal.datasets import read_set

SHOTS, DRAWS, TEST_ROWS, MOST_CLASSES = (1, 5, 20), 3, 250, 20


def write(path: Path, rows: list[list[str]]) -> None:
    write_table(Table(path.name, ["text", "label"], rows, []), path, raw=True)


def make_task(data: Path, name: str, folder: Path) -> None:
    rng = random.Random(name)
    classes = {c: rng.sample(t, len(t)) for c, t in read_set(data / name).items() if len(t) >= 12}
    labels = sorted(rng.sample(sorted(classes), min(len(classes), MOST_CLASSES)))
    held = {c: min(TEST_ROWS // len(labels), len(classes[c]) // 2) for c in labels}
    write(folder / "test.csv", [[text, c] for c in labels for text in classes[c][: held[c]]])
    (folder / "labels.txt").write_text("\n".join(labels) + "\n", encoding="utf-8")
    pool = {c: classes[c][held[c] :] for c in labels}
    for shots in SHOTS:
        for draw in range(DRAWS):
            rows = [[t, c] for c in labels for t in rng.sample(pool[c], min(shots, len(pool[c])))]
            write(folder / f"{shots}shot-{draw}.csv", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("sets", nargs="+")
    options = parser.parse_args()
    for name in options.sets:
        make_task(options.data, name, options.output / name)


if __name__ == "__main__":
    main()
