"""Paired gaps from one file of scores to others, as `taskfit benchmark --scores` writes them.

python benchmarks/papers/paired.py FIRST.jsonl OTHER.jsonl... [--metric accuracy]
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from taskfit.metrics.intervals import bootstrap


def read(path: Path) -> dict[str, dict]:
    return {row["name"]: row for row in map(json.loads, path.read_text().splitlines())}


def summary(values: list[float], weights: list[int], sign: str = "") -> str:
    mean, low, high = (100 * x for x in (fmean(values, weights), *bootstrap(values, weights)))
    return f"{mean:{sign}.2f} ({low:{sign}.2f} to {high:{sign}.2f})"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--metric", default="accuracy")
    options = parser.parse_args(arguments)
    first, metric = read(options.files[0]), options.metric
    print(f"| | {metric}, % | lead of {options.files[0].stem} | pairs |\n" + "| --- " * 4 + "|")
    for path in options.files:
        rows = read(path)
        names = [n for n in rows if n in first and rows[n]["examples"] == first[n]["examples"]]
        if not names:
            raise SystemExit(f"{path} shares no episode or sub-task with {options.files[0]}.")
        weights = [rows[name]["examples"] for name in names]
        own = summary([rows[name][metric] for name in names], weights)
        gap = summary([first[name][metric] - rows[name][metric] for name in names], weights, "+")
        print(f"| {path.stem} | {own} | {gap * (path != options.files[0])} | {len(names)} |")


if __name__ == "__main__":
    main()
