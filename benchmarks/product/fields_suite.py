"""A suite's sets of fields, and the F1 by which they are scored."""

import json
import re
import string
from collections import Counter
from pathlib import Path

_DECIMAL_POINT = re.compile(r"(?<=\d)\.(?=\d)")
_WITHOUT_MARKS = str.maketrans("", "", f"{string.punctuation}“”‘’")
_ARTICLES = {"a", "an", "the"}


def read_sets(suite: Path) -> dict[str, dict]:
    """Return each `fields/NAME.json` by its name."""
    paths = sorted(suite.glob("fields/*.json"))
    if not paths:
        raise SystemExit(f"{suite} holds no set. Give the folder that holds fields/NAME.json.")
    return {path.stem: json.loads(path.read_bytes()) for path in paths}


def normalised(value: str) -> str:
    """Return a value without case, articles, spaces, or punctuation other than decimal points."""
    parts = (part.translate(_WITHOUT_MARKS) for part in _DECIMAL_POINT.split(value.lower()))
    return "".join(word for word in ".".join(parts).split() if word not in _ARTICLES)


def value_f1(task: dict, records: list[dict[str, list[str]]]) -> float:
    """Return the F1 in % of the values that were given for a set's test rows.

    Without `many`, a row's true values are spellings of one, and any of them is right.
    """
    tally = Counter()
    for row, record in zip(task["test"], records, strict=True):
        for name, field in task["fields"].items():
            true, given = (set(map(normalised, side[name])) for side in (row["values"], record))
            wanted = len(true) if field["many"] else min(len(true), 1)
            hits = min(len(true & given), wanted)
            tally.update(hits=hits, misses=wanted - hits, extras=len(given) - hits)
    return 100 * tally["hits"] / (tally["hits"] + (tally["misses"] + tally["extras"]) / 2)


def texts_of(rows: list[dict]) -> list[str]:
    return [row["text"] for row in rows]


def print_row(title: str, figures: list[float]) -> None:
    """Print a table's row of one figure for each set, and their mean."""
    cells = [f"{figure:.1f}" for figure in (*figures, sum(figures) / len(figures))]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)
