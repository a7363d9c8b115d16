"""Paired gaps from one file of scores to others, as `taskfit benchmark --scores` writes them.

python benchmarks/papers/paired.py FIRST.jsonl OTHER.jsonl... [--metric accuracy]
"""

import argparse
import json
from pathlib import Path

from results import format_mean


def read_scores(path: Path) -> dict[str, dict]:
    """Return a file's rows by the name of their episode or sub-task."""
    rows = map(json.loads, path.read_text().splitlines())
    return {row["name"]: row for row in rows}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--metric", default="accuracy")
    options = parser.parse_args(arguments)
    first_path, metric = options.files[0], options.metric
    first = read_scores(first_path)
    print(f"| | {metric}, % | lead of {first_path.stem} | pairs |\n" + "| --- " * 4 + "|")
    for path in options.files:
        scores, gaps, weights = [], [], []
        for name, row in read_scores(path).items():
            if name in first and row["examples"] == first[name]["examples"]:
                scores.append(row[metric])
                gaps.append(first[name][metric] - row[metric])
                weights.append(row["examples"])
        if not scores:
            raise SystemExit(f"{path} shares no episode or sub-task with {first_path}.")
        gap = "" if path == first_path else format_mean(gaps, weights, sign="+", digits=2)
        score = format_mean(scores, weights, digits=2)
        print(f"| {path.stem} | {score} | {gap} | {len(scores)} |")


if __name__ == "__main__":
    main()
