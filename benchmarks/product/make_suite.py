"""Lays out labelled sets as a classification suite.

python benchmarks/product/make_suite.py DATA OUTPUT SET... [--classes 20] [--test-rows 250]
"""

import argparse
import random
from itertools import product
from pathlib import Path

from taskfit.tables.io import write_table
from taskfit.tables.table import Table
from taskfit.training.amal.datasets import read_set

SHOTS = (1, 5, 20)
DRAWS = 3
FEWEST_TEXTS = 12


def write(path: Path, rows: list[list[str]]) -> None:
    write_table(Table(path.name, ["text", "label"], rows, []), path, raw=True)


def make_task(data: Path, name: str, folder: Path, *, most_classes: int, tested: int) -> None:
    """Write one set's labels, test rows and draws of examples."""
    rng = random.Random(name)
    classes = {}
    for label, texts in read_set(data / name).items():
        if len(texts) >= FEWEST_TEXTS:
            classes[label] = rng.sample(texts, len(texts))
    labels = sorted(rng.sample(sorted(classes), min(len(classes), most_classes)))
    test_rows, pools = [], {}
    for label in labels:
        held_out = min(tested // len(labels), len(classes[label]) // 2)
        test_rows += [[text, label] for text in classes[label][:held_out]]
        pools[label] = classes[label][held_out:]
    write(folder / "test.csv", test_rows)
    (folder / "labels.txt").write_text("\n".join(labels) + "\n", encoding="utf-8")
    for shots, draw in product(SHOTS, range(DRAWS)):
        rows = []
        for label, pool in pools.items():
            rows += [[text, label] for text in rng.sample(pool, min(shots, len(pool)))]
        write(folder / f"{shots}shot-{draw}.csv", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--classes", type=int, default=20, help="the most of a set")
    parser.add_argument("--test-rows", type=int, default=250)
    options = parser.parse_args()
    for name in options.sets:
        sizes = {"most_classes": options.classes, "tested": options.test_rows}
        make_task(options.data, name, options.output / name, **sizes)


if __name__ == "__main__":
    main()
