"""Exact match on a suite of fields, beside the controls.

python benchmarks/product/extraction.py FIELDS.jsonl [--methods ...] [--generator NAME] [--jobs 2]

A line has `name`, `description`, scored `examples` and labelled `shots`, as in docs/hypter.md.
"""

import argparse
import json
import logging
import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from workers import run_all

from taskfit import Extractor
from taskfit.metrics.intervals import bootstrap
from taskfit.training.hypter.benchmark import swap_descriptions
from taskfit.training.hypter.kilt import score_answer

OPTIONS: dict[str, dict[str, Any]] = {
    "taskfit": {},
    "shared": {"control": "shared"},
    "shuffled": {},
    "frozen": {"control": "frozen"},
    "shots": {},
    "free-text": {"free_text": True},
}


def run(field: dict, other: str, method: str, generator: str | None) -> list[bool]:
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    options = {"generator": generator} | OPTIONS[method]
    extractor = Extractor({"value": field["description"]}, **options)
    shots = field["shots"] if method == "shots" else []
    extractor.fit([row["input"] for row in shots], [{"value": row["outputs"][0]} for row in shots])
    if method == "shuffled":  # Another field's adapter, under this field's own prompt.
        adapters = Extractor({"value": other}, **options).fit()._fitted().adapters
        extractor._adopt(replace(extractor._fitted(), adapters=adapters))
    found = extractor.predict([row["input"] for row in field["examples"]])
    right = [
        bool(score_answer(values["value"] or "n/a", row["outputs"])["em"])
        for values, row in zip(found, field["examples"], strict=True)
    ]
    print(method, field["name"], f"{fmean(right):.3f}", file=sys.stderr, flush=True)
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--methods", nargs="+", choices=OPTIONS, default=list(OPTIONS)[:5])
    parser.add_argument("--generator")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    fields = list(map(json.loads, options.suite.read_text(encoding="utf-8").splitlines()))
    others = swap_descriptions([field["description"] for field in fields], seed=0)
    jobs = [
        (field, others[field["description"]], method, options.generator)
        for method in options.methods
        for field in fields
    ]
    results = iter(run_all(run, jobs, options.jobs))
    absent = [row["outputs"] == ["n/a"] for field in fields for row in field["examples"]]
    print(f"| | exact match | answerable rows | absent rows | against {options.methods[0]} |")
    print("| --- " * 5 + "|")
    first = None
    for method in options.methods:
        right = [next(results) for _ in fields]
        means = [100 * fmean(rows) for rows in right]
        rows = list(zip((row for rows in right for row in rows), absent, strict=True))
        parts = [100 * fmean(r for r, a in rows if a == wanted) for wanted in (False, True)]
        gaps = [own - other for own, other in zip(means, first or means, strict=True)]
        gap = "{:+.1f} ({:+.1f} to {:+.1f})".format(fmean(gaps), *bootstrap(gaps)) if first else ""
        mean = "{:.1f} ({:.1f} to {:.1f})".format(fmean(means), *bootstrap(means))
        print(f"| {method} | {mean} | {parts[0]:.1f} | {parts[1]:.1f} | {gap} |")
        first = first or means
    print("\nIn brackets: 95% bootstrap intervals over the fields, paired in the last column.")


if __name__ == "__main__":
    main()
