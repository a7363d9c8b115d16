"""Accuracy after labelling the rows that the page offers, against as many rows at random.

python benchmarks/product/suggestions.py SUITE DATA --tasks NAME... [--rows 40] [--seeds 3]

DATA/NAME/train.* is the unlabelled file, and its true labels stand in for the user.
"""

import argparse
import logging
import random
import sys
from pathlib import Path
from statistics import fmean

from scipy.stats import ttest_1samp
from suite_tasks import SuiteTask
from workers import run_all

from taskfit import Classifier
from taskfit.training.amal.datasets import read_set
from taskfit.workflows.suggest import suggest

ROUND = 10
POOL = 2000


def run(task: SuiteTask, data: Path, rows: int, seed: int) -> tuple[float, float]:
    """Return the accuracy with chosen rows, and with random ones."""
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    test, truth = task.test()
    held_out = set(test)
    pool = []
    for label, texts in read_set(data / task.name).items():
        if label in task.labels:
            pool += [(text, label) for text in texts if text not in held_out]
    pool = random.Random(seed).sample(pool, min(POOL, len(pool)))
    texts = [text for text, _ in pool]

    def fit(positions: list[int]) -> Classifier:
        return Classifier(task.labels).fit(
            [texts[n] for n in positions], [pool[n][1] for n in positions]
        )

    chosen: list[int] = []
    while len(chosen) < rows:
        chosen += suggest(fit(chosen).task_, texts, chosen, min(ROUND, rows - len(chosen)))
    scores = [100 * fit(some).score(test, truth) for some in (chosen, list(range(rows)))]
    print(task.name, seed, *scores, file=sys.stderr, flush=True)
    return scores[0], scores[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", required=True)
    parser.add_argument("--rows", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    jobs = [
        (SuiteTask(options.suite / name), options.data, options.rows, seed)
        for name in options.tasks
        for seed in range(options.seeds)
    ]
    results = run_all(run, jobs, options.jobs)
    print("| task | chosen | at random |\n| --- | --- | --- |")
    for name in [*options.tasks, "mean"]:
        pairs = [
            pair for job, pair in zip(jobs, results, strict=True) if name in (job[0].name, "mean")
        ]
        print("| {} | {:.1f} | {:.1f} |".format(name, *map(fmean, zip(*pairs, strict=True))))
    gaps = [chosen - drawn for chosen, drawn in results]
    low, high = ttest_1samp(gaps, 0).confidence_interval()
    print(
        f"\nGap {fmean(gaps):+.1f}; 95% interval {low:+.1f} to {high:+.1f}, over {len(gaps)} pairs."
    )


if __name__ == "__main__":
    main()
