"""How many of the true themes `discover` finds, on clauses and on whole texts.

python benchmarks/product/themes.py SET... [--texts 600]

A set is a .json file whose `test` has each text's `labels`, or a .jsonl file of texts with
`answers`, a feeling for each theme or "not mentioned". A true theme is found if a proposed one has
an F1 over 0.5 with it. A text has a proposed theme if it, or one of its clauses, is in it.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from taskfit.workflows.clauses import have_themes
from taskfit.workflows.discover import propose

ENOUGH = 0.5


def read(path: Path, most: int) -> tuple[list[str], dict[str, set[int]]]:
    """Return some random texts, and the positions of those that have each theme."""
    content = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        rows = json.loads(content)["test"]
    else:
        rows = [json.loads(line) for line in content.splitlines()]
        for row in rows:
            row["labels"] = [name for name, it in row["answers"].items() if it != "not mentioned"]
    rows = random.Random(0).sample(rows, min(most, len(rows)))
    truth = defaultdict(set)
    for position, row in enumerate(rows):
        for theme in row["labels"]:
            truth[theme].add(position)
    return [row["text"] for row in rows], truth


def measure(texts: list[str], truth: dict[str, set[int]], *, themes: bool) -> str:
    """Return the true themes that are found, and the mean of each one's best F1."""
    proposed = [category.rows for category in propose(texts, themes=themes).categories]
    best = [
        max(2 * len(true & rows) / (len(true) + len(rows)) for rows in proposed)
        for true in truth.values()
    ]
    found = sum(score > ENOUGH for score in best)
    return f"{found} of {len(best)}, F1 {fmean(best):.2f}, {len(proposed)} proposed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--texts", type=int, default=600)
    options = parser.parse_args()
    print("| set | texts | clauses | whole texts | default |\n| --- | --- | --- | --- | --- |")
    for path in options.sets:
        texts, truth = read(path, options.texts)
        cells = [measure(texts, truth, themes=themes) for themes in (True, False)]
        default = "clauses" if have_themes(texts) else "whole texts"
        print(f"| {path.stem} | {len(texts)} | {' | '.join(cells)} | {default} |", flush=True)


if __name__ == "__main__":
    main()
