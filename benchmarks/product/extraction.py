"""Exact match on a suite of fields, beside the controls.

python benchmarks/product/extraction.py FIELDS.jsonl [--methods ...] [--generator NAME] [--jobs 2]

A line has `name`, `description`, scored `examples` and labelled `shots`, each with
`input` and `outputs`. The method `free-text` is for text-to-text generators only.
"""

import argparse
import json
import logging
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from workers import run_all

from taskfit import Extractor
from taskfit.generators.loading import generator_kind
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


def run(field: dict, other: str, method: str, generator: str) -> list[bool]:
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    options = {"generator": generator} | OPTIONS[method]
    is_swapped = method == "shuffled" and generator_kind(generator) == "spans"
    extractor = Extractor({"value": other if is_swapped else field["description"]}, **options)
    shots = field["shots"] if method == "shots" else []
    extractor.fit([row["input"] for row in shots], [{"value": row["outputs"][0]} for row in shots])
    if method == "shuffled" and not is_swapped:  # Another adapter, under this field's prompt.
        weights = Extractor({"value": other}, **options).fit().task_.head.weights
        head = replace(extractor.task_.head, weights=weights)
        extractor = Extractor.from_task(replace(extractor.task_, heads=[head]))
    predicted = extractor.predict([row["input"] for row in field["examples"]])
    right = []
    for values, row in zip(predicted, field["examples"], strict=True):
        right.append(bool(score_answer(values["value"] or "n/a", row["outputs"])["em"]))
    print(method, field["name"], f"{fmean(right):.3f}", file=sys.stderr, flush=True)
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--methods", nargs="+", choices=OPTIONS, default=list(OPTIONS)[:5])
    parser.add_argument("--generator", default="spans")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    fields = list(map(json.loads, options.suite.read_text(encoding="utf-8").splitlines()))
    others = swap_descriptions([field["description"] for field in fields], seed=0)
    jobs = []
    for method, field in product(options.methods, fields):
        jobs.append((field, others[field["description"]], method, options.generator))
    results = iter(run_all(run, jobs, options.jobs))
    print(f"| | exact match | answerable rows | absent rows | against {options.methods[0]} |")
    print("| --- " * 5 + "|")
    first_means = None
    for method in options.methods:
        means, answerable, absent = [], [], []
        for field in fields:
            right = next(results)
            means.append(100 * fmean(right))
            for row, is_right in zip(field["examples"], right, strict=True):
                group = absent if row["outputs"] == ["n/a"] else answerable
                group.append(100 if is_right else 0)
        gap = ""
        if first_means is None:
            first_means = means
        else:
            gaps = [mean - first for mean, first in zip(means, first_means, strict=True)]
            gap = "{:+.1f} ({:+.1f} to {:+.1f})".format(fmean(gaps), *bootstrap(gaps))
        mean = "{:.1f} ({:.1f} to {:.1f})".format(fmean(means), *bootstrap(means))
        print(f"| {method} | {mean} | {fmean(answerable):.1f} | {fmean(absent):.1f} | {gap} |")
    print("\nIn brackets: 95% bootstrap intervals over the fields, paired in the last column.")


if __name__ == "__main__":
    main()
